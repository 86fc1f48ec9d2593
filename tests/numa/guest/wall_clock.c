/* Real steps of CLOCK_REALTIME. A wait that missed a step would last an hour, and so time out. */
#include "numa/guest/guest.h"

#include <bthread/bthread.h>
#include <bthread/butex.h>
#include <bthread/io.h>
#include <bthread/unstable.h>

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { HOUR_S = 3600, SETTLE_US = 200000 };

/* Criterion times tests by the wall clock; WAIT_UNTIL bounds these instead. */
TestSuite(wall_clock, .init = require_guest);

static struct timespec deadline;
static atomic_int waiting, ended;

static void step_clock(int seconds)
{
    require_guest();
    struct timespec now;
    CHECK_OK(clock_gettime(CLOCK_REALTIME, &now));
    now.tv_sec += seconds;
    CHECK_OK(clock_settime(CLOCK_REALTIME, &now));
}

static void end_wait(void *unused)
{
    (void)unused;
    CHECK(deadline_passed(CLOCK_REALTIME, &deadline));
    ended++;
}

static void *wait_on_butex(void *unused)
{
    int *butex = butex_create();
    *butex = 0;
    waiting++;
    CHECK_ERRNO(butex_wait(butex, 0, &deadline), ETIMEDOUT);
    end_wait(unused);
    return NULL;
}

static void *wait_on_pipe(void *unused)
{
    int ends[2];
    char byte;
    CHECK_OK(pipe(ends));
    CHECK_OK(bthread_io_deadline(CLOCK_REALTIME, &deadline));
    waiting++;
    CHECK_ERRNO(bthread_read(ends[0], &byte, 1), ETIMEDOUT);
    end_wait(unused);
    return NULL;
}

/* Returns how many waits now end at `deadline`: of bthreads, of pthreads and of a timer. */
static int begin_waits(void)
{
    void *(*const waits[])(void *) = {wait_on_butex, wait_on_pipe};
    for (int i = 0; i < 2; i++) {
        bthread_t id;
        pthread_t thread;
        CHECK_OK(bthread_start_background(&id, NULL, waits[i], NULL));
        CHECK_OK(pthread_create(&thread, NULL, waits[i], NULL));
    }
    bthread_timer_t timer;
    CHECK_OK(bthread_timer_add(&timer, deadline, end_wait, NULL));
    WAIT_UNTIL(waiting == 4);
    nap_us(SETTLE_US);
    return 5;
}

Test(wall_clock, deadlines_follow_a_step_forward)
{
    deadline = deadline_in_ms(CLOCK_REALTIME, HOUR_S * 1000);
    int waits = begin_waits();
    CHECK_EQ(ended, 0);
    step_clock(HOUR_S);
    WAIT_UNTIL(ended == waits);
}

Test(wall_clock, deadlines_follow_a_step_back)
{
    deadline = deadline_in_ms(CLOCK_REALTIME, 1500);
    int waits = begin_waits();
    step_clock(-HOUR_S);
    nap_us(1500000);
    step_clock(HOUR_S); /* a wait that ended meanwhile has failed its own check */
    WAIT_UNTIL(ended == waits);
}

static void *sleep_in_full(void *unused)
{
    int64_t start = now_ns();
    waiting++;
    CHECK_OK(bthread_usleep(3 * SETTLE_US));
    CHECK_GE(elapsed_us(start), 3 * SETTLE_US);
    ended++;
    return unused;
}

Test(wall_clock, sleeps_ignore_steps)
{
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, NULL, sleep_in_full, NULL));
    WAIT_UNTIL(waiting == 1);
    step_clock(HOUR_S);
    nap_us(SETTLE_US);
    step_clock(-2 * HOUR_S);
    WAIT_UNTIL(ended == 1);
    step_clock(HOUR_S);
}
