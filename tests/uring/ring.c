/* The ring by itself, with the test as its owner. */
#include "uring/ring.h"

#include "support/support.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/epoll.h>
#include <unistd.h>

static struct ring ring;
static _Atomic uint32_t own_word, node_word;
static int pipe_fds[2];
static atomic_int completions;

static void open_ring(void)
{
    CHECK_OK(btu_ring_backend_init());
    btu_ring_open(&ring, NULL);
    if (!ring_is_open(&ring))
        cr_skip_test("no io_uring here");
    CHECK_OK(pipe(pipe_fds));
}

/* As on a kernel without futex operations in the ring. */
static void open_ring_with_eventfd(void)
{
    CHECK_OK(deny_features("futex2", ENOSYS));
    open_ring();
    CHECK(!btu_ring_wakes_by_futex());
}

#define TEST_BOTH_ALARMS(name)                                                                     \
    static void name(void);                                                                        \
    Test(ring, name, .timeout = 60)                                                                \
    {                                                                                              \
        open_ring();                                                                               \
        name();                                                                                    \
    }                                                                                              \
    Test(ring, name##_with_eventfd, .timeout = 60)                                                 \
    {                                                                                              \
        open_ring_with_eventfd();                                                                  \
        name();                                                                                    \
    }                                                                                              \
    static void name(void)

static void count_completion(struct request *request)
{
    (void)request;
    completions++;
}

static void submit_pipe_wait(struct request *request)
{
    *request = (struct request){.call = CALL(CALL_READINESS, {pipe_fds[0]}, {POLLIN}),
                                .done = count_completion};
    btu_ring_submit(&ring, request);
}

static void sleep_and_poll(uint32_t expected, uint64_t deadline)
{
    btu_ring_sleep(&ring, (struct futex_watch[]){{&own_word, expected}, {&node_word, 0}}, deadline);
    btu_ring_poll(&ring);
}

static void wake(void)
{
    own_word++;
    btu_futex_wake(&own_word);
    btu_ring_kick(&ring);
}

/* Returns how many sleeps it took. */
static int sleep_for(uint64_t duration)
{
    int sleeps = 0;
    for (uint64_t end = monotonic_ns() + duration; monotonic_ns() < end; sleeps++)
        sleep_and_poll(own_word, end);
    return sleeps;
}

TEST_BOTH_ALARMS(a_sleep_lasts_until_its_deadline)
{
    struct request request;
    CHECK_LE(sleep_for(3 * MILLISECOND), 1);
    submit_pipe_wait(&request);
    btu_ring_poll(&ring);
    CHECK_LE(sleep_for(3 * MILLISECOND), 1);
    CHECK_EQ(completions, 0);
}

static void *write_soon(void *unused)
{
    nap_us(2000);
    CHECK_EQ(write(pipe_fds[1], "x", 1), 1);
    return unused;
}

TEST_BOTH_ALARMS(an_earlier_deadline_replaces_an_alarm_left_armed)
{
    struct request ending, staying = {.call = CALL(CALL_READINESS, {pipe_fds[0]}, {POLLPRI}),
                                      .done = count_completion};
    pthread_t writer;
    btu_ring_submit(&ring, &staying);
    submit_pipe_wait(&ending);
    CHECK_OK(pthread_create(&writer, NULL, write_soon, NULL));
    while (!completions)
        sleep_and_poll(own_word, NEVER);
    CHECK_EQ(ending.result & POLLIN, POLLIN);
    CHECK_LE(sleep_for(2 * MILLISECOND), 2);
    CHECK_OK(pthread_join(writer, NULL));
}

enum { RACY_SLEEPS = 600 };
static _Atomic uint32_t acknowledged;

static void *wake_at_random(void *unused)
{
    rng_t rng = rng_stream(0);
    for (uint32_t round = 1; round <= RACY_SLEEPS; round++) {
        spin_us((int64_t)rng_below(&rng, 40));
        btu_ring_rescue(&ring);
        wake();
        while (acknowledged != round)
            btu_futex_wait(&(struct futex_watch){&acknowledged, round - 1}, 1, NO_DEADLINE);
    }
    return unused;
}

static void sleep_through_racy_wakes(void)
{
    pthread_t waker;
    rng_t rng = rng_stream(1);
    CHECK_OK(pthread_create(&waker, NULL, wake_at_random, NULL));
    for (uint32_t round = 1; round <= RACY_SLEEPS; round++) {
        while (own_word != round) {
            uint64_t soon = monotonic_ns() + rng_below(&rng, 40 * MICROSECOND);
            sleep_and_poll(round - 1, rng_below(&rng, 2) ? soon : NEVER);
            CHECK(ring_is_busy(&ring) || ring.alarm.cqes_owed == 0);
        }
        acknowledged = round;
        btu_futex_wake(&acknowledged);
    }
    CHECK_OK(pthread_join(waker, NULL));
}

TEST_BOTH_ALARMS(no_wake_is_lost_and_nothing_stays_armed)
{
    sleep_through_racy_wakes();
    struct epoll_event event;
    CHECK_OK(epoll_wait(epoll_create1(0), &event, 1, 1));
}

TEST_BOTH_ALARMS(no_wake_is_lost_with_a_request_in_flight)
{
    struct request request;
    submit_pipe_wait(&request);
    sleep_through_racy_wakes();
    CHECK_EQ(completions, 0);
}

static void ignore_signal(int signal)
{
    (void)signal;
}

TEST_BOTH_ALARMS(a_signal_leaves_nothing_armed)
{
    timer_t timer;
    struct sigevent to_me = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};
    to_me._sigev_un._tid = gettid();
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = ignore_signal}, NULL));
    CHECK_OK(timer_create(CLOCK_MONOTONIC, &to_me, &timer));
    CHECK_OK(timer_settime(timer, 0, &(struct itimerspec){{0, 2000000}, {0, 2000000}}, NULL));
    sleep_and_poll(0, monotonic_ns() + 100 * SECOND);
    CHECK_OK(timer_delete(timer));
    CHECK_EQ(ring.alarm.cqes_owed, 0);
}

Test(ring, cancel_ends_queued_and_submitted_requests, .timeout = 60)
{
    struct request submitted, queued;
    open_ring();
    submit_pipe_wait(&submitted);
    btu_ring_poll(&ring);
    submit_pipe_wait(&queued);
    btu_ring_cancel(&ring, &submitted);
    btu_ring_cancel(&ring, &queued);
    while (ring_is_busy(&ring))
        sleep_and_poll(0, NEVER);
    CHECK(completions == 2 && submitted.result == -ECANCELED && queued.result == -ECANCELED);
}

Test(ring, an_overflowing_completion_queue_loses_nothing, .timeout = 60)
{
    enum { COUNT = 5000 };
    static struct request requests[COUNT];
    open_ring();
    for (int i = 0; i < COUNT; i++)
        submit_pipe_wait(&requests[i]);
    btu_ring_poll(&ring);
    CHECK_EQ(write(pipe_fds[1], "x", 1), 1);
    WAIT_UNTIL(ring_has_flag(&ring, IORING_SQ_CQ_OVERFLOW));
    while (ring_is_busy(&ring))
        sleep_and_poll(0, NEVER);
    CHECK_EQ(completions, COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_GT(requests[i].result, 0);
}

static void *rescue_until_done(void *unused)
{
    WAIT_UNTIL((btu_ring_rescue(&ring), !ring_needs_poll(&ring)));
    CHECK_EQ(write(pipe_fds[1], "x", 1), 1);
    WAIT_UNTIL((btu_ring_rescue(&ring), completions == 1));
    return unused;
}

Test(ring, another_thread_submits_and_reaps_for_a_stuck_owner, .timeout = 60)
{
    struct request request;
    pthread_t rescuer;
    open_ring();
    submit_pipe_wait(&request);
    CHECK_OK(pthread_create(&rescuer, NULL, rescue_until_done, NULL));
    CHECK_OK(pthread_join(rescuer, NULL));
    CHECK(!ring_is_busy(&ring) && request.result > 0);
}

Test(backend, denial_is_an_error_only_if_io_uring_was_demanded, .timeout = 60)
{
    CHECK_OK(setenv("BTHREAD_IO", "io_uring", 1));
    CHECK_OK(deny_syscall(SYS_io_uring_enter, EPERM));
    CHECK_NE(btu_ring_backend_init(), 0);
    CHECK(!btu_ring_backend_is_io_uring());
    btu_ring_open(&ring, NULL);
    CHECK(!ring_is_open(&ring) && !ring_needs_poll(&ring));
}
