/* The calls that take a name. */
#include "io/disk.h"
#include "io/result.h"

#include <bthread/io.h>
#include <linux/openat2.h>
#include <stdarg.h>

static int path_call(struct call call)
{
    return (int)libc_result(btu_disk_call(NULL, &call));
}

/* -EAGAIN if finding the file would mean reading the disk. */
static long open_cached(int dirfd, const char *path, int flags)
{
    struct open_how how = {.flags = (unsigned)flags, .resolve = RESOLVE_CACHED};
    return btu_inline_call(
        &CALL(SYS_openat2, {dirfd}, POINTER(path), POINTER(&how), {sizeof(how)}));
}

/* The file's S_IFMT type if the kernel has its name cached, else -errno. */
static long cached_type(int dirfd, const char *path, bool follow)
{
    long fd = open_cached(dirfd, path, O_PATH | O_CLOEXEC | (follow ? 0 : O_NOFOLLOW));
    if (fd < 0)
        return fd;
    struct stat status = {0};
    btu_call(&CALL(SYS_fstat, {fd}, POINTER(&status)));
    btu_call(&CALL(SYS_close, {fd}));
    return status.st_mode & S_IFMT;
}

static bool creates(int flags)
{
    return flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
}

static long open_file(int dirfd, const char *path, int flags, mode_t mode)
{
    struct call call = CALL(SYS_openat, {dirfd}, POINTER(path), {flags}, {mode});
    if (!btu_own_ring())
        return btu_inline_call(&call);
    bool changes = creates(flags) || flags & O_TRUNC;
    long result;
    if (!changes && flags & (O_NONBLOCK | O_DIRECTORY | O_PATH)) { /* it cannot wait at a FIFO */
        result = open_cached(dirfd, path, flags);
        return result >= 0 || result == -ENOENT ? result : btu_disk_call(NULL, &call);
    }
    long type = flags & O_EXCL ? -EAGAIN : cached_type(dirfd, path, !(flags & O_NOFOLLOW));
    if (type == S_IFIFO && btu_unbounded_call(&call, &result) == 0)
        return result;
    if (!changes && (type == S_IFREG || type == S_IFDIR || type == -ENOENT))
        return btu_inline_call(&call);
    return btu_disk_call(NULL, &call);
}

static int open_with_mode(int dirfd, const char *path, int flags, va_list rest)
{
    long fd = open_file(dirfd, path, flags, creates(flags) ? va_arg(rest, mode_t) : 0);
    if (fd >= 0)
        btu_descriptor_forget_hints((int)fd);
    return (int)libc_result(fd);
}

BTU_API int bthread_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_with_mode(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return fd;
}

BTU_API int bthread_openat(int dirfd, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int fd = open_with_mode(dirfd, path, flags, rest);
    va_end(rest);
    return fd;
}

static int stat_call(int dirfd, const char *path, int flags, struct call call)
{
    if (!btu_own_ring() || flags & AT_STATX_FORCE_SYNC)
        return path_call(call);
    long fd = open_cached(dirfd, path,
                          O_PATH | O_CLOEXEC | (flags & AT_SYMLINK_NOFOLLOW ? O_NOFOLLOW : 0));
    if (fd < 0 && fd != -ENOENT)
        return path_call(call);
    if (fd >= 0)
        btu_call(&CALL(SYS_close, {fd}));
    return (int)libc_result(btu_inline_call(&call));
}

BTU_API int bthread_fstatat(int dirfd, const char *path, struct stat *buf, int flags)
{
    return stat_call(dirfd, path, flags,
                     CALL(SYS_newfstatat, {dirfd}, POINTER(path), POINTER(buf), {flags}));
}

BTU_API int bthread_statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
{
    return stat_call(dirfd, path, flags,
                     CALL(SYS_statx, {dirfd}, POINTER(path), {flags}, {mask}, POINTER(buf)));
}

BTU_API int bthread_statfs(const char *path, struct statfs *buf)
{
    return path_call(CALL(SYS_statfs, POINTER(path), POINTER(buf)));
}

BTU_API int bthread_renameat2(int from_dirfd, const char *from, int to_dirfd, const char *to,
                              unsigned flags)
{
    return path_call(
        CALL(SYS_renameat2, {from_dirfd}, POINTER(from), {to_dirfd}, POINTER(to), {flags}));
}

BTU_API int bthread_rename(const char *from, const char *to)
{
    return bthread_renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

BTU_API int bthread_linkat(int from_dirfd, const char *from, int to_dirfd, const char *to,
                           int flags)
{
    return path_call(
        CALL(SYS_linkat, {from_dirfd}, POINTER(from), {to_dirfd}, POINTER(to), {flags}));
}

BTU_API int bthread_unlinkat(int dirfd, const char *path, int flags)
{
    return path_call(CALL(SYS_unlinkat, {dirfd}, POINTER(path), {flags}));
}

BTU_API int bthread_unlink(const char *path)
{
    return bthread_unlinkat(AT_FDCWD, path, 0);
}

BTU_API int bthread_mkdirat(int dirfd, const char *path, mode_t mode)
{
    return path_call(CALL(SYS_mkdirat, {dirfd}, POINTER(path), {mode}));
}

BTU_API int bthread_mkdir(const char *path, mode_t mode)
{
    return bthread_mkdirat(AT_FDCWD, path, mode);
}
