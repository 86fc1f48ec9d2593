#include "api/common.h"

#include "base/sanitizer.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

TestSuite(timers, .timeout = 120);

struct alarm {
    struct timespec due;
    bthread_timer_t timer;
    atomic_int calls;
};

static void ring(void *arg)
{
    struct alarm *alarm = arg;
    CHECK(deadline_passed(CLOCK_REALTIME, &alarm->due));
    CHECK_EQ(bthread_self(), INVALID_BTHREAD);
    alarm->calls++;
}

static void set_alarm(struct alarm *alarm, int64_t us)
{
    alarm->due = deadline_in_us(CLOCK_REALTIME, us);
    CHECK_OK(bthread_timer_add(&alarm->timer, alarm->due, ring, alarm));
    CHECK_NE(alarm->timer, 0);
}

TEST_EACH_CALLER(timers, fire_once_and_never_early)
{
    static struct alarm alarms[3];
    for (int i = 0; i < 3; i++)
        set_alarm(&alarms[i], 2000 * (i - 1));
    for (int i = 0; i < 3; i++) {
        WAIT_UNTIL(alarms[i].calls == 1);
        WAIT_UNTIL(bthread_timer_del(alarms[i].timer) == EINVAL);
    }
}

TEST_EACH_CALLER(timers, delete_cancels_once)
{
    static struct alarm distant, successor, endless = {.due = {LONG_MAX, 0}};
    set_alarm(&distant, FOREVER_US);
    CHECK_OK(bthread_timer_add(&endless.timer, endless.due, ring, &endless));
    CHECK_OK(bthread_timer_del(distant.timer));
    set_alarm(&successor, FOREVER_US);
    CHECK_EQ(bthread_timer_del(distant.timer), EINVAL);
    let_others_park();
    CHECK_OK(bthread_timer_del(successor.timer));
    CHECK_OK(bthread_timer_del(endless.timer));
}

Test(timers, bad_input_is_refused)
{
    bthread_timer_t timer;
    CHECK_EQ(bthread_timer_del(0), EINVAL);
    CHECK_EQ(bthread_timer_del(UINT64_MAX), EINVAL);
    CHECK_EQ(bthread_timer_add(&timer, (struct timespec){0, 0}, NULL, NULL), EINVAL);
    CHECK_EQ(bthread_timer_add(&timer, (struct timespec){0, 1000000000}, ring, NULL), EINVAL);
    CHECK_EQ(bthread_timer_add(&timer, (struct timespec){0, -1}, ring, NULL), EINVAL);
}

static atomic_bool entered, may_leave;

static void block_thread(void *unused)
{
    (void)unused;
    entered = true;
    WAIT_UNTIL(may_leave);
}

static void *sleep_briefly(void *unused)
{
    CHECK_OK(bthread_usleep(500));
    return unused;
}

Test(timers, a_running_callback_cannot_be_deleted_and_delays_no_sleep)
{
    CHECK_OK(bthread_setconcurrency(1));
    bthread_timer_t timer;
    CHECK_OK(bthread_timer_add(&timer, deadline_in_us(CLOCK_REALTIME, 0), block_thread, NULL));
    WAIT_UNTIL(entered);
    CHECK_EQ(bthread_timer_del(timer), 1);
    join(start(sleep_briefly, NULL));
    may_leave = true;
    WAIT_UNTIL(bthread_timer_del(timer) == EINVAL);
}

enum { RACERS = 4, ALARMS_EACH = 500 };

static void *race_delete_with_expiry(void *stream)
{
    rng_t rng = rng_stream((uintptr_t)stream);
    struct alarm *alarms = calloc(ALARMS_EACH, sizeof(*alarms));
    int expected[ALARMS_EACH];
    CHECK(alarms);
    for (int i = 0; i < ALARMS_EACH; i++)
        set_alarm(&alarms[i], (int64_t)rng_below(&rng, 3000));
    for (int i = 0; i < ALARMS_EACH; i++) {
        if (rng_below(&rng, 32) == 0)
            CHECK_OK(bthread_usleep(100));
        expected[i] = bthread_timer_del(alarms[i].timer) != 0;
    }
    CHECK_OK(bthread_usleep(4000));
    for (int i = 0; i < ALARMS_EACH; i++) {
        while (bthread_timer_del(alarms[i].timer) != EINVAL)
            CHECK_OK(bthread_usleep(100));
        CHECK_EQ(alarms[i].calls, expected[i]);
    }
    free(alarms);
    return NULL;
}

Test(timers, each_either_fires_or_is_deleted)
{
    bthread_t racers[RACERS];
    for (uintptr_t i = 1; i < RACERS; i++)
        racers[i] = start(race_delete_with_expiry, (void *)i);
    race_delete_with_expiry(NULL);
    for (int i = 1; i < RACERS; i++)
        join(racers[i]);
}

static long resident_kib(void)
{
    long size, resident;
    FILE *file = fopen("/proc/self/statm", "re");
    CHECK(file && fscanf(file, "%ld %ld", &size, &resident) == 2);
    fclose(file);
    return resident * (sysconf(_SC_PAGESIZE) / 1024);
}

static void add_and_delete(long pairs)
{
    struct timespec due = deadline_in_us(CLOCK_REALTIME, FOREVER_US);
    for (long i = 0; i < pairs; i++) {
        bthread_timer_t timer;
        CHECK_OK(bthread_timer_add(&timer, due, ring, NULL));
        CHECK_OK(bthread_timer_del(timer));
    }
}

static void expect_flat_memory(caller_t caller)
{
    /* Even the smaller count would keep several times the margin. */
    bool is_slow = BTU_ASAN || BTU_TSAN || caller == CALLER_PTHREAD;
#ifdef BTU_RACE_POINTS
    is_slow = true;
#endif
    add_and_delete(1000);
    long before = resident_kib();
    add_and_delete(is_slow ? 300000 : 10000000);
    CHECK_LT(resident_kib() - before, 6 * 1024);
}

Test(timers, deleted_ones_keep_no_memory)
{
    run_as(CALLER_BTHREAD, expect_flat_memory);
    run_as(CALLER_PTHREAD, expect_flat_memory);
}
