/* File and socket calls that park the bthread, not its worker.
 *
 * Each has the arguments, result and errno of the libc call of the same name. bthread_interrupt
 * ends a socket, pipe or poll wait with EINTR; during disk I/O it stays pending. bthread_close,
 * bthread_connect and bthread_fd_wait come from <bthread/unstable.h>.
 */
#ifndef BTHREAD_URING_IO_H
#define BTHREAD_URING_IO_H

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include <bthread/errno.h>
#include <bthread/types.h>
#include <bthread/unstable.h>

struct statfs;
struct statx;

/* Values of bthread_io_t.op. */
enum {
    BTHREAD_IO_READ = 1,
    BTHREAD_IO_WRITE,
    BTHREAD_IO_READV, /* buf: the iovecs; len: how many */
    BTHREAD_IO_WRITEV,
    BTHREAD_IO_FSYNC,
    BTHREAD_IO_FDATASYNC,
    BTHREAD_IO_FALLOCATE,
};

/* The next op starts only if this one fully succeeds; else its result is -ECANCELED. */
#define BTHREAD_IO_LINK 1U

BTHREAD_BEGIN_NAMESPACE

typedef struct bthread_io_t {
    int op;
    int fd;
    void *buf;
    size_t len;
    off_t offset;   /* -1: the file position */
    unsigned flags; /* BTHREAD_IO_LINK */
    int rw_flags;   /* RWF_* */
    ssize_t result; /* bytes, or -errno */
    uint64_t private_[24];
} bthread_io_t;

BTHREAD_END_NAMESPACE

BTHREAD_BEGIN_DECLS

/* Files */

int bthread_open(const char *path, int flags, ...) BTHREAD_LINK(bthread_open);
int bthread_openat(int dirfd, const char *path, int flags, ...) BTHREAD_LINK(bthread_openat);
ssize_t bthread_read(int fd, void *buf, size_t count) BTHREAD_LINK(bthread_read);
ssize_t bthread_write(int fd, const void *buf, size_t count) BTHREAD_LINK(bthread_write);
ssize_t bthread_readv(int fd, const struct iovec *iov, int iovcnt) BTHREAD_LINK(bthread_readv);
ssize_t bthread_writev(int fd, const struct iovec *iov, int iovcnt) BTHREAD_LINK(bthread_writev);
ssize_t bthread_pread(int fd, void *buf, size_t count, off_t offset) BTHREAD_LINK(bthread_pread);
ssize_t bthread_pwrite(int fd, const void *buf, size_t count, off_t offset)
    BTHREAD_LINK(bthread_pwrite);
ssize_t bthread_preadv(int fd, const struct iovec *iov, int iovcnt, off_t offset)
    BTHREAD_LINK(bthread_preadv);
ssize_t bthread_pwritev(int fd, const struct iovec *iov, int iovcnt, off_t offset)
    BTHREAD_LINK(bthread_pwritev);
ssize_t bthread_preadv2(int fd, const struct iovec *iov, int iovcnt, off_t offset, int flags)
    BTHREAD_LINK(bthread_preadv2);
ssize_t bthread_pwritev2(int fd, const struct iovec *iov, int iovcnt, off_t offset, int flags)
    BTHREAD_LINK(bthread_pwritev2);
int bthread_fsync(int fd) BTHREAD_LINK(bthread_fsync);
int bthread_fdatasync(int fd) BTHREAD_LINK(bthread_fdatasync);
int bthread_sync_file_range(int fd, off_t offset, off_t count, unsigned flags)
    BTHREAD_LINK(bthread_sync_file_range);
int bthread_fallocate(int fd, int mode, off_t offset, off_t length) BTHREAD_LINK(bthread_fallocate);
int bthread_ftruncate(int fd, off_t length) BTHREAD_LINK(bthread_ftruncate);
/* Returns 0 or an errno value, as posix_fadvise does. */
int bthread_posix_fadvise(int fd, off_t offset, off_t length, int advice)
    BTHREAD_LINK(bthread_posix_fadvise);

/* Names and metadata */

int bthread_fstat(int fd, struct stat *buf) BTHREAD_LINK(bthread_fstat);
int bthread_fstatat(int dirfd, const char *path, struct stat *buf, int flags)
    BTHREAD_LINK(bthread_fstatat);
int bthread_statx(int dirfd, const char *path, int flags, unsigned mask, struct statx *buf)
    BTHREAD_LINK(bthread_statx);
int bthread_statfs(const char *path, struct statfs *buf) BTHREAD_LINK(bthread_statfs);
ssize_t bthread_getdents64(int fd, void *buf, size_t count) BTHREAD_LINK(bthread_getdents64);
int bthread_rename(const char *from, const char *to) BTHREAD_LINK(bthread_rename);
int bthread_renameat2(int from_dirfd, const char *from, int to_dirfd, const char *to,
                      unsigned flags) BTHREAD_LINK(bthread_renameat2);
int bthread_linkat(int from_dirfd, const char *from, int to_dirfd, const char *to, int flags)
    BTHREAD_LINK(bthread_linkat);
int bthread_unlink(const char *path) BTHREAD_LINK(bthread_unlink);
int bthread_unlinkat(int dirfd, const char *path, int flags) BTHREAD_LINK(bthread_unlinkat);
int bthread_mkdir(const char *path, mode_t mode) BTHREAD_LINK(bthread_mkdir);
int bthread_mkdirat(int dirfd, const char *path, mode_t mode) BTHREAD_LINK(bthread_mkdirat);

/* Sockets */

int bthread_accept(int fd, struct sockaddr *address, socklen_t *length)
    BTHREAD_LINK(bthread_accept);
int bthread_accept4(int fd, struct sockaddr *address, socklen_t *length, int flags)
    BTHREAD_LINK(bthread_accept4);
ssize_t bthread_send(int fd, const void *buf, size_t count, int flags) BTHREAD_LINK(bthread_send);
ssize_t bthread_recv(int fd, void *buf, size_t count, int flags) BTHREAD_LINK(bthread_recv);
ssize_t bthread_sendto(int fd, const void *buf, size_t count, int flags,
                       const struct sockaddr *address, socklen_t length)
    BTHREAD_LINK(bthread_sendto);
ssize_t bthread_recvfrom(int fd, void *buf, size_t count, int flags, struct sockaddr *address,
                         socklen_t *length) BTHREAD_LINK(bthread_recvfrom);
ssize_t bthread_sendmsg(int fd, const struct msghdr *message, int flags)
    BTHREAD_LINK(bthread_sendmsg);
ssize_t bthread_recvmsg(int fd, struct msghdr *message, int flags) BTHREAD_LINK(bthread_recvmsg);
int bthread_shutdown(int fd, int how) BTHREAD_LINK(bthread_shutdown);
int bthread_poll(struct pollfd *fds, nfds_t n, int timeout_ms) BTHREAD_LINK(bthread_poll);

/* The calling thread's settings. They last until changed and are not inherited. */

/* Later socket, pipe and poll waits end with ETIMEDOUT at abstime; NULL clears it. Ready data wins
 * over the deadline, and a partial transfer returns its count. */
int bthread_io_deadline(clockid_t clock, const struct timespec *abstime)
    BTHREAD_LINK(bthread_io_deadline);
/* -1 and ENOENT if there is none. */
int bthread_io_getdeadline(clockid_t *clock, struct timespec *abstime)
    BTHREAD_LINK(bthread_io_getdeadline);
/* For later disk I/O, as ioprio_set(2). */
int bthread_io_priority(int ioprio) BTHREAD_LINK(bthread_io_priority);

/* Batches. Ops that are not linked are unordered. */

/* Starts n ops. They and their buffers must stay put until they have been waited for. */
int bthread_io_submit(bthread_io_t *ops, size_t n) BTHREAD_LINK(bthread_io_submit);
/* Parks until all have ended. 0 if all fully succeeded, else -1 with the first failure's errno
 * (EIO for a short transfer). Any thread may wait, any number of times. */
int bthread_io_wait(bthread_io_t *ops, size_t n) BTHREAD_LINK(bthread_io_wait);
/* Submits, then waits. */
int bthread_io_batch(bthread_io_t *ops, size_t n) BTHREAD_LINK(bthread_io_batch);
/* The index of an op that has ended, or -1 and errno. */
ssize_t bthread_io_wait_any(bthread_io_t *ops, size_t n, clockid_t clock,
                            const struct timespec *abstime) BTHREAD_LINK(bthread_io_wait_any);
/* Best effort; wait for them afterwards. */
int bthread_io_cancel(bthread_io_t *ops, size_t n) BTHREAD_LINK(bthread_io_cancel);

/* Page-aligned and node-local; registered with the rings where limits allow. */
void *bthread_io_buffer_alloc(size_t size, int node) BTHREAD_LINK(bthread_io_buffer_alloc);
void bthread_io_buffer_free(void *buffer, size_t size) BTHREAD_LINK(bthread_io_buffer_free);

/* "io_uring" or "threads". */
const char *bthread_io_backend(void) BTHREAD_LINK(bthread_io_backend);

BTHREAD_END_DECLS

#endif
