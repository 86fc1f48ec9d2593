#include "io/stream.h"

#include "base/counters.h"
#include "base/sanitizer.h"
#include "sched/locals.h"
#include "uring/ring.h"

#include <sys/socket.h>

/* Before a wait come three system calls: the attempt, and the questions about O_NONBLOCK and the
 * timeout. A busy worker skips them for a socket whose receives keep waiting briefly, and goes
 * straight to the wait. If nothing comes within the grace period it starts again the careful way.
 * So a change of mode that it could not see delays one call's answer, but does not alter it. */
enum {
    SHORT_WAITS_TO_TRUST = 2,
    TRUSTED_WAITS = 32, /* then it looks whether data is ready nowadays */
    BUSY_RING_REQUESTS = 4,
};
#define SHORT_WAIT (5 * MILLISECOND)
#define GRACE_PERIOD (10 * MILLISECOND)

static char stream_order;

void btu_stream_publish(void)
{
    sanitizer_release(&stream_order);
}

void btu_stream_observe(void)
{
    sanitizer_acquire(&stream_order);
}

long btu_poll_now(struct pollfd *fds, nfds_t count)
{
    struct timespec no_time = {0, 0};
    long ready;
    do
        ready = btu_call(&CALL(SYS_ppoll, POINTER(fds), {(long)count}, POINTER(&no_time)));
    while (ready == -EINTR);
    return ready;
}

long btu_socket_option(int fd, int option)
{
    int value = 0;
    socklen_t length = sizeof(value);
    long result = btu_call(
        &CALL(SYS_getsockopt, {fd}, {SOL_SOCKET}, {option}, POINTER(&value), POINTER(&length)));
    return result < 0 ? result : value;
}

bool btu_is_listener(int fd)
{
    return btu_socket_option(fd, SO_ACCEPTCONN) == 1;
}

void btu_stream_allow_waiting(struct stream *stream)
{
    struct timeval timeout = {0, 0}; /* stays so unless it is a socket */
    socklen_t length = sizeof(timeout);
    btu_call(&CALL(SYS_getsockopt, {stream->access->fd}, {SOL_SOCKET},
                   {stream->direction == READS ? SO_RCVTIMEO : SO_SNDTIMEO}, POINTER(&timeout),
                   POINTER(&length)));
    uint64_t ns =
        time_after((uint64_t)timeout.tv_usec * MICROSECOND, (uint64_t)timeout.tv_sec, SECOND);
    stream->timeout = ns ? deadline_after(ns) : NO_DEADLINE;
    stream->may_wait = true;
}

long btu_call_if_ready(struct stream *stream, const struct call *call)
{
    struct access *access = stream->access;
    if (!stream->may_wait) {
        long flags = btu_status_flags(access->fd);
        if (flags < 0 || flags & O_NONBLOCK)
            return btu_call(call);
    }
    _Atomic bool *in_turn = &access->descriptor->in_turn[stream->direction];
    if (atomic_exchange(in_turn, true))
        return -EAGAIN;
    struct pollfd watched = {.fd = access->fd, .events = stream_events(stream)};
    long result = btu_poll_now(&watched, 1) > 0 ? btu_call(call) : -EAGAIN;
    store_release(in_turn, false);
    return result;
}

static long attempt(struct stream *stream, const struct step *step)
{
    long result = step->try_it ? step->try_it(stream, step) : btu_call(&step->attempt);
    if (result != -EAGAIN)
        btu_count(COUNTER_IO_INLINE, 1);
    return result;
}

/* Returns what ended the wait. *result is the step's, or -EAGAIN if it is still to be done. */
static long wait_once(struct stream *stream, const struct step *step, struct deadline deadline,
                      long *result)
{
    struct access *access = stream->access;
    *result = -EAGAIN;
    if (btu_access_enter(access) != 0)
        return -EBADF;
    bool in_ring = step->in_ring && btu_io_waiter_ring(access->waiter);
    struct watch watch;
    watch.request.call =
        in_ring ? *step->in_ring : CALL(CALL_READINESS, {access->fd}, {stream_events(stream)});
    long ending = btu_await(access->waiter, &watch, 1, deadline);
    if (in_ring && watch.request.result != -ECANCELED && watch.request.result != -EINTR)
        *result = watch.request.result;
    else if (ending == 0 || ending == -ETIMEDOUT) /* ready data wins over a deadline */
        *result = attempt(stream, step);
    if (unlikely(ending == -EINTR) && *result != -EAGAIN)
        btu_keep_interrupt_pending();
    return ending;
}

static bool is_receive(const struct step *step)
{
    return step->in_ring && step->in_ring->number == SYS_recvfrom;
}

struct ring *btu_busy_ring(const struct access *access)
{
    struct ring *ring = btu_io_waiter_ring(access->waiter);
    return ring && load_relaxed(&ring->requests) >= BUSY_RING_REQUESTS ? ring : NULL;
}

static bool expects_short_wait(const struct access *access)
{
    return load_relaxed(&access->descriptor->short_waits) >= SHORT_WAITS_TO_TRUST &&
           (btu_io_waiter_ring(access->waiter) ? btu_busy_ring(access) != NULL
                                               : btu_own_ring() && btu_others_are_ready());
}

/* -EAGAIN means that the careful way must follow. */
static long receive_on_trust(struct stream *stream, const struct step *step,
                             struct deadline deadline)
{
    _Atomic uint8_t *short_waits = &stream->access->descriptor->short_waits;
    uint8_t waits = load_relaxed(short_waits) + 1;
    store_relaxed(short_waits, waits < TRUSTED_WAITS ? waits : SHORT_WAITS_TO_TRUST - 1);

    long result;
    long ending = wait_once(stream, step,
                            btu_earlier_deadline(deadline, deadline_after(GRACE_PERIOD)), &result);
    if (likely(result != -EAGAIN))
        return result;
    store_relaxed(short_waits, 0);
    if (ending == -EINTR)
        btu_keep_interrupt_pending();
    return ending == -EBADF || ending == -ECANCELED ? ending : -EAGAIN;
}

static long wait_carefully(struct stream *stream, const struct step *step, struct deadline deadline)
{
    if (!stream->may_wait) {
        long flags = btu_status_flags(stream->access->fd);
        if (flags < 0 || flags & O_NONBLOCK)
            return flags < 0 ? flags : -EAGAIN;
        btu_stream_allow_waiting(stream);
    }
    struct deadline first = btu_earlier_deadline(deadline, stream->timeout);
    stream->access->waiter->quick_waits = 0;
    for (;;) {
        long result, ending = wait_once(stream, step, first, &result);
        if (result != -EAGAIN)
            return result;
        if (ending == 0 && deadline_has_passed(first))
            ending = -ETIMEDOUT;
        if (ending)
            return ending == -ETIMEDOUT && first.ns != deadline.ns ? -EAGAIN : ending;
    }
}

static long run_step(struct stream *stream, const struct step *step, struct deadline deadline)
{
    struct access *access = stream->access;
    long result = -EAGAIN;
    if (is_receive(step) && expects_short_wait(access))
        result = receive_on_trust(stream, step, deadline);
    if (result != -EAGAIN)
        return result;

    bool waited_briefly = false;
    result = attempt(stream, step);
    if (result == -EAGAIN) {
        result = wait_carefully(stream, step, deadline);
        waited_briefly =
            result > 0 && stream->timeout.ns == NEVER && access->waiter->last_wait_ns < SHORT_WAIT;
    }
    if (is_receive(step)) {
        _Atomic uint8_t *short_waits = &access->descriptor->short_waits;
        uint64_t waits = min_u64(load_relaxed(short_waits) + 1, SHORT_WAITS_TO_TRUST);
        store_relaxed(short_waits, waited_briefly ? (uint8_t)waits : 0);
    }
    return result;
}

long btu_stream_step(struct stream *stream, const struct step *step, struct deadline deadline)
{
    if (stream->direction == WRITES)
        btu_stream_publish();
    long result = run_step(stream, step, deadline);
    if (stream->direction == READS)
        btu_stream_observe();
    return result;
}
