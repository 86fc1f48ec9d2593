/* What bthread_dump and bthread_stat show. */
#include "sched/helpers.h"

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static bthread_sem_t gate;

static void *wait_at_gate(void *unused)
{
    CHECK_OK(bthread_sem_wait(&gate));
    return unused;
}

/* The result lasts until the next call. */
static const char *dump(void)
{
    static char text[1 << 20];
    int fd = memfd_create("dump", 0);
    CHECK_OK(bthread_dump(fd));
    ssize_t length = pread(fd, text, sizeof text - 1, 0);
    CHECK_GE(length, 0);
    text[length] = '\0';
    CHECK_OK(close(fd));
    return text;
}

static bthread_t start_named(const char *name, void *(*function)(void *))
{
    bthread_attr_t attr = BTHREAD_ATTR_SMALL;
    bthread_attr_set_name(&attr, name);
    return start_with(&attr, function, NULL);
}

static void *return_address_of_wait;

static OPAQUE void wait_and_note_caller(void)
{
    return_address_of_wait = __builtin_return_address(0);
    wait_at_gate(NULL);
    compiler_barrier(); /* keeps this frame */
}

static void *wait_two_deep(void *unused)
{
    wait_and_note_caller();
    compiler_barrier();
    return unused;
}

static bool waiter_has_parked(void)
{
    const char *line = strstr(dump(), "\"the waiter\" node ");
    return line && strncmp(strchr(line, ':'), ": semaphore\n", 12) == 0 && strchr(line, '[');
}

Test(inspection, a_dump_has_name_reason_and_frames, .timeout = 60)
{
    CHECK_EQ(strlen(dump()), 0);
    bthread_t waiter = start_named("the waiter", wait_two_deep);
    WAIT_UNTIL(waiter_has_parked());
    const char *text = dump();
    CHECK_OK(bthread_sem_post(&gate));
    join(waiter);
    char frame[32];
    snprintf(frame, sizeof frame, "[%p]", return_address_of_wait);
    CHECK(strstr(text, frame));
    CHECK_EQ(strlen(dump()), 0);
    CHECK_EQ(bthread_dump(-1), EBADF);
}

static _Atomic long stop;

static void *churn(void *unused)
{
    _Atomic long count = 0;
    while (!stop) {
        run(increment, &count);
        CHECK_OK(bthread_usleep(count % 8 == 0));
    }
    return unused;
}

static void *dump_repeatedly(void *unused)
{
    for (int i = 0; i < 20; i++)
        CHECK(strstr(dump(), "\"churn\""));
    return unused;
}

Test(inspection, dumping_is_safe_while_bthreads_switch, .timeout = 60)
{
    bthread_t ids[8];
    for (int i = 0; i < 8; i++)
        ids[i] = start_named("churn", churn);
    dump_repeatedly(NULL);
    run(dump_repeatedly, NULL);
    stop = 1;
    for (int i = 0; i < 8; i++)
        join(ids[i]);
}

Test(inspection, statistics_follow_the_bthreads, .timeout = 60)
{
    enum { WAITERS = 50 };
    use_workers(3);
    CHECK_EQ(statistic("live"), 0);
    bthread_t ids[WAITERS];
    for (int i = 0; i < WAITERS; i++)
        ids[i] = start(wait_at_gate, NULL);
    WAIT_UNTIL(statistic("parked") == 3 && statistic("switches") >= WAITERS);
    CHECK_EQ(statistic("Live"), WAITERS);
    CHECK_EQ(statistic("ready"), 0);
    CHECK_EQ(statistic("workers"), 3);

    int nodes[64];
    uint64_t value = 0, live = 0;
    for (int i = bthread_numa_nodes(nodes, 64); i-- > 0; live += value)
        CHECK_OK(bthread_stat("live", nodes[i], &value));
    CHECK_EQ(live, WAITERS);

    CHECK_OK(bthread_sem_post_n(&gate, WAITERS));
    for (int i = 0; i < WAITERS; i++)
        join(ids[i]);
    CHECK_EQ(statistic("live"), 0);
    CHECK_EQ(statistic("finished"), WAITERS);
    CHECK_EQ(bthread_stat("no such", BTHREAD_NODE_ANY, &value), EINVAL);
    CHECK_EQ(bthread_stat("live", 1000, &value), EINVAL);
}
