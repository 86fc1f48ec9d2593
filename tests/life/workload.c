#include "life/life.h"

#include <bthread/io.h>
#include <bthread/numa.h>
#include <bthread/unstable.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* Each part runs as a bthread, and returns 0 or an errno value. */
typedef int part_t(void);

enum { CONTENDERS = 10, ROUNDS = 20, SHORT_WAIT_US = 200 };

struct contest {
    bthread_mutex_t mutex;
    int total;
};

static void *contend(void *argument)
{
    struct contest *contest = argument;
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_OK(bthread_mutex_lock(&contest->mutex));
        int total = contest->total;
        bthread_yield();
        contest->total = total + 1;
        CHECK_OK(bthread_mutex_unlock(&contest->mutex));
    }
    return NULL;
}

static int use_locks(void)
{
    struct contest contest = {BTHREAD_MUTEX_INITIALIZER, 0};
    bthread_t ids[CONTENDERS];
    int started = 0, error = 0;
    while (started < CONTENDERS && !error) {
        error = bthread_start_urgent(&ids[started], &BTHREAD_ATTR_SMALL, contend, &contest);
        started += !error;
    }
    join_each(ids, started);
    CHECK_EQ(contest.total, started * ROUNDS);
    return error;
}

static int use_keys(void)
{
    bthread_key_t key;
    int error = bthread_key_create(&key, NULL);
    if (error)
        return error;
    error = bthread_setspecific(key, &key);
    bthread_yield();
    CHECK(bthread_getspecific(key) == (error ? NULL : &key));
    CHECK_OK(bthread_key_delete(key));
    return error;
}

static void post(void *semaphore)
{
    CHECK_OK(bthread_sem_post(semaphore));
}

static int use_timers(void)
{
    struct timespec due = deadline_in_us(CLOCK_MONOTONIC, SHORT_WAIT_US);
    CHECK_OK(bthread_usleep(SHORT_WAIT_US));
    CHECK(deadline_passed(CLOCK_MONOTONIC, &due));

    bthread_sem_t fired;
    CHECK_OK(bthread_sem_init(&fired, 0));
    due = deadline_in_us(CLOCK_REALTIME, SHORT_WAIT_US);
    CHECK_EQ(bthread_sem_timedwait(&fired, &due), ETIMEDOUT);
    CHECK(deadline_passed(CLOCK_REALTIME, &due));

    bthread_timer_t timer;
    int error = bthread_timer_add(&timer, due, post, &fired);
    if (!error)
        CHECK_OK(bthread_sem_wait(&fired));
    return error;
}

static int use_helpers(void)
{
    void *result = NULL;
    int error = bthread_run_blocking(do_nothing, &result, &result);
    CHECK(error || result == &result);
    return error;
}

static int use_pools(void)
{
    bthread_pool_t *pool;
    int error = bthread_pool_create(&pool, sizeof(long), sizeof(long));
    if (error)
        return error;
    long *object = bthread_pool_get(pool);
    if (object) {
        *object = 1;
        bthread_pool_put(pool, object);
    }
    bthread_pool_destroy(pool);
    return object ? 0 : ENOMEM;
}

static int use_files(void)
{
    int fd = memfd_create("workload", MFD_CLOEXEC);
    if (fd < 0)
        return errno;
    char written[] = "stored", read_back[sizeof written];
    bthread_io_t chain[] = {
        {.op = BTHREAD_IO_WRITE,
         .fd = fd,
         .buf = written,
         .len = sizeof written,
         .flags = BTHREAD_IO_LINK},
        {.op = BTHREAD_IO_FSYNC, .fd = fd},
    };
    int error = 0;
    if (bthread_io_batch(chain, ARRAY_LENGTH(chain)) != 0 ||
        bthread_pread(fd, read_back, sizeof read_back, 0) < 0)
        error = errno;
    CHECK(error || strcmp(read_back, written) == 0);
    CHECK_OK(bthread_close(fd));
    return error;
}

static void *send_later(void *fd)
{
    CHECK_OK(bthread_usleep(SHORT_WAIT_US));
    CHECK_EQ(write(*(int *)fd, "x", 1), 1);
    return NULL;
}

static int use_sockets(void)
{
    int fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, fds) != 0)
        return errno;
    bthread_t sender;
    int error = bthread_start_background(&sender, NULL, send_later, &fds[1]);
    if (!error) {
        char byte = 0;
        error = bthread_read(fds[0], &byte, 1) < 0 ? errno : 0;
        CHECK(error || byte == 'x');
        CHECK_OK(bthread_join(sender, NULL));
    }
    CHECK_OK(bthread_close(fds[0]));
    CHECK_OK(bthread_close(fds[1]));
    return error;
}

struct attempt {
    part_t *part;
    bthread_t id;
    int error;
};

static void *make_attempt(void *argument)
{
    struct attempt *attempt = argument;
    attempt->error = attempt->part();
    return NULL;
}

int use_everything(void)
{
    struct attempt attempts[] = {
        {.part = use_locks}, {.part = use_keys},  {.part = use_timers},  {.part = use_helpers},
        {.part = use_pools}, {.part = use_files}, {.part = use_sockets},
    };
    struct attempt *end = attempts + ARRAY_LENGTH(attempts);
    int error = 0;
    for (struct attempt *attempt = attempts; attempt < end; attempt++) {
        int refusal = bthread_start_background(&attempt->id, NULL, make_attempt, attempt);
        if (refusal)
            *attempt = (struct attempt){.error = refusal};
    }
    for (struct attempt *attempt = attempts; attempt < end; attempt++) {
        if (attempt->id)
            CHECK_OK(bthread_join(attempt->id, NULL));
        error = error ? error : attempt->error;
    }
    return error;
}

static void *use_until(void *stop)
{
    while (!*(_Atomic bool *)stop)
        CHECK_OK(use_everything());
    return NULL;
}

void keep_busy(bthread_t ids[BUSY_THREADS], _Atomic bool *stop)
{
    uint64_t finished = statistic("finished");
    start_each(ids, BUSY_THREADS, NULL, use_until, stop);
    WAIT_UNTIL(statistic("finished") > finished + 2 * CONTENDERS);
}
