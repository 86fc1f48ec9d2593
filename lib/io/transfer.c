#include "io/transfer.h"

#include "io/disk.h"
#include "io/message.h"
#include "io/result.h"

#include <bthread/io.h>
#include <unistd.h>

/* Above this, copying alone would keep the worker for as long as the trip to another thread. */
enum { LARGEST_INLINE_COPY = 256 << 10 };

/* A cached transfer is so short that the calls around it count. What is OPAQUE stays apart. */
#define FLATTEN __attribute__((flatten))

struct transfer {
    struct stream stream;
    struct cursor cursor;
    off_t offset; /* of the first byte, or AT_POSITION */
    int flags;
};

static bool reads(const struct transfer *transfer)
{
    return transfer->stream.direction == READS;
}

static struct call describe(enum direction direction, int fd, const struct iovec *vector,
                            size_t count, off_t offset, int flags)
{
    static const long plain[2][2] = {{SYS_pread64, SYS_read}, {SYS_pwrite64, SYS_write}};
    if (count == 1 && !flags && vector && vector->iov_len - 1 < SSIZE_MAX)
        return CALL(plain[direction][offset == AT_POSITION], {fd}, POINTER(vector->iov_base),
                    {(long)vector->iov_len}, {offset});
    return CALL(direction == READS ? SYS_preadv2 : SYS_pwritev2, {fd}, POINTER(vector),
                {(long)count}, {offset}, {0}, {flags});
}

/* The call for what is left. */
static struct call rest_call(const struct transfer *transfer, int more_flags)
{
    const struct cursor *cursor = &transfer->cursor;
    off_t offset = transfer->offset;
    return describe(transfer->stream.direction, transfer->stream.access->fd, cursor->vector,
                    cursor->count, offset == AT_POSITION ? offset : offset + (off_t)cursor->done,
                    transfer->flags | more_flags);
}

static long try_without_waiting(const struct transfer *transfer)
{
    struct call call = rest_call(transfer, RWF_NOWAIT);
    return btu_inline_call(&call);
}

static off_t file_position(int fd)
{
    return btu_call(&CALL(SYS_lseek, {fd}, {0}, {SEEK_CUR}));
}

/* Pipes, terminals and the like */

/* poll does not report the end of a FIFO that has never had a writer, but vmsplice does. It can
 * store no byte in a constant, so it takes none. On a writable descriptor it would write. */
static bool lacks_writer(int fd)
{
    static const char unwritable = 0;
    return (btu_status_flags(fd) & (O_ACCMODE | O_NONBLOCK)) == O_RDONLY &&
           btu_call(&CALL(SYS_vmsplice, {fd}, POINTER((&(struct iovec){(void *)&unwritable, 1})),
                          {1}, {SPLICE_F_NONBLOCK})) == 0;
}

static long try_stream(struct stream *stream, const struct step *step)
{
    long result = btu_call(&step->attempt);
    if (result != -EOPNOTSUPP)
        return result;
    const struct transfer *transfer = container_of(stream, struct transfer, stream);
    const struct cursor *cursor = &transfer->cursor;
    struct call call = rest_call(transfer, 0);
    bool is_pipe = load_relaxed(&stream->access->descriptor->kind) == KIND_PIPE;
    /* poll promises a pipe's writer no more room than this. */
    struct iovec piece;
    if (!reads(transfer) && cursor->total > PIPE_BUF && is_pipe &&
        !(btu_status_flags(stream->access->fd) & O_NONBLOCK)) {
        const struct iovec *next = cursor->vector;
        while (!next->iov_len)
            next++;
        piece = (struct iovec){next->iov_base, min_u64(next->iov_len, PIPE_BUF)};
        call = describe(WRITES, stream->access->fd, &piece, 1, AT_POSITION, transfer->flags);
    }
    result = btu_call_if_ready(stream, &call);
    bool is_first_wait = result == -EAGAIN && !stream->may_wait;
    return is_first_wait && is_pipe && reads(transfer) && lacks_writer(stream->access->fd) ? 0
                                                                                           : result;
}

static long transfer_stream(struct transfer *transfer)
{
    long result;
    do {
        struct step step = {.attempt = rest_call(transfer, RWF_NOWAIT), .try_it = try_stream};
        result = btu_stream_step(&transfer->stream, &step, btu_io_deadline());
    } while (cursor_advance(&transfer->cursor, result) && !reads(transfer));
    return cursor_result(&transfer->cursor, result);
}

static long transfer_socket(struct transfer *transfer)
{
    struct access *access = transfer->stream.access;
    return reads(transfer) ? btu_socket_read(access, &transfer->cursor)
                           : btu_socket_write(access, &transfer->cursor);
}

/* Files */

/* A ring would ignore the offset of a pipe, and the hints may be about an earlier descriptor. */
static bool refuses_offsets(const struct transfer *transfer)
{
    return transfer->offset != AT_POSITION &&
           btu_call(&CALL(SYS_pread64, {transfer->stream.access->fd})) == -ESPIPE;
}

static long transfer_file(struct transfer *transfer, unsigned hints)
{
    struct access *access = transfer->stream.access;
    struct call call = rest_call(transfer, 0);
    bool waits_for_disk = hints & HINT_DIRECT ||
                          (!reads(transfer) &&
                           (hints & HINT_SYNCHRONOUS || transfer->flags & (RWF_DSYNC | RWF_SYNC)));
    long result;
    if (likely(!waits_for_disk && transfer->cursor.total <= LARGEST_INLINE_COPY &&
               btu_disk_call_while_fast(access, &call, &result)))
        return result;
    return refuses_offsets(transfer) ? -ESPIPE : btu_disk_call(access, &call);
}

/* The ring cannot be trusted with the file position. So it reads at that offset, to fill the cache,
 * and an ordinary read follows. */
static long read_cold(struct transfer *transfer)
{
    struct access *access = transfer->stream.access;
    const struct cursor *cursor = &transfer->cursor;
    off_t position = transfer->offset == AT_POSITION ? file_position(access->fd) : -1;
    if (position >= 0) {
        struct call fill =
            describe(READS, access->fd, cursor->vector, cursor->count, position, transfer->flags);
        long result = btu_disk_call(access, &fill);
        if (result >= 0)
            result = try_without_waiting(transfer);
        if (result != -EAGAIN)
            return result;
    }
    struct call call = rest_call(transfer, 0);
    return btu_disk_call(access, &call);
}

/* `result` is that of a try without waiting, which stops short where the cache ends. */
static OPAQUE long read_buffered(struct transfer *transfer, long result)
{
    for (;;) {
        if (result == -EAGAIN)
            result = read_cold(transfer);
        if (!cursor_advance(&transfer->cursor, result))
            return cursor_result(&transfer->cursor, result);
        result = try_without_waiting(transfer);
    }
}

/* `tried` is the result of a try without waiting, or -EOPNOTSUPP. */
static long finish_file(struct transfer *transfer, unsigned hints, long tried)
{
    if (reads(transfer) && tried != -EOPNOTSUPP)
        return read_buffered(transfer, tried);
    cursor_advance(&transfer->cursor, tried);
    long result = transfer_file(transfer, hints);
    size_t earlier = transfer->cursor.done;
    return earlier ? (long)earlier + (result > 0 ? result : 0) : result;
}

/* Choosing */

static bool is_final(const struct transfer *transfer, long tried)
{
    if (tried > 0)
        return (size_t)tried >= transfer->cursor.total;
    return tried != -EAGAIN && tried != -EOPNOTSUPP;
}

/* Buffered writes cannot be tried on most file systems, and an O_DIRECT try waits for the disk. */
static long try_file(struct transfer *transfer, unsigned hints)
{
    if (!reads(transfer) || hints & (HINT_DIRECT | HINT_LACKS_NOWAIT))
        return -EOPNOTSUPP;
    long tried = try_without_waiting(transfer);
    if (unlikely(tried == -EOPNOTSUPP))
        store_relaxed(&transfer->stream.access->descriptor->file_hints,
                      (uint8_t)(hints | HINT_LACKS_NOWAIT));
    return tried;
}

static long transfer_at_offset(struct transfer *transfer)
{
    unsigned hints = access_file_hints(transfer->stream.access);
    long tried = try_file(transfer, hints);
    return likely(is_final(transfer, tried)) ? tried : finish_file(transfer, hints, tried);
}

static long try_at_position(struct transfer *transfer, long kind)
{
    return kind == KIND_FILE ? try_file(transfer, access_file_hints(transfer->stream.access))
                             : try_without_waiting(transfer);
}

/* A try without waiting is safe on anything. Before any more, the kernel must confirm the kind.
 * These two return whether *result is the call's. If not, it is the try's. */

static bool begin_write(struct transfer *transfer, long *kind, long *result)
{
    struct access *access = transfer->stream.access;
    btu_stream_publish();
    *result = try_at_position(transfer, *kind);
    if (is_final(transfer, *result))
        return true;
    /* Of the streams that can make a writer wait, none can seek; and asking that is cheaper. */
    if (*kind != KIND_FILE || file_position(access->fd) < 0)
        *kind = btu_access_classify(access);
    if (*kind != KIND_FILE)
        return false;
    long tried = *result;
    *result = access_lock_position(access, true);
    if (likely(*result == 0)) {
        *result = finish_file(transfer, access_file_hints(access), tried);
        access_unlock_position(access, true);
    } else if (tried > 0) {
        *result = tried;
    }
    return true;
}

/* A partly cached range takes several calls, and nothing else may move the position meanwhile. */
static bool begin_read(struct transfer *transfer, long *kind, long *result)
{
    struct access *access = transfer->stream.access;
    *result = access_lock_position(access, false);
    if (unlikely(*result))
        return true;
    *result = try_at_position(transfer, *kind);
    bool is_done = is_final(transfer, *result);
    if (!is_done) {
        *kind = btu_access_classify(access);
        is_done = *kind == KIND_FILE && *result != -EOPNOTSUPP;
        if (is_done)
            *result = read_buffered(transfer, *result);
    }
    access_unlock_position(access, false);
    btu_stream_observe();
    return is_done;
}

static OPAQUE long transfer_at_position(struct transfer *transfer)
{
    struct access *access = transfer->stream.access;
    long kind = load_relaxed(&access->descriptor->kind);
    if (kind == KIND_UNKNOWN)
        kind = btu_access_classify(access);
    if (kind == KIND_SOCKET && !transfer->flags) {
        long result = transfer_socket(transfer);
        if (likely(result != -ENOTSOCK))
            return result;
        kind = btu_access_classify(access);
    }

    long tried;
    if (reads(transfer) ? begin_read(transfer, &kind, &tried)
                        : begin_write(transfer, &kind, &tried))
        return tried;
    if (kind == KIND_FILE)
        return finish_file(transfer, access_file_hints(access), tried);
    if (tried > 0 && (reads(transfer) || kind < 0))
        return tried;
    if (kind < 0)
        return kind;
    cursor_advance(&transfer->cursor, tried);
    return kind == KIND_SOCKET ? transfer_socket(transfer) : transfer_stream(transfer);
}

long btu_transfer(struct access *access, enum direction direction, const struct iovec *vector,
                  size_t count, off_t offset, int flags)
{
    struct transfer transfer;
    transfer.stream = (struct stream){.access = access, .direction = direction};
    transfer.offset = offset;
    transfer.flags = flags;
    bool may_wait = cursor_init(&transfer.cursor, vector, count) && transfer.cursor.total &&
                    offset >= AT_POSITION && !(flags & RWF_NOWAIT);
    if (unlikely(!may_wait) || (offset != AT_POSITION && !btu_own_ring())) {
        struct call call = rest_call(&transfer, 0);
        return btu_inline_call(&call);
    }
    return offset == AT_POSITION ? transfer_at_position(&transfer) : transfer_at_offset(&transfer);
}

static ssize_t vector_call(enum direction direction, int fd, const struct iovec *vector, int count,
                           off_t offset, int flags)
{
    struct access access;
    long result = access_begin(&access, fd);
    if (likely(result == 0)) {
        result = btu_transfer(&access, direction, vector, (size_t)count, offset, flags);
        access_end(&access);
    }
    return libc_result(result);
}

/* Unlike an empty vector, an empty buffer reaches the driver: it can send an empty datagram. */
static ssize_t buffer_call(enum direction direction, int fd, const void *buf, size_t count,
                           off_t offset)
{
    if (likely(count - 1 < SSIZE_MAX))
        return vector_call(direction, fd, &(struct iovec){(void *)buf, count}, 1, offset, 0);
    struct call call = describe(direction, fd, &(struct iovec){(void *)buf, 1}, 1, offset, 0);
    call.arg[2].number = (long)count;
    return libc_result(btu_inline_call(&call));
}

BTU_API ssize_t bthread_read(int fd, void *buf, size_t count)
{
    return buffer_call(READS, fd, buf, count, AT_POSITION);
}

BTU_API ssize_t bthread_write(int fd, const void *buf, size_t count)
{
    return buffer_call(WRITES, fd, buf, count, AT_POSITION);
}

BTU_API FLATTEN ssize_t bthread_pread(int fd, void *buf, size_t count, off_t offset)
{
    return offset < 0 ? libc_result(-EINVAL) : buffer_call(READS, fd, buf, count, offset);
}

BTU_API FLATTEN ssize_t bthread_pwrite(int fd, const void *buf, size_t count, off_t offset)
{
    return offset < 0 ? libc_result(-EINVAL) : buffer_call(WRITES, fd, buf, count, offset);
}

BTU_API ssize_t bthread_readv(int fd, const struct iovec *iov, int iovcnt)
{
    return vector_call(READS, fd, iov, iovcnt, AT_POSITION, 0);
}

BTU_API ssize_t bthread_writev(int fd, const struct iovec *iov, int iovcnt)
{
    return vector_call(WRITES, fd, iov, iovcnt, AT_POSITION, 0);
}

BTU_API ssize_t bthread_preadv(int fd, const struct iovec *iov, int iovcnt, off_t offset)
{
    return offset < 0 ? libc_result(-EINVAL) : vector_call(READS, fd, iov, iovcnt, offset, 0);
}

BTU_API ssize_t bthread_pwritev(int fd, const struct iovec *iov, int iovcnt, off_t offset)
{
    return offset < 0 ? libc_result(-EINVAL) : vector_call(WRITES, fd, iov, iovcnt, offset, 0);
}

BTU_API ssize_t bthread_preadv2(int fd, const struct iovec *iov, int iovcnt, off_t offset,
                                int flags)
{
    return vector_call(READS, fd, iov, iovcnt, offset, flags);
}

BTU_API ssize_t bthread_pwritev2(int fd, const struct iovec *iov, int iovcnt, off_t offset,
                                 int flags)
{
    return vector_call(WRITES, fd, iov, iovcnt, offset, flags);
}
