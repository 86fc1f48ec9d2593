#include "io/message.h"

#include "io/disk.h"
#include "io/result.h"
#include "io/stream.h"
#include "uring/ring.h"

#include <bthread/io.h>
#include <sys/ioctl.h>

enum { RECEIVES_NEVER_WAITING = MSG_DONTWAIT | MSG_ERRQUEUE | MSG_OOB, LARGEST_SHARED_SEND = 4096 };

/* The call for what is left of the data, without address or control messages. */
static struct call rest_call(const struct stream *stream, const struct cursor *cursor,
                             struct msghdr *header, int flags)
{
    int fd = stream->access->fd;
    bool reads = stream->direction == READS;
    if (cursor->count == 1)
        return CALL(reads ? SYS_recvfrom : SYS_sendto, {fd}, POINTER(cursor->vector->iov_base),
                    {(long)cursor->vector->iov_len}, {flags});
    *header =
        (struct msghdr){.msg_iov = (struct iovec *)cursor->vector, .msg_iovlen = cursor->count};
    return CALL(reads ? SYS_recvmsg : SYS_sendmsg, {fd}, POINTER(header), {flags});
}

static long *flags_of(struct call *call)
{
    return &call->arg[call->number == SYS_recvmsg || call->number == SYS_sendmsg ? 2 : 3].number;
}

static long message_step(struct stream *stream, const struct call *call,
                         long (*try_it)(struct stream *, const struct step *))
{
    struct step step = {.attempt = *call, .try_it = try_it};
    *flags_of(&step.attempt) |= MSG_DONTWAIT;
    if (call->number == SYS_recvfrom && !call->arg[4].pointer && !try_it)
        step.in_ring = call;
    return btu_stream_step(stream, &step, btu_io_deadline());
}

/* After some progress, TCP keeps the error of a broken connection for the next call. Another
 * attempt would use it up, as AF_UNIX itself does. */
static long try_unless_reset(struct stream *stream, const struct step *step)
{
    int fd = stream->access->fd, unread = 0;
    struct pollfd watched = {.fd = fd, .events = stream_events(stream)};
    if (btu_poll_now(&watched, 1) == 0)
        return -EAGAIN;
    if (watched.revents & POLLERR && watched.revents & POLLHUP &&
        btu_socket_option(fd, SO_DOMAIN) != AF_UNIX) {
        if (stream->direction == READS)
            btu_call(&CALL(SYS_ioctl, {fd}, {FIONREAD}, POINTER(&unread)));
        if (unread == 0)
            return 0;
    }
    return btu_call(&step->attempt);
}

static long move_rest(struct stream *stream, struct cursor *cursor, int flags)
{
    long result;
    do {
        struct msghdr header;
        struct call call = rest_call(stream, cursor, &header, flags);
        result = message_step(stream, &call, try_unless_reset);
    } while (cursor_advance(cursor, result));
    return cursor_result(cursor, result);
}

/* While other bthreads are ready, a small send waits to share a system call with theirs. */
static long send_in_company(struct access *access, const struct call *call, size_t size)
{
    if (call->number != SYS_sendto || call->arg[4].input || size > LARGEST_SHARED_SEND)
        return -EAGAIN;
    struct ring *ring = btu_busy_ring(access);
    if (!ring || !(load_relaxed(&ring->queued) || btu_others_are_ready()))
        return -EAGAIN;
    struct call attempt = *call;
    *flags_of(&attempt) |= MSG_DONTWAIT;
    btu_stream_publish();
    long result = btu_ring_call(access, ring, &attempt);
    return result == -ECANCELED || result == -EPIPE ? -EAGAIN : result; /* rings send no SIGPIPE */
}

/* Only the first part carries the address and control messages, or can raise SIGPIPE. */
static long send_all(struct access *access, struct cursor *cursor, struct call *first)
{
    struct stream stream = {.access = access, .direction = WRITES};
    int flags = (int)*flags_of(first);
    if (flags & MSG_DONTWAIT) {
        btu_stream_publish();
        return btu_inline_call(first);
    }
    long result = send_in_company(access, first, cursor->total);
    if (result == -EAGAIN)
        result = message_step(&stream, first, NULL);
    /* A fast open without a cookie has only begun to connect. */
    if (unlikely(result == -EINPROGRESS) && !(btu_status_flags(access->fd) & O_NONBLOCK)) {
        *flags_of(first) &= ~MSG_FASTOPEN;
        result = message_step(&stream, first, NULL);
    }
    if (likely(!cursor_advance(cursor, result)))
        return cursor_result(cursor, result);
    return move_rest(&stream, cursor, (flags | MSG_NOSIGNAL) & ~MSG_FASTOPEN);
}

struct whole_peek {
    struct stream stream;
    size_t length;
};

/* Peeking cannot go on where it stopped, so too little counts as nothing while more may come. */
static long try_whole_peek(struct stream *stream, const struct step *step)
{
    struct pollfd watched = {.fd = stream->access->fd, .events = POLLRDHUP};
    bool ended = btu_poll_now(&watched, 1) > 0;
    long result = btu_call(&step->attempt);
    size_t length = container_of(stream, struct whole_peek, stream)->length;
    return result > 0 && (size_t)result < length && !ended ? -EAGAIN : result;
}

static long peek_all(struct access *access, const struct cursor *cursor, struct call *call)
{
    struct whole_peek peek = {{.access = access, .direction = READS}, cursor->total};
    long result = message_step(&peek.stream, call, try_whole_peek);
    if (result != -EAGAIN && result != -ETIMEDOUT && result != -EINTR)
        return result;
    *flags_of(call) |= MSG_DONTWAIT;
    long partial = btu_call(call);
    return partial > 0 ? partial : result;
}

/* MSG_WAITALL is done here, so that the count is known whatever ends the wait. */
static long receive(struct access *access, struct cursor *cursor, struct call *first)
{
    struct stream stream = {.access = access, .direction = READS};
    int flags = (int)*flags_of(first);
    if (flags & RECEIVES_NEVER_WAITING) {
        *flags_of(first) |= MSG_DONTWAIT;
        long result = btu_inline_call(first);
        btu_stream_observe();
        return result;
    }
    *flags_of(first) &= ~MSG_WAITALL;
    if (likely(!(flags & MSG_WAITALL)))
        return message_step(&stream, first, NULL);
    if (flags & MSG_PEEK) /* of the stream sockets, those of AF_UNIX do not wait for more */
        return btu_socket_option(access->fd, SO_TYPE) == SOCK_STREAM &&
                       btu_socket_option(access->fd, SO_DOMAIN) != AF_UNIX
                   ? peek_all(access, cursor, first)
                   : message_step(&stream, first, NULL);

    long result = message_step(&stream, first, NULL);
    const struct msghdr *header = first->number == SYS_recvmsg ? first->arg[1].pointer : NULL;
    if (!cursor_advance(cursor, result) || (header && header->msg_controllen) ||
        btu_socket_option(access->fd, SO_TYPE) != SOCK_STREAM)
        return result;
    return move_rest(&stream, cursor, flags & ~MSG_WAITALL);
}

long btu_socket_read(struct access *access, struct cursor *cursor)
{
    struct stream stream = {.access = access, .direction = READS};
    struct msghdr header;
    struct call call = rest_call(&stream, cursor, &header, 0);
    return message_step(&stream, &call, NULL);
}

long btu_socket_write(struct access *access, struct cursor *cursor)
{
    struct msghdr header;
    struct call call = rest_call(&(struct stream){.access = access, .direction = WRITES}, cursor,
                                 &header, cursor->done ? MSG_NOSIGNAL : 0);
    return send_all(access, cursor, &call);
}

static long socket_call(long (*move)(struct access *, struct cursor *, struct call *),
                        const struct iovec *vector, size_t count, struct call call)
{
    struct cursor cursor;
    if (unlikely(!cursor_init(&cursor, vector, count)))
        *flags_of(&call) |= MSG_DONTWAIT; /* the kernel names the error */
    struct access access;
    long result = access_begin(&access, (int)call.arg[0].number);
    if (likely(result == 0)) {
        result = move(&access, &cursor, &call);
        access_end(&access);
    }
    return libc_result(result);
}

BTU_API ssize_t bthread_sendto(int fd, const void *buf, size_t count, int flags,
                               const struct sockaddr *address, socklen_t length)
{
    return socket_call(
        send_all, &(struct iovec){(void *)buf, count}, 1,
        CALL(SYS_sendto, {fd}, POINTER(buf), {(long)count}, {flags}, POINTER(address), {length}));
}

BTU_API ssize_t bthread_send(int fd, const void *buf, size_t count, int flags)
{
    return bthread_sendto(fd, buf, count, flags, NULL, 0);
}

BTU_API ssize_t bthread_recvfrom(int fd, void *buf, size_t count, int flags,
                                 struct sockaddr *address, socklen_t *length)
{
    return socket_call(receive, &(struct iovec){buf, count}, 1,
                       CALL(SYS_recvfrom, {fd}, POINTER(buf), {(long)count}, {flags},
                            POINTER(address), POINTER(length)));
}

BTU_API ssize_t bthread_recv(int fd, void *buf, size_t count, int flags)
{
    return bthread_recvfrom(fd, buf, count, flags, NULL, NULL);
}

BTU_API ssize_t bthread_sendmsg(int fd, const struct msghdr *message, int flags)
{
    return socket_call(send_all, message ? message->msg_iov : NULL,
                       message ? message->msg_iovlen : 1,
                       CALL(SYS_sendmsg, {fd}, POINTER(message), {flags}));
}

BTU_API ssize_t bthread_recvmsg(int fd, struct msghdr *message, int flags)
{
    return socket_call(receive, message ? message->msg_iov : NULL,
                       message ? message->msg_iovlen : 1,
                       CALL(SYS_recvmsg, {fd}, POINTER(message), {flags}));
}
