/* Every way to make a task ready, while the workers are on their way to sleep. Nothing looks for a
 * task whose wake was lost but the monitor, beside a stuck worker, and that is counted. */
#include "sched/helpers.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROUNDS = 150 };

static _Atomic long done;
static bthread_sem_t gate;
static rng_t rng;

static void pause_a_little(void)
{
    spin_us((int64_t)rng_below(&rng, 100));
}

static void *pass_gate(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_OK(bthread_sem_wait(&gate));
        done++;
    }
    return unused;
}

static void *sleep_for_ever(void *unused)
{
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_ERRNO(bthread_usleep(UINT64_MAX), EINTR);
        done++;
    }
    return unused;
}

static void by_start(bthread_t waiter)
{
    (void)waiter;
    start(increment, &done);
}

static void by_flush(bthread_t waiter)
{
    (void)waiter;
    start_flagged(BTHREAD_NOSIGNAL, increment, &done);
    bthread_flush();
}

static void by_post(bthread_t waiter)
{
    (void)waiter;
    CHECK_OK(bthread_sem_post(&gate));
}

static void by_interrupt(bthread_t waiter)
{
    CHECK_OK(bthread_interrupt(waiter));
}

static void on_timer(void *counter)
{
    start(increment, counter);
}

static void by_timer(bthread_t waiter)
{
    (void)waiter;
    bthread_timer_t timer = 0;
    struct timespec due = deadline_in_us(CLOCK_REALTIME, (int64_t)rng_below(&rng, 100));
    CHECK_OK(bthread_timer_add(&timer, due, on_timer, &done));
}

struct route {
    void (*wake)(bthread_t waiter);
    void *(*waiter)(void *);
    unsigned flags;
};

/* The waker never gives up its thread, so another worker must run the task. */
static void *wake_repeatedly(void *argument)
{
    const struct route *route = argument;
    done = 0;
    bthread_t waiter = route->waiter ? start_flagged(route->flags, route->waiter, NULL) : 0;
    for (long round = 1; round <= ROUNDS; round++) {
        pause_a_little();
        route->wake(waiter);
        spin_until(&done, round);
    }
    if (waiter)
        join(waiter);
    return NULL;
}

static void try_every_route(bool from_bthread)
{
    rng = rng_stream(0);
    struct route routes[] = {
        {by_start, NULL, 0},
        {by_flush, NULL, 0},
        {by_post, pass_gate, 0},
        {by_post, pass_gate, BTHREAD_PINNED},
        {by_post, pass_gate, BTHREAD_LOW_PRIORITY},
        {by_interrupt, sleep_for_ever, 0},
    };
    for (size_t i = 0; i < ARRAY_LENGTH(routes); i++) {
        if (from_bthread)
            run(wake_repeatedly, &routes[i]);
        else
            wake_repeatedly(&routes[i]);
    }
    wake_repeatedly(&(struct route){by_timer, NULL, 0});
    CHECK_EQ(statistic("missed_wakes"), 0);
}

Test(wakes, from_a_pthread_to_one_worker, .timeout = 120)
{
    use_workers(1);
    try_every_route(false);
}

Test(wakes, from_a_pthread_to_four_workers, .timeout = 120)
{
    use_workers(4);
    try_every_route(false);
}

Test(wakes, from_a_busy_bthread, .timeout = 120)
{
    use_workers(2);
    try_every_route(true);
}

Test(wakes, from_a_busy_bthread_on_another_simulated_node, .timeout = 120)
{
    CHECK_OK(bthread_configure("topology", "0-1023;0-1023"));
    use_workers(2);
    try_every_route(true);
}

Test(wakes, without_futex2_membarrier_or_io_uring, .timeout = 120)
{
    CHECK_OK(bthread_configure("io", "auto"));
    CHECK_OK(deny_features("futex2,membarrier,io_uring", ENOSYS));
    use_workers(3);
    try_every_route(true);
}

enum { CROWD = 6 };

static void *meet(void *unused)
{
    done++;
    spin_until(&done, CROWD);
    return unused;
}

static void *start_crowd(void *unused)
{
    bthread_t others[CROWD - 1];
    for (int i = 0; i < CROWD - 1; i++)
        others[i] = start(meet, NULL);
    meet(NULL);
    for (int i = 0; i < CROWD - 1; i++)
        join(others[i]);
    return unused;
}

Test(wakes, spread_until_every_task_has_a_worker, .timeout = 120)
{
    use_workers(CROWD);
    rng = rng_stream(0);
    for (int round = 0; round < 10; round++) {
        done = 0;
        pause_a_little();
        if (round % 2)
            run(start_crowd, NULL);
        else
            start_crowd(NULL);
    }
    CHECK_EQ(statistic("missed_wakes"), 0);
}

/* How often the library's threads have gone to sleep, and so woken. */
static long count_sleeps(void)
{
    long sleeps = 0;
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads);
    for (struct dirent *entry; (entry = readdir(threads));) {
        char text[300];
        snprintf(text, sizeof text, "/proc/self/task/%s/status", entry->d_name);
        FILE *status = fopen(text, "re");
        if (!status)
            continue;
        bool is_ours = fgets(text, sizeof text, status) && strstr(text, "bthread-");
        while (is_ours && fgets(text, sizeof text, status))
            if (strstr(text, "ctxt_switches"))
                sleeps += strtol(strchr(text, ':') + 1, NULL, 10);
        fclose(status);
    }
    closedir(threads);
    return sleeps;
}

static bool stays_asleep(void)
{
    long before = count_sleeps();
    CHECK_GT(before, 0);
    nap_us(100000);
    return count_sleeps() == before;
}

static void *sleep_long(void *unused)
{
    CHECK_ERRNO(bthread_usleep(100000000), EINTR);
    return unused;
}

Test(wakes, none_when_idle, .timeout = 60)
{
    use_workers(4);
    bthread_t sleeper = start(sleep_long, NULL);
    run(increment, &done);
    WAIT_UNTIL(stays_asleep());
    CHECK_EQ(statistic("parked"), 4);
    CHECK_OK(bthread_interrupt(sleeper));
    join(sleeper);
}
