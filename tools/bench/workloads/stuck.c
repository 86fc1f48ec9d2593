/*
 * How late a bthread resumes when the worker that it parked on is then held by another, the hog,
 * which spins or blocks in a raw call. The hog lets go once the waiter has resumed, or after SIZE
 * us.
 */
#include "harness.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/socket.h>
#include <unistd.h>

#if defined(RT_HAS_BTHREAD) && defined(RT_HAS_IO)
enum { WAIT_US = 500, MAX_FRUITLESS_TRIALS = 2000 };

struct holdup {
    bool hog_blocks;
    bool waiter_reads;
    int64_t limit_ns;
    int sockets[2];
    sem_t hog_has_started; /* for the sender */
    sem_t waiter_has_resumed;
    pid_t hog_thread;
    uint64_t seed;
};

static void *hog_main(void *arg)
{
    struct holdup *holdup = (struct holdup *)arg;
    holdup->hog_thread = gettid();
    if (holdup->waiter_reads)
        sem_post(&holdup->hog_has_started);
    int64_t limit = clock_ns(CLOCK_REALTIME) + holdup->limit_ns;
    struct timespec deadline = to_timespec(limit);
    sem_t *release = &holdup->waiter_has_resumed;
    while ((holdup->hog_blocks ? sem_timedwait(release, &deadline) : sem_trywait(release)) != 0 &&
           clock_ns(CLOCK_REALTIME) < limit)
        continue;
    return NULL;
}

/* Sends the time at which it sends. It lasts as long as the process. */
static void *sender_main(void *arg)
{
    struct holdup *holdup = (struct holdup *)arg;
    for (;;) {
        if (sem_wait(&holdup->hog_has_started) != 0)
            continue;
        usleep(WAIT_US);
        int64_t now = now_ns();
        if (send(holdup->sockets[1], &now, sizeof now, MSG_NOSIGNAL) != sizeof now)
            isolate_fail("send", errno);
    }
    return NULL;
}

/* False if another worker took the hog, so that nobody was held up. */
static bool run_trial(struct holdup *holdup, int64_t *lateness_ns)
{
    /*
     * No worker is searching after this sleep, and the start wakes none. Its length is random, or
     * the trials would fall into step with the monitor's tick.
     */
    rt_usleep(WAIT_US + next_random(&holdup->seed) % 1000);
    bthread_attr_t quiet = BTHREAD_ATTR_NORMAL;
    quiet.flags |= BTHREAD_NOSIGNAL;
    bthread_t hog;
    must(bthread_start_background(&hog, &quiet, hog_main, holdup), "bthread_start_background");

    pid_t parked_on = gettid();
    int64_t due = now_ns() + WAIT_US * NS_PER_US;
    if (!holdup->waiter_reads)
        rt_usleep(WAIT_US);
    else if (rt_recv(holdup->sockets[0], &due, sizeof due, 0) != sizeof due)
        isolate_fail("recv", errno);
    *lateness_ns = now_ns() - due;

    sem_post(&holdup->waiter_has_resumed);
    must(bthread_join(hog, NULL), "bthread_join");
    sem_trywait(&holdup->waiter_has_resumed); /* in case the hog had given up */
    return holdup->hog_thread == parked_on;
}

static void time_holdups(const struct workload_params *params, struct workload_result *result,
                         bool hog_blocks, bool waiter_reads)
{
    static struct holdup holdup;
    holdup.hog_blocks = hog_blocks;
    holdup.waiter_reads = waiter_reads;
    holdup.limit_ns = params->size * NS_PER_US;
    sem_init(&holdup.hog_has_started, 0, 0);
    sem_init(&holdup.waiter_has_resumed, 0, 0);
    if (waiter_reads) {
        if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, holdup.sockets) != 0)
            isolate_fail("socketpair", errno);
        pthread_t sender;
        must(pthread_create(&sender, NULL, sender_main, &holdup), "pthread_create");
    }

    size_t room = 1 + (size_t)(params->seconds * 1e6 / WAIT_US);
    int64_t *lateness = NEW_ARRAY(int64_t, room);
    size_t count = 0;
    int64_t end = end_of_run(params);
    for (int trials = 0; count == 0 || (count < room && now_ns() < end); trials++) {
        count += run_trial(&holdup, &lateness[count]);
        expect(count > 0 || trials < MAX_FRUITLESS_TRIALS, "the hog always ran elsewhere");
    }
    summarise_us(result, lateness, count);
}

static void run_stuck_sleep(const struct workload_params *params, struct workload_result *result)
{
    time_holdups(params, result, false, false);
}

static void run_stuck_read(const struct workload_params *params, struct workload_result *result)
{
    time_holdups(params, result, false, true);
}

static void run_blocked_sleep(const struct workload_params *params, struct workload_result *result)
{
    time_holdups(params, result, true, false);
}

static void run_blocked_read(const struct workload_params *params, struct workload_result *result)
{
    time_holdups(params, result, true, true);
}
#endif

const struct workload stuck_workloads[] = {
#if defined(RT_HAS_BTHREAD) && defined(RT_HAS_IO)
    {"stuck_sleep", "us", 0, 10000, run_stuck_sleep,
     "sleep on a worker that spins SIZE us; lateness, p50"},
    {"stuck_read", "us", 0, 10000, run_stuck_read,
     "recv on a worker that spins SIZE us; lateness, p50"},
    {"blocked_sleep", "us", 0, 10000, run_blocked_sleep,
     "sleep on a worker that blocks SIZE us; lateness, p50"},
    {"blocked_read", "us", 0, 10000, run_blocked_read,
     "recv on a worker that blocks SIZE us; lateness, p50"},
#endif
    END_OF_WORKLOADS,
};
