/* accept, connect and shutdown. */
#include "io/disk.h"
#include "io/result.h"
#include "io/stream.h"
#include "uring/poller.h"

#include <bthread/io.h>

static long try_accept(struct stream *stream, const struct step *step)
{
    /* What is not listening may never be ready, and the call fails without waiting. */
    if (!stream->may_wait && (step->attempt.arg[3].number & ~(SOCK_CLOEXEC | SOCK_NONBLOCK) ||
                              !btu_is_listener(stream->access->fd)))
        return btu_call(&step->attempt);
    return btu_call_if_ready(stream, &step->attempt);
}

/* A ring accepts without the risk of blocking, when another process gets the connection first. */
static long try_accept_with_ring(struct stream *stream, const struct step *step)
{
    if (!btu_io_waiter_ring(stream->access->waiter))
        return try_accept(stream, step);
    long flags = btu_status_flags(stream->access->fd);
    return flags < 0 || flags & O_NONBLOCK ? btu_call(&step->attempt) : -EAGAIN;
}

BTU_API int bthread_accept4(int fd, struct sockaddr *address, socklen_t *length, int flags)
{
    struct access access;
    long result = access_begin(&access, fd);
    if (result == 0) {
        struct stream stream = {.access = &access, .direction = READS};
        struct call call = CALL(SYS_accept4, {fd}, POINTER(address), POINTER(length), {flags});
        struct step step = {.attempt = call, .try_it = try_accept_with_ring, .in_ring = &call};
        struct deadline deadline = btu_io_deadline();
        result = btu_stream_step(&stream, &step, deadline);
        /* The ring may not have been asked in time, and a waiting connection wins. */
        if (result == -ETIMEDOUT || result == -EINTR) {
            long late = try_accept(&stream, &step);
            if (late >= 0 && result == -EINTR)
                btu_keep_interrupt_pending();
            result = late >= 0 ? late : result;
        }
        access_end(&access);
    }
    if (result >= 0)
        btu_descriptor_forget_hints((int)result);
    return (int)libc_result(result);
}

BTU_API int bthread_accept(int fd, struct sockaddr *address, socklen_t *length)
{
    return bthread_accept4(fd, address, length, 0);
}

/* -EAGAIN: the listener of an AF_UNIX socket has no room yet. */
static long try_connect(struct stream *stream, const struct step *step)
{
    int fd = stream->access->fd;
    long flags = btu_status_flags(fd);
    if (flags < 0 || flags & O_NONBLOCK)
        return btu_call(&step->attempt);
    btu_call(&CALL(SYS_fcntl, {fd}, {F_SETFL}, {flags | O_NONBLOCK}));
    long result = btu_call(&step->attempt);
    btu_call(&CALL(SYS_fcntl, {fd}, {F_SETFL}, {flags}));
    return result;
}

/* Connecting again collects the outcome, and leaves the socket as a blocking connect does. */
static long try_finish_connect(struct stream *stream, const struct step *step)
{
    long result = try_connect(stream, step);
    if (result == -EALREADY || result == -EINPROGRESS)
        return -EAGAIN;
    return result == -EISCONN ? 0 : result;
}

static long connect_by(int fd, const struct call *call, struct deadline deadline)
{
    struct access access;
    long result = access_begin(&access, fd);
    if (result != 0)
        return result;
    access.waiter->uninterruptible = true;
    struct stream stream = {.access = &access, .direction = WRITES};
    struct step step = {.attempt = *call, .try_it = try_connect};
    btu_stream_allow_waiting(&stream);
    result = btu_stream_step(&stream, &step, deadline);
    if (result == -EINPROGRESS || result == -EALREADY) {
        long unfinished = result; /* what connect gives when SO_SNDTIMEO passes */
        step.try_it = try_finish_connect;
        result = btu_stream_step(&stream, &step, deadline);
        result = result == -EAGAIN ? unfinished : result;
    }
    access_end(&access);
    return result;
}

BTU_API int bthread_timed_connect(int fd, const struct sockaddr *address, socklen_t length,
                                  const struct timespec *abstime)
{
    struct deadline deadline;
    if (deadline_from_timespec(&deadline, CLOCK_REALTIME, abstime) != 0)
        return (int)libc_result(-EINVAL);
    struct call call = CALL(SYS_connect, {fd}, POINTER(address), {length});
    /* As in brpc, only a bthread or a caller with a deadline waits for a non-blocking socket. */
    if (!abstime && !btu_own_ring() && btu_status_flags(fd) & O_NONBLOCK)
        return (int)libc_result(btu_inline_call(&call));
    return (int)libc_result(
        connect_by(fd, &call, btu_earlier_deadline(deadline, btu_io_deadline())));
}

BTU_API int bthread_connect(int fd, const struct sockaddr *address, socklen_t length)
{
    return bthread_timed_connect(fd, address, length, NULL);
}

BTU_API int bthread_shutdown(int fd, int how)
{
    long result = btu_inline_call(&CALL(SYS_shutdown, {fd}, {how}));
    if (result == 0)
        btu_poller_end_waits(fd);
    return (int)libc_result(result);
}
