#include "uring/sqe.h"

#include "base/futex.h"
#include "uring/backend.h"

#include <limits.h>

/* Larger lengths do not fit an SQE. The kernel moves less than this in one call anyway. */
static unsigned transfer_length(size_t length)
{
    return (unsigned)min_u64(length, INT_MAX);
}

static bool prepare_transfer(struct io_uring_sqe *sqe, int opcode, const union argument *arg)
{
    io_uring_prep_rw(opcode, sqe, (int)arg[0].number, arg[1].input,
                     transfer_length((size_t)arg[2].number), (uint64_t)arg[3].number);
    sqe->rw_flags = (__kernel_rwf_t)arg[5].number & ~RWF_HIPRI; /* a hint, which rings refuse */
    return arg[3].number >= 0; /* a ring neither locks the file position nor always advances it */
}

static bool fits_sqe(long length)
{
    return length >= 0 && length <= UINT32_MAX;
}

/* Returns false if the ring cannot make the call. */
static bool translate(struct io_uring_sqe *sqe, const struct call *call)
{
    const union argument *arg = call->arg;
    int fd = (int)arg[0].number;
    switch (call->number) {
    case SYS_pread64:
        return prepare_transfer(sqe, IORING_OP_READ, arg);
    case SYS_pwrite64:
        return prepare_transfer(sqe, IORING_OP_WRITE, arg);
    case SYS_preadv2:
        return prepare_transfer(sqe, IORING_OP_READV, arg);
    case SYS_pwritev2:
        return prepare_transfer(sqe, IORING_OP_WRITEV, arg);
    case SYS_recvfrom:
        io_uring_prep_recv(sqe, fd, arg[1].pointer, transfer_length((size_t)arg[2].number),
                           (int)arg[3].number);
        return !arg[4].pointer;
    case SYS_sendto:
        io_uring_prep_send(sqe, fd, arg[1].input, transfer_length((size_t)arg[2].number),
                           (int)arg[3].number);
        return !arg[4].input;
    case SYS_accept4:
        io_uring_prep_accept(sqe, fd, arg[1].pointer, arg[2].pointer, (int)arg[3].number);
        return true;
    case CALL_READINESS:
        io_uring_prep_poll_add(sqe, fd, (unsigned)arg[1].number);
        return true;
    case SYS_fsync:
        io_uring_prep_fsync(sqe, fd, 0);
        return true;
    case SYS_fdatasync:
        io_uring_prep_fsync(sqe, fd, IORING_FSYNC_DATASYNC);
        return true;
    case SYS_sync_file_range:
        io_uring_prep_sync_file_range(sqe, fd, (unsigned)arg[2].number, (uint64_t)arg[1].number,
                                      (int)arg[3].number);
        return fits_sqe(arg[2].number);
    case SYS_fallocate:
        io_uring_prep_fallocate(sqe, fd, (int)arg[1].number, arg[2].number, arg[3].number);
        return true;
    case SYS_ftruncate:
        io_uring_prep_rw(RING_OP_FTRUNCATE, sqe, fd, NULL, 0, (uint64_t)arg[1].number);
        return arg[1].number >= 0 && btu_ring_has_opcode(RING_OP_FTRUNCATE);
    case SYS_fadvise64:
        io_uring_prep_fadvise(sqe, fd, (uint64_t)arg[1].number, (uint32_t)arg[2].number,
                              (int)arg[3].number);
        return fits_sqe(arg[2].number);
    case SYS_openat:
        io_uring_prep_openat(sqe, fd, arg[1].input, (int)arg[2].number, (mode_t)arg[3].number);
        sqe->flags |= IOSQE_ASYNC; /* a first try with O_NONBLOCK would not wait at a FIFO */
        return true;
    case SYS_statx:
        io_uring_prep_statx(sqe, fd, arg[1].input, (int)arg[2].number, (unsigned)arg[3].number,
                            arg[4].pointer);
        return true;
    case SYS_renameat2:
        io_uring_prep_renameat(sqe, fd, arg[1].input, (int)arg[2].number, arg[3].input,
                               (int)arg[4].number);
        return true;
    case SYS_linkat:
        io_uring_prep_linkat(sqe, fd, arg[1].input, (int)arg[2].number, arg[3].input,
                             (int)arg[4].number);
        return !(arg[4].number & AT_EMPTY_PATH); /* older rings refuse an empty name */
    case SYS_unlinkat:
        io_uring_prep_unlinkat(sqe, fd, arg[1].input, (int)arg[2].number);
        return true;
    case SYS_mkdirat:
        io_uring_prep_mkdirat(sqe, fd, arg[1].input, (mode_t)arg[2].number);
        return true;
    default:
        return false;
    }
}

bool btu_sqe_exists(const struct call *call)
{
    struct io_uring_sqe unused = {0};
    return translate(&unused, call);
}

void btu_sqe_prepare(struct io_uring_sqe *sqe, const struct request *request)
{
    *sqe = (struct io_uring_sqe){.user_data = (uintptr_t)request};
    translate(sqe, &request->call);
    if (call_is_transfer(&request->call))
        sqe->ioprio = request->io_priority;
}

void btu_sqe_tether(struct io_uring_sqe *head, struct io_uring_sqe *sqe, struct futex_waitv *word)
{
    static _Atomic uint32_t never_one;
    btu_futex_describe(word, &(struct futex_watch){&never_one, 1}, 1);
    head->flags |= IOSQE_IO_LINK;
    *sqe = (struct io_uring_sqe){0};
    io_uring_prep_rw(RING_OP_FUTEX_WAITV, sqe, 0, word, 1, 0);
}
