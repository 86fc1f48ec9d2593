#include "io/parity.h"

#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statfs.h>

static _Alignas(BLOCK) char buffer[MIB];

static off_t position(int fd)
{
    return lseek(fd, 0, SEEK_CUR);
}

static off_t size_of(int fd)
{
    struct stat status;
    CHECK_OK(fstat(fd, &status));
    return status.st_size;
}

static void read_to_the_end(int fd, bool cold)
{
    for (size_t done = 0, last = 1; last > 0; done += last) {
        if (cold)
            evict(fd, 0, 0);
        last = (size_t)IO(read, fd, buffer, 30000);
        SEE(has_pattern(buffer, last, done));
        SEE(position(fd));
    }
    IO(pread, fd, buffer, 100, size_of(fd) - 10);
    IO(pread, fd, buffer, 100, size_of(fd) + 10);
    IO(read, fd, buffer, 0);
    CHECK_OK(close(fd));
}

static void cached_file(void)
{
    read_to_the_end(pattern_file(70000, 0), false);
}

static void cold_file(void)
{
    read_to_the_end(pattern_file(70000, 0), true);
}

static void cold_nonblocking_file(void)
{
    read_to_the_end(pattern_file(40000, O_NONBLOCK), true);
}

static void tmpfs_file(void)
{
    int fd = memfd_create("parity", 0);
    fill_pattern(buffer, MIB, 0);
    IO(write, fd, buffer, 1000);
    IO(pwrite, fd, buffer, MIB, 0);
    IO(pread, fd, buffer, MIB, 5);
    IO(ftruncate, fd, 70000);
    IO(fsync, fd);
    CHECK_EQ(lseek(fd, 0, SEEK_SET), 0);
    read_to_the_end(fd, false);
}

static void partly_cached_file(void)
{
    int fd = pattern_file(256 * KIB, 0);
    struct iovec parts[] = {{buffer, 5}, {NULL, 0}, {buffer + 5, 99995}, {buffer + 100000, 200000}};
    for (int at_position = 0; at_position <= 1; at_position++) {
        evict(fd, 0, 0);
        CHECK_OK(posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM));
        CHECK_EQ(pread(fd, buffer, 2 * BLOCK, 0), 2 * BLOCK);
        memset(buffer, 0, 300000);
        IO(preadv2, fd, parts, 4, at_position ? -1 : 0, 0);
        SEE(has_pattern(buffer, 256 * KIB, 0));
        SEE(position(fd));
    }
    CHECK_OK(close(fd));
}

/* A number that the library has no hints about, so that the flags choose the route. */
static int fresh_file(size_t size, int flags)
{
    CHECK_OK(bthread_close(open("/dev/null", O_RDONLY)));
    return pattern_file(size, flags);
}

static void write_in_every_way(int flags)
{
    int fd = fresh_file(BLOCK, flags);
    struct iovec parts[] = {{buffer, BLOCK}, {buffer + BLOCK, 2 * BLOCK}};
    fill_pattern(buffer, MIB, 0);
    IO(write, fd, buffer, BLOCK);
    SEE(position(fd));
    IO(pwrite, fd, buffer, BLOCK, 0);
    IO(writev, fd, parts, 2);
    SEE(position(fd));
    IO(pwritev, fd, parts, 2, 8 * BLOCK);
    IO(pwritev2, fd, parts, 2, 0, RWF_APPEND | RWF_DSYNC);
    IO(pwritev2, fd, parts, 1, -1, RWF_APPEND);
    SEE(position(fd));
    IO(write, fd, buffer, 260 * KIB);
    SEE(position(fd));
    SEE(size_of(fd));
    for (off_t at = 0; at < 64 * KIB; at += BLOCK) {
        IO(pread, fd, buffer, BLOCK, at);
        SEE(buffer[1] << 8 | (unsigned char)buffer[BLOCK - 1]);
    }
    CHECK_OK(close(fd));
}

static void buffered_writes(void)
{
    write_in_every_way(0);
}

static void appending_writes(void)
{
    write_in_every_way(O_APPEND);
}

static void synchronous_writes(void)
{
    write_in_every_way(O_DSYNC);
}

static void direct_writes(void)
{
    write_in_every_way(O_DIRECT);
}

static void direct_reads(void)
{
    int fd = fresh_file(2 * BLOCK + 100, O_DIRECT);
    IO(read, fd, buffer, BLOCK);
    SEE(position(fd));
    IO(pread, fd, buffer, 4 * BLOCK, BLOCK);
    SEE(has_pattern(buffer, BLOCK + 100, BLOCK));
    IO(preadv2, fd, &(struct iovec){buffer, BLOCK}, 1, 0, RWF_HIPRI);
    IO(pread, fd, buffer, 100, 0);
    IO(pread, fd, buffer, BLOCK, 1);
    IO(pread, fd, buffer + 1, BLOCK, 0);
    IO(pwrite, fd, buffer, 100, 0);
    IO(read, fd, buffer, 4 * BLOCK);
    SEE(position(fd));
    IO(read, fd, buffer, BLOCK);

    struct pair pair = pipe_pair();
    CHECK_EQ(write(pair.far, "data", 4), 4);
    CHECK_EQ(dup2(pair.near, fd), fd);
    IO(pread, fd, buffer, BLOCK, 0);
    IO(read, fd, buffer, BLOCK);
    close_pair(pair);
    CHECK_OK(close(fd));
}

static void bad_arguments(void)
{
    /* Volatile, as the compiler would refuse some of them. */
    static char *volatile nowhere;
    static volatile int too_many = IOV_MAX + 1, negative = -1;
    static struct iovec many[IOV_MAX + 1];
    int fd = fresh_file(BLOCK, O_DSYNC), directory = open(".", O_RDONLY);
    int read_only = open("/dev/zero", O_RDONLY), closed = dup(fd);
    CHECK_OK(close(closed));
    const int unusable[] = {-1, closed, INT_MAX, directory};
    for (size_t i = 0; i < sizeof(unusable) / sizeof(unusable[0]); i++) {
        IO(read, unusable[i], buffer, 1);
        IO(read, unusable[i], buffer, 0);
        IO(pread, unusable[i], buffer, 1, 0);
        IO(write, unusable[i], buffer, 1);
        IO(fdatasync, unusable[i]);
        IO(ftruncate, unusable[i], 0);
        IO(fallocate, unusable[i], 0, 0, 1);
        IO(posix_fadvise, unusable[i], 0, 0, POSIX_FADV_NORMAL);
        IO(recv, unusable[i], buffer, 1, 0);
        IO(accept, unusable[i], NULL, NULL);
    }
    IO(close, closed);
    IO(close, -1);
    IO(write, read_only, buffer, 1);
    IO(pread, fd, buffer, 1, -1);
    IO(pwrite, fd, buffer, 1, -5);
    IO(pread, fd, nowhere, 1, 0);
    IO(pwrite, fd, nowhere, 1, 0);
    IO(readv, fd, many, too_many);
    IO(readv, fd, many, negative);
    IO(readv, fd, many, 0);
    IO(preadv2, fd, &(struct iovec){buffer, 1}, 1, -2, 0);
    IO(preadv2, fd, &(struct iovec){buffer, 1}, 1, 0, 1 << 30);
    IO(ftruncate, fd, -1);
    IO(fallocate, fd, 0, 0, 0);
    IO(posix_fadvise, fd, 0, 0, 99);
    IO(sync_file_range, fd, -1, 0, 0);
    CHECK_OK(close(fd) | close(directory) | close(read_only));
}

static void devices(void)
{
    int full = open("/dev/full", O_RDWR), null = open("/dev/null", O_RDWR);
    int status = open("/proc/version", O_RDONLY);
    IO(write, full, buffer, 1);
    IO(pwrite, full, buffer, MIB, 0);
    IO(read, full, buffer, MIB);
    IO(write, null, buffer, MIB);
    IO(read, null, buffer, 1);
    IO(fsync, null);
    IO(read, status, buffer, BLOCK);
    IO(read, status, buffer, BLOCK);
    CHECK_OK(close(full) | close(null) | close(status));
}

static void file_size_limit(void)
{
    struct rlimit before;
    int fd = pattern_file(0, 0);
    CHECK_OK(getrlimit(RLIMIT_FSIZE, &before));
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){300 * KIB, before.rlim_max}));
    IO(pwrite, fd, buffer, MIB, 0);
    SEE(signals_taken(SIGXFSZ));
    IO(write, fd, buffer, MIB);
    SEE(position(fd));
    IO(write, fd, buffer, MIB);
    IO(pwrite, fd, buffer, MIB, MIB);
    IO(ftruncate, fd, MIB);
    SEE(signals_taken(SIGXFSZ) > 0);
    CHECK_OK(setrlimit(RLIMIT_FSIZE, &before));
    CHECK_OK(close(fd));
}

static void space_and_syncs(void)
{
    int fd = pattern_file(BLOCK, 0);
    struct stat status = {0};
    IO(fallocate, fd, 0, 0, 2 * MIB);
    IO(fstat, fd, &status);
    SEE(status.st_size);
    IO(fallocate, fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, BLOCK);
    IO(pread, fd, buffer, 2, 0);
    SEE(buffer[1]);
    IO(ftruncate, fd, 3 * MIB);
    SEE(size_of(fd));
    IO(sync_file_range, fd, 0, 0, SYNC_FILE_RANGE_WRITE);
    IO(sync_file_range, fd, 0, 1L << 33, SYNC_FILE_RANGE_WAIT_AFTER);
    IO(posix_fadvise, fd, 0, 1L << 33, POSIX_FADV_DONTNEED);
    IO(posix_fadvise, fd, 0, BLOCK, POSIX_FADV_WILLNEED);
    IO(fsync, fd);
    IO(close, fd);
    SEE(fcntl(fd, F_GETFD));
}

static void names(void)
{
    struct stat status = {0};
    struct statx extended = {0};
    struct statfs system = {0};
    IO(mkdir, "top", 0750);
    IO(mkdir, "top", 0750);
    int top = IO_FD(open, "top", O_RDONLY | O_DIRECTORY);
    IO(mkdirat, top, "below", 0700);
    int fd = IO_FD(openat, top, "a", O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
    SEE(fcntl(fd, F_GETFD));
    SEE(fcntl(fd, F_GETFL));
    IO(write, fd, "abc", 3);
    IO(close, fd);
    IO_FD(openat, top, "a", O_WRONLY | O_CREAT | O_EXCL, 0640);
    IO_FD(open, "top/missing", O_RDONLY);
    IO_FD(open, "top/a/b", O_RDONLY);
    IO_FD(open, "top/a", O_RDONLY | O_DIRECTORY);
    IO_FD(open, "top", O_WRONLY);
    IO_FD(open, "", O_RDONLY);
    CHECK_OK(symlinkat("a", top, "link"));
    IO_FD(open, "top/link", O_RDONLY | O_NOFOLLOW);
    IO(fstatat, top, "link", &status, AT_SYMLINK_NOFOLLOW);
    SEE(status.st_mode);
    IO(fstatat, top, "link", &status, 0);
    SEE(status.st_mode);
    IO(fstatat, top, "", &status, AT_EMPTY_PATH);
    SEE(status.st_mode);
    IO(fstatat, top, "missing too", &status, 0);
    IO(statx, top, "a", AT_STATX_FORCE_SYNC, STATX_SIZE, &extended);
    SEE(extended.stx_size);
    IO(statfs, "top", &system);
    SEE(system.f_type);
    IO(linkat, top, "a", top, "b", 0);
    IO(renameat2, top, "a", top, "link", RENAME_NOREPLACE);
    IO(rename, "top/a", "top/c");
    IO(rename, "top/a", "top/c");
    fd = IO_FD(open, "top/c", O_RDWR | O_TRUNC);
    SEE(size_of(fd));
    IO(close, fd);
    IO(getdents64, top, buffer, 1);
    IO(getdents64, top, buffer, BLOCK);
    IO(getdents64, top, buffer, BLOCK);
    IO(unlink, "top/below");
    IO(unlinkat, AT_FDCWD, "top", AT_REMOVEDIR);
    IO(unlinkat, top, "below", AT_REMOVEDIR);
    IO(unlinkat, top, "b", 0);
    IO(unlink, "top/c");
    IO(unlink, "top/link");
    IO(close, top);
    CHECK_OK(IO(unlinkat, AT_FDCWD, "top", AT_REMOVEDIR));
}

const struct parity_case file_cases[] = {
    CASE(cached_file),      CASE(cold_file),          CASE(cold_nonblocking_file),
    CASE(tmpfs_file),       CASE(partly_cached_file), CASE(buffered_writes),
    CASE(appending_writes), CASE(synchronous_writes), CASE(direct_writes),
    CASE(direct_reads),     CASE(bad_arguments),      CASE(devices),
    CASE(file_size_limit),  CASE(space_and_syncs),    CASE(names),
    {NULL, NULL},
};
