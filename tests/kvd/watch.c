/*
 * kvd-watched is kvd with these wrappers linked between it and the library. It runs in a test's
 * scratch directory, with its store in data/, and keeps beside that:
 *
 *   trace    "synced ID" for each value "<id=ID>" made durable, "ok PORT" for each +OK, in order
 *   synced/  what a power cut would leave at worst: only the names and bytes that were synced
 *   mixed/   the same, but each rename and unlink has overtaken the other changes to names
 *   eager/   after a crash: the names as they were then, with only the bytes that were synced
 *
 * Every call that changes or syncs a file is a step. WATCH_CRASH=N kills the process at the Nth,
 * and WATCH_FAIL=N makes it fail with EIO. With WATCH_COMPACTOR, only that bthread's steps count.
 */
#include <arpa/inet.h>
#include <dirent.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <bthread/bthread.h>
#include <bthread/io.h>

#include "support/support.h"

int __real_bthread_uring_bthread_io_batch(bthread_io_t *ops, size_t n);
int __real_bthread_uring_bthread_fsync(int fd);
int __real_bthread_uring_bthread_ftruncate(int fd, off_t size);
ssize_t __real_bthread_uring_bthread_send(int fd, const void *data, size_t size, int flags);

/* A crash happens under this lock, so the copies are never half made. Nothing parks under it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static long steps, crash_step, fail_step;
static bool compactor_only;
static int trace;

static long number_from(const char *variable)
{
    const char *text = getenv(variable);

    return text ? strtol(text, NULL, 10) : 0;
}

__attribute__((constructor)) static void start_watching(void)
{
    crash_step = number_from("WATCH_CRASH");
    fail_step = number_from("WATCH_FAIL");
    compactor_only = number_from("WATCH_COMPACTOR");
    CHECK_OK(mkdir("inodes", 0700) | mkdir("synced", 0700) | mkdir("eager", 0700) |
             mkdir("mixed", 0700));
    CHECK_GE(trace = open("trace", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600), 0);
}

/* Names the file that holds the synced bytes of this one, at first none. */
static void find_copy(int fd, char path[PATH_MAX])
{
    struct stat status;

    CHECK_OK(fstat(fd, &status));
    snprintf(path, PATH_MAX, "inodes/%ju", (uintmax_t)status.st_ino);
    if (mknod(path, S_IFREG | 0600, 0) == 0)
        CHECK_GE(fcntl(fd, F_DUPFD_CLOEXEC, 0), 0); /* keeps its inode number from being reused */
}

static void keep_bytes(int fd)
{
    char path[PATH_MAX];
    off_t offset = 0;

    find_copy(fd, path);
    int copy = open(path, O_WRONLY | O_CLOEXEC);
    CHECK_GE(copy, 0);
    for (ssize_t size = 1; size > 0;)
        CHECK_GE(size = sendfile(copy, fd, &offset, INT_MAX), 0);
    CHECK_OK(ftruncate(copy, offset));
    close(copy);
}

static void keep_names(const char *destination)
{
    DIR *from = opendir("data");
    DIR *to = opendir(destination);
    char path[PATH_MAX];

    CHECK(from && to);
    for (struct dirent *entry; (entry = readdir(to));)
        if (entry->d_name[0] != '.')
            CHECK_OK(unlinkat(dirfd(to), entry->d_name, 0));
    for (struct dirent *entry; (entry = readdir(from));) {
        if (entry->d_name[0] == '.')
            continue;
        int fd = openat(dirfd(from), entry->d_name, O_RDONLY | O_CLOEXEC);
        find_copy(fd, path);
        CHECK_OK(linkat(AT_FDCWD, path, dirfd(to), entry->d_name, 0));
        close(fd);
    }
    closedir(from);
    closedir(to);
}

static void keep_one_name(int dir, const char *name)
{
    char path[PATH_MAX];
    char copy[PATH_MAX];
    int fd = openat(dir, name, O_RDONLY | O_CLOEXEC);

    snprintf(path, sizeof path, "mixed/%s", name);
    unlink(path);
    if (fd >= 0) {
        find_copy(fd, copy);
        CHECK_OK(link(copy, path));
        close(fd);
    }
}

static bool in_compactor(void)
{
    bthread_attr_t attr;

    return bthread_self() && bthread_getattr(bthread_self(), &attr) == 0 &&
           attr.flags & BTHREAD_LOW_PRIORITY;
}

/* Returns -1 if this step is to fail. A write in it gets half way before a crash. */
static int step(const bthread_io_t *write)
{
    if (compactor_only && !in_compactor())
        return 0;
    pthread_mutex_lock(&lock);
    long number = ++steps;
    if (number == crash_step) {
        if (write)
            CHECK_GE(pwrite(write->fd, write->buf, write->len / 2, write->offset), 0);
        keep_names("eager");
        raise(SIGKILL);
    }
    pthread_mutex_unlock(&lock);
    if (number != fail_step)
        return 0;
    /* The worst failure: the bytes reach the page cache, but not the disk. */
    if (write)
        CHECK_GE(pwrite(write->fd, write->buf, write->len, write->offset), 0);
    errno = EIO;
    return -1;
}

int __wrap_bthread_uring_bthread_io_batch(bthread_io_t *ops, size_t n)
{
    CHECK(n == 2 && ops[0].op == BTHREAD_IO_WRITE && ops[0].flags == BTHREAD_IO_LINK);
    CHECK(ops[1].op == BTHREAD_IO_FDATASYNC && ops[1].fd == ops[0].fd);
    if (step(ops) != 0 || __real_bthread_uring_bthread_io_batch(ops, n) != 0)
        return -1;
    bthread_usleep(50); /* time for a reply that did not wait to get ahead */

    pthread_mutex_lock(&lock);
    keep_bytes(ops->fd);
    const char *end = (char *)ops->buf + ops->len;
    for (const char *at = ops->buf; (at = memmem(at, end - at, "<id=", 4)); at++) {
        const char *stop = memchr(at, '>', end - at);
        if (stop)
            dprintf(trace, "synced %.*s\n", (int)(stop - at - 4), at + 4);
    }
    pthread_mutex_unlock(&lock);
    return 0;
}

int __wrap_bthread_uring_bthread_fsync(int fd)
{
    struct stat status;
    struct stat data;

    if (step(NULL) != 0)
        return -1;
    CHECK_OK(fstat(fd, &status) | stat("data", &data));
    pthread_mutex_lock(&lock);
    if (status.st_ino == data.st_ino) {
        keep_names("synced");
        keep_names("mixed");
    } else if (S_ISREG(status.st_mode)) {
        keep_bytes(fd);
    }
    pthread_mutex_unlock(&lock);
    return __real_bthread_uring_bthread_fsync(fd);
}

int __wrap_bthread_uring_bthread_ftruncate(int fd, off_t size)
{
    return step(NULL) != 0 ? -1 : __real_bthread_uring_bthread_ftruncate(fd, size);
}

int __wrap_bthread_uring_bthread_renameat2(int from_dir, const char *from, int to_dir,
                                           const char *to, unsigned flags)
{
    if (step(NULL) != 0)
        return -1;
    pthread_mutex_lock(&lock);
    int result = renameat2(from_dir, from, to_dir, to, flags);
    keep_one_name(to_dir, to);
    pthread_mutex_unlock(&lock);
    return result;
}

int __wrap_bthread_uring_bthread_unlinkat(int dir, const char *name, int flags)
{
    if (step(NULL) != 0)
        return -1;
    pthread_mutex_lock(&lock);
    int result = unlinkat(dir, name, flags);
    keep_one_name(dir, name);
    pthread_mutex_unlock(&lock);
    return result;
}

ssize_t __wrap_bthread_uring_bthread_send(int fd, const void *data, size_t size, int flags)
{
    struct sockaddr_in peer = {0};
    socklen_t length = sizeof peer;
    const char *end = (const char *)data + size;

    getpeername(fd, (struct sockaddr *)&peer, &length);
    pthread_mutex_lock(&lock);
    for (const char *at = data; (at = memmem(at, end - at, "+OK\r\n", 5)); at++)
        dprintf(trace, "ok %d\n", ntohs(peer.sin_port));
    pthread_mutex_unlock(&lock);
    return __real_bthread_uring_bthread_send(fd, data, size, flags);
}
