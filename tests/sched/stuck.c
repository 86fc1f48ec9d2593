/* A worker that is stuck in one task holds no other back. The stuck task waits for the others. */
#include "sched/helpers.h"

#include <bthread/io.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic long done, arrived;
static int sockets[2];

static void *sleep_once(void *unused)
{
    CHECK_OK(bthread_usleep(2000));
    done++;
    return unused;
}

static void *read_once(void *unused)
{
    char byte = 0;
    CHECK_EQ(bthread_read(sockets[0], &byte, 1), 1);
    done++;
    return unused;
}

/* BTHREAD_NOSIGNAL keeps the caller, as a rule, on the worker where the child parks. */
static void start_here(void *(*function)(void *))
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    attr.flags |= BTHREAD_NOSIGNAL;
    bthread_t id = 0;
    CHECK_OK(bthread_start_urgent(&id, &attr, function, NULL));
}

static void *strand(void *blocks)
{
    start_here(sleep_once);
    start_here(read_once);
    start(increment, &done);
    CHECK_EQ(write(sockets[1], "x", 1), 1);
    if (*(bool *)blocks)
        WAIT_UNTIL(done == 3);
    else
        spin_until(&done, 3);
    return NULL;
}

static void *keep_busy(void *unused)
{
    arrived++;
    while (done < 3)
        bthread_yield();
    return unused;
}

static void strand_beside(bool busy_peer, bool blocks)
{
    use_workers(2);
    CHECK_OK(bthread_configure("max_spares", "0"));
    CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
    for (int round = 0; round < 5; round++) {
        done = arrived = 0;
        bthread_t peer = busy_peer ? start(keep_busy, NULL) : 0;
        spin_until(&arrived, busy_peer);
        join(start_flagged(BTHREAD_PINNED, strand, &blocks));
        if (peer)
            join(peer);
    }
}

Test(stuck, spinning_beside_an_idle_worker, .timeout = 60)
{
    strand_beside(false, false);
}

Test(stuck, blocked_beside_an_idle_worker, .timeout = 60)
{
    strand_beside(false, true);
}

Test(stuck, spinning_beside_a_busy_worker, .timeout = 60)
{
    strand_beside(true, false);
}

Test(stuck, blocked_beside_a_busy_worker_on_another_simulated_node, .timeout = 60)
{
    CHECK_OK(bthread_configure("topology", "0-1023;0-1023"));
    strand_beside(true, true);
}

static int await_others(void *unused)
{
    (void)unused;
    WAIT_UNTIL(done == 2);
    return 0;
}

/* The worker sleeps uninterruptibly until the child has ended, as it does in posix_spawn. */
static void *strand_in_vfork(void *unused)
{
    static char stack[64 << 10] __attribute__((aligned(16)));
    start_here(sleep_once);
    start(increment, &done);
    pid_t child = clone(await_others, stack + sizeof stack, CLONE_VM | CLONE_VFORK | SIGCHLD, NULL);
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    return unused;
}

Test(stuck, uninterruptibly_with_sleeps_and_tasks_behind_it, .timeout = 60,
     .disabled = BTU_ASAN || BTU_TSAN)
{
    use_workers(1);
    run(strand_in_vfork, NULL);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *read_holding_mutex(void *unused)
{
    static char block[4096] __attribute__((aligned(4096)));
    int fd = open("/proc/self/exe", O_RDONLY | O_DIRECT);
    if (fd < 0)
        fd = open("/proc/self/exe", O_RDONLY); /* this file system has no O_DIRECT */
    CHECK_OK(pthread_mutex_lock(&mutex));
    CHECK_EQ(bthread_pread(fd, block, sizeof block, 0), sizeof block);
    CHECK_EQ(block[1], 'E');
    CHECK_OK(pthread_mutex_unlock(&mutex));
    CHECK_OK(close(fd));
    done++;
    return unused;
}

static void *block_on_mutex(void *unused)
{
    for (long round = 1; round <= 10; round++) {
        start_here(read_holding_mutex);
        CHECK_OK(pthread_mutex_lock(&mutex));
        CHECK_OK(pthread_mutex_unlock(&mutex));
        while (done < round)
            bthread_yield();
    }
    return unused;
}

Test(stuck, on_a_pthread_mutex_that_a_reader_holds, .timeout = 60)
{
    if (BTU_TSAN)
        cr_skip_test("ThreadSanitizer sees two fibers of one thread taking one mutex");
    use_workers(1);
    run(block_on_mutex, NULL);
    CHECK_EQ(done, 10);
}

enum { READERS = 48, BLOCK = 4096 };

static _Atomic long reads[READERS], stop;
static int direct_fd;

static long fewest_reads_since(const long *before)
{
    long fewest = LONG_MAX;
    for (int i = 1; i < READERS; i++)
        if (reads[i] - before[i] < fewest)
            fewest = reads[i] - before[i];
    return fewest;
}

static void read_block(_Atomic long *count)
{
    char block[BLOCK] __attribute__((aligned(BLOCK)));
    CHECK_EQ(bthread_pread(direct_fd, block, BLOCK, 0), BLOCK);
    CHECK_EQ(block[1], 'E');
    ++*count;
}

static void *read_until_stopped(void *count)
{
    while (!stop)
        read_block(count);
    return NULL;
}

/* Reads for long enough that the readers gather on one worker, and then blocks that worker. */
static void *read_then_block(void *unused)
{
    for (int round = 0; round < 4; round++) {
        for (int64_t began = now_ns(); elapsed_us(began) < 15000;)
            read_block(&reads[0]);
        long before[READERS];
        for (int i = 0; i < READERS; i++)
            before[i] = reads[i];
        WAIT_UNTIL(fewest_reads_since(before) >= 2);
    }
    stop = 1;
    return unused;
}

Test(stuck, among_readers_that_keep_a_disk_busy, .timeout = 60)
{
    use_workers(2);
    CHECK_OK(bthread_configure("max_spares", "0"));
    direct_fd = open("/proc/self/exe", O_RDONLY | O_DIRECT);
    if (direct_fd < 0)
        cr_skip_test("this file system has no O_DIRECT");
    bthread_t readers[READERS];
    for (int i = 0; i < READERS; i++)
        readers[i] = start(i ? read_until_stopped : read_then_block, &reads[i]);
    for (int i = 0; i < READERS; i++)
        join(readers[i]);
}
