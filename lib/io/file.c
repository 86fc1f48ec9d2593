/* The calls on an open file, other than reading and writing. */
#include "base/sanitizer.h"
#include "io/disk.h"
#include "io/result.h"

#include <bthread/io.h>

enum { MANY_BLOCKS = 2048 }; /* 1 MiB */

static long call_if_slow(struct access *access, const struct call *call)
{
    long result;
    return btu_disk_call_while_fast(access, call, &result) ? result : btu_disk_call(access, call);
}

static long file_call_by(long (*route)(struct access *, const struct call *), struct call call)
{
    struct access access;
    long result = access_begin(&access, (int)call.arg[0].number);
    if (result == 0) {
        result = route(&access, &call);
        access_end(&access);
    }
    return result;
}

static int file_call(struct call call)
{
    return (int)libc_result(file_call_by(btu_disk_call, call));
}

BTU_API int bthread_fsync(int fd)
{
    return file_call(CALL(SYS_fsync, {fd}));
}

BTU_API int bthread_fdatasync(int fd)
{
    return file_call(CALL(SYS_fdatasync, {fd}));
}

BTU_API int bthread_sync_file_range(int fd, off_t offset, off_t count, unsigned flags)
{
    return file_call(CALL(SYS_sync_file_range, {fd}, {offset}, {count}, {flags}));
}

BTU_API int bthread_fallocate(int fd, int mode, off_t offset, off_t length)
{
    return file_call(CALL(SYS_fallocate, {fd}, {mode}, {offset}, {length}));
}

BTU_API int bthread_ftruncate(int fd, off_t length)
{
    return file_call(CALL(SYS_ftruncate, {fd}, {length}));
}

BTU_API int bthread_posix_fadvise(int fd, off_t offset, off_t length, int advice)
{
    return (int)-file_call_by(btu_disk_call,
                              CALL(SYS_fadvise64, {fd}, {offset}, {length}, {advice}));
}

BTU_API int bthread_fstat(int fd, struct stat *buf)
{
    return (int)libc_result(file_call_by(call_if_slow, CALL(SYS_fstat, {fd}, POINTER(buf))));
}

BTU_API ssize_t bthread_getdents64(int fd, void *buf, size_t count)
{
    return file_call(CALL(SYS_getdents64, {fd}, POINTER(buf), {(long)min_u64(count, INT32_MAX)}));
}

static bool lingers(int fd)
{
    struct linger linger = {0, 0};
    socklen_t length = sizeof(linger);
    btu_call(
        &CALL(SYS_getsockopt, {fd}, {SOL_SOCKET}, {SO_LINGER}, POINTER(&linger), POINTER(&length)));
    return linger.l_onoff && linger.l_linger;
}

/* Closing is quick, unless it frees a large deleted file or waits for a socket's peer. */
static long close_now(int fd)
{
    struct call call = CALL(SYS_close, {fd});
    struct stat status = {0};
    long result;
    sanitizer_close(fd);
    if (btu_own_ring() && btu_call(&CALL(SYS_fstat, {fd}, POINTER(&status))) == 0) {
        if (S_ISREG(status.st_mode) && status.st_nlink == 0 && status.st_blocks >= MANY_BLOCKS)
            return btu_disk_call(NULL, &call);
        if (S_ISSOCK(status.st_mode) && lingers(fd) && btu_unbounded_call(&call, &result) == 0)
            return result;
    }
    return btu_inline_call(&call);
}

BTU_API int bthread_close(int fd)
{
    return (int)libc_result(btu_descriptor_close(fd, close_now));
}
