/* bthread_run_blocking, priorities, and the helpers' shares. */
#include "uring/helpers.h"

#include "io/fixture.h"
#include "support/callers.h"

#include <semaphore.h>
#include <signal.h>

TestSuite(helpers, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

enum { IOPRIO_OF_THREAD = 1, IOPRIO_IDLE = 3 << 13, IOPRIO_LOWEST_BEST_EFFORT = 2 << 13 | 7 };

static void *add_one(void *number)
{
    CHECK_EQ(bthread_self(), 0);
    return (char *)number + 1;
}

TEST_EACH_CALLER(helpers, run_blocking_returns_the_result)
{
    char text[2];
    void *result = NULL;
    CHECK_EQ(bthread_run_blocking(NULL, NULL, NULL), EINVAL);
    CHECK_OK(bthread_run_blocking(add_one, text, NULL));
    CHECK_OK(bthread_run_blocking(add_one, text, &result));
    CHECK(result == text + 1);
    CHECK_EQ(count_threads("bthread-helper", NULL), caller != CALLER_PTHREAD);
}

static void *check_signal_mask(void *unused)
{
    sigset_t blocked;
    CHECK_OK(pthread_sigmask(SIG_BLOCK, NULL, &blocked));
    CHECK(!sigismember(&blocked, SIGTERM));
    return unused;
}

/* The processes that it starts inherit the mask. */
TEST_EACH_CALLER(helpers, run_blocking_blocks_no_signal)
{
    CHECK_OK(bthread_run_blocking(check_signal_mask, NULL, NULL));
}

static sem_t gate;
static atomic_int entered;

static void *wait_at_the_gate(void *unused)
{
    entered++;
    CHECK_OK(sem_wait(&gate));
    return unused;
}

static void *hold_a_helper(void *unused)
{
    CHECK_OK(bthread_run_blocking(wait_at_the_gate, NULL, NULL));
    return unused;
}

static void *use_a_helper(void *unused)
{
    char text[2];
    CHECK_OK(bthread_run_blocking(add_one, text, NULL));
    CHECK_GT(bthread_getdents64(open(".", O_RDONLY), (uint64_t[64]){0}, 512), 0);
    return unused;
}

/* While one class holds all the helpers it may have, the other still gets some. */
static void crowd_out(unsigned crowd_flags, int limit, unsigned other_flags)
{
    bthread_t ids[HELPERS_MAX + 10], other;
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    CHECK_OK(sem_init(&gate, 0, 0));
    attr.flags = crowd_flags;
    for (int i = 0; i < limit + 10; i++)
        CHECK_OK(bthread_start_background(&ids[i], &attr, hold_a_helper, NULL));
    WAIT_UNTIL(entered >= limit);
    attr.flags = other_flags;
    CHECK_OK(bthread_start_background(&other, &attr, use_a_helper, NULL));
    join(other);
    CHECK_EQ(entered, limit);
    for (int i = 0; i < limit + 10; i++)
        CHECK_OK(sem_post(&gate));
    for (int i = 0; i < limit + 10; i++)
        join(ids[i]);
    CHECK_EQ(count_threads("bthread-helper", NULL), limit + 2);
}

Test(helpers, low_priority_work_never_takes_them_all)
{
    crowd_out(BTHREAD_LOW_PRIORITY, LOW_HELPERS_MAX, 0);
}

Test(helpers, low_priority_work_keeps_its_share)
{
    crowd_out(0, HELPERS_MAX, BTHREAD_LOW_PRIORITY);
}

static long priority_of(pid_t thread)
{
    return syscall(SYS_ioprio_get, IOPRIO_OF_THREAD, thread);
}

TEST_EACH_CALLER(helpers, io_priority_is_checked_and_stays_off_the_thread)
{
    long before = priority_of(0);
    char *buffer = pattern_buffer(BLOCK);
    const int files[] = {pattern_file(BLOCK, 0), pattern_file(BLOCK, O_DIRECT)};
    CHECK_ERRNO(bthread_io_priority(-1), EINVAL);
    CHECK_ERRNO(bthread_io_priority(7 << 13), EINVAL);
    CHECK_OK(bthread_io_priority(IOPRIO_IDLE));
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(bthread_pwrite(files[i], buffer, BLOCK, 0), BLOCK);
        CHECK_OK(bthread_fsync(files[i]));
        evict(files[i], 0, 0);
        CHECK_EQ(bthread_pread(files[i], buffer, BLOCK, 0), BLOCK);
    }
    CHECK_EQ(priority_of(0), before);
    CHECK_OK(bthread_io_priority(0));
    free(buffer);
}

static void *open_fifo_at_low_priority(void *unused)
{
    CHECK_OK(bthread_io_priority(IOPRIO_LOWEST_BEST_EFFORT));
    CHECK_GE(bthread_open("fifo", O_RDONLY), 0);
    return unused;
}

static bool seen_priority;

static void look_at_priority(pid_t thread)
{
    seen_priority |= priority_of(thread) == IOPRIO_LOWEST_BEST_EFFORT;
}

/* Opening a FIFO keeps the helper in its call for as long as the test likes. */
Test(helpers, a_helper_makes_the_call_at_the_callers_priority)
{
    CHECK_OK(mkfifo("fifo", 0600));
    bthread_t id = spawn(open_fifo_at_low_priority, NULL);
    WAIT_UNTIL((count_threads("bthread-helper", look_at_priority), seen_priority));
    CHECK_GE(open("fifo", O_WRONLY), 0);
    join(id);
}
