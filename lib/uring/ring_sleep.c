/* Sleeping in the ring. The alarm is a FUTEX_WAITV on the worker's words, or before Linux 6.7 a
 * poll of an eventfd; a linked timeout ends it at the deadline. While requests are in flight it
 * stays armed from one sleep to the next, so that most sleeps submit nothing. */
#include "uring/ring_internal.h"

#include <bthread/errno.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/eventfd.h>

/* What the SQEs point to, until they are submitted. */
struct alarm_arguments {
    struct futex_waitv words[FUTEX_WATCH_MAX];
    struct __kernel_timespec timeout;
};

static struct io_uring_sqe *alarm_sqe(struct ring *ring, uint64_t user_data)
{
    struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
    *sqe = (struct io_uring_sqe){.user_data = user_data};
    ring->alarm.cqes_owed++;
    return sqe;
}

static void prepare_alarm(struct ring *ring, struct alarm_arguments *arguments,
                          const struct futex_watch *watch, uint64_t deadline)
{
    struct ring_alarm *alarm = &ring->alarm;
    alarm->last_id += ALARM_ID_STEP;
    alarm->id = alarm->last_id | ALARM_TAG;
    alarm->deadline = deadline;

    struct io_uring_sqe *sqe = alarm_sqe(ring, alarm->id);
    if (ring->eventfd >= 0) {
        io_uring_prep_poll_add(sqe, ring->eventfd, POLLIN);
    } else {
        btu_futex_describe(arguments->words, watch, FUTEX_WATCH_MAX);
        io_uring_prep_rw(RING_OP_FUTEX_WAITV, sqe, 0, arguments->words, FUTEX_WATCH_MAX, 0);
    }
    if (deadline == NEVER)
        return;
    sqe->flags |= IOSQE_IO_LINK;
    /* Relative, since most kernels apply no time namespace's offset to an absolute one. */
    struct timespec time = timespec_from_ns(deadline - min_u64(deadline, monotonic_ns()));
    arguments->timeout = (struct __kernel_timespec){time.tv_sec, time.tv_nsec};
    io_uring_prep_link_timeout(alarm_sqe(ring, ALARM_TAG), &arguments->timeout, 0);
}

void btu_alarm_completed(struct ring *ring, uint64_t user_data, int result)
{
    ring->alarm.cqes_owed--;
    if (user_data == ring->alarm.id)
        ring->alarm.id = 0;
    if (ring->eventfd >= 0 && user_data != ALARM_TAG && result > 0) {
        eventfd_t kicks;
        eventfd_read(ring->eventfd, &kicks);
    }
}

void btu_alarm_cancel(struct ring *ring)
{
    if (ring->alarm.id)
        btu_ring_cancel_id(ring, ring->alarm.id);
    ring->alarm.id = 0;
}

/* With no request in flight, every CQE is the alarm's, or a tether's. */
static void disarm(struct ring *ring)
{
    int error = 0;
    btu_ring_reap(ring);
    btu_alarm_cancel(ring);
    while (ring->alarm.cqes_owed && (!error || error == EINTR)) {
        btu_ring_enter(ring, ring->alarm.cqes_owed, &error);
        btu_ring_reap(ring);
    }
}

/* For a ring that has stopped working, as under a filter installed later. */
static SLOW_PATH void sleep_without_ring(const struct ring *ring, const struct futex_watch *watch,
                                         uint64_t deadline)
{
    if (ring_is_busy(ring))
        deadline = min_u64(deadline, monotonic_ns() + MILLISECOND);
    btu_futex_wait(watch, FUTEX_WATCH_MAX, (struct deadline){deadline, CLOCK_MONOTONIC});
}

static void sleep_in_kernel(struct ring *ring, const struct futex_watch *watch, uint64_t deadline)
{
    struct ring_alarm *alarm = &ring->alarm;
    struct alarm_arguments arguments;
    bool busy = ring_is_busy(ring);
    unsigned wait_for = 1;

    if (!alarm->id || alarm->deadline > deadline) {
        if (alarm->id)
            io_uring_prep_cancel64(alarm_sqe(ring, ALARM_TAG), alarm->id, 0);
        wait_for += alarm->cqes_owed; /* those of earlier alarms are no reason to wake */
        prepare_alarm(ring, &arguments, watch, deadline);
    }
    RACE_POINT();
    int error;
    unsigned refused = btu_ring_enter(ring, busy ? wait_for : alarm->cqes_owed, &error);
    if (unlikely(refused)) {
        alarm->cqes_owed -= refused;
        btu_alarm_cancel(ring);
    }
    if (unlikely(refused || (error && error != EINTR && error != EBUSY)))
        sleep_without_ring(ring, watch, deadline);
    if (!busy)
        disarm(ring);
}

void btu_ring_sleep(struct ring *ring, const struct futex_watch watch[2], uint64_t deadline_ns)
{
    if (ring_needs_poll(ring))
        return;
    int saved_errno = errno;
    biased_lock(&ring->lock);
    store_relaxed(&ring->asleep, true);
    biased_unlock(&ring->lock);
    /* A rescue may have drained the eventfd, but the kicker changed the word first. */
    if (load_acquire(watch[0].word) == watch[0].expected)
        sleep_in_kernel(ring, watch, deadline_ns);
    store_release(&ring->asleep, false);
    errno = saved_errno;
}

void btu_ring_kick(struct ring *ring)
{
    if (ring_is_open(ring) && ring->eventfd >= 0) {
        int saved_errno = errno;
        eventfd_write(ring->eventfd, 1);
        errno = saved_errno;
    }
}
