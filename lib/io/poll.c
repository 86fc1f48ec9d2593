/* poll and brpc's fd_wait. A watch only says when to look: the answer is always poll(2)'s. */
#include "io/result.h"
#include "io/stream.h"

#include <bthread/io.h>
#include <stdlib.h>
#include <sys/epoll.h>

enum {
    FEW_DESCRIPTORS = 2,
    POLLABLE = EPOLLIN | EPOLLOUT | EPOLLPRI | EPOLLRDNORM | EPOLLRDBAND | EPOLLWRNORM |
               EPOLLWRBAND | EPOLLMSG | EPOLLERR | EPOLLHUP | EPOLLRDHUP,
};

struct poll_set {
    struct pollfd *fds;
    nfds_t count;
    struct io_waiter waiter;
    struct access *accesses; /* one for each of `fds`; unused where that is negative */
    struct watch *watches;
    size_t watch_count;
};

static long poll_now(struct pollfd *fds, nfds_t count)
{
    long ready = btu_poll_now(fds, count);
    btu_stream_observe();
    return ready;
}

static long enter_all(struct poll_set *set)
{
    for (nfds_t i = 0; i < set->count; i++) {
        struct access *access = &set->accesses[i];
        if (set->fds[i].fd < 0)
            continue;
        long result = access_begin(access, set->fds[i].fd);
        access->waiter = &set->waiter;
        if (result == 0)
            result = btu_access_enter(access);
        if (result != 0)
            return result;
        bool is_listener = btu_io_waiter_ring(&set->waiter) && btu_is_listener(access->fd);
        set->watches[set->watch_count++].request.call =
            CALL(CALL_READINESS, {access->fd}, {set->fds[i].events & POLLABLE}, {is_listener});
    }
    return 0;
}

/* Those that bthread_close is waiting for are still open, but their calls must end. */
static long report_closed(const struct poll_set *set)
{
    long ready = poll_now(set->fds, set->count);
    for (nfds_t i = 0; ready >= 0 && i < set->count; i++) {
        if (set->accesses[i].descriptor && btu_access_is_closed(&set->accesses[i])) {
            ready += !set->fds[i].revents;
            set->fds[i].revents = POLLNVAL;
        }
    }
    return ready;
}

static long await_set(struct poll_set *set, struct deadline deadline)
{
    long ending = enter_all(set), ready = 0;
    while (ending == 0 && ready == 0) {
        ending = btu_await(&set->waiter, set->watches, set->watch_count, deadline);
        if (ending == 0 || ending == -ETIMEDOUT)
            ready = poll_now(set->fds, set->count);
        if (ending == 0 && deadline_has_passed(deadline))
            ending = -ETIMEDOUT;
    }
    if (ending == -EBADF)
        ready = report_closed(set);
    for (nfds_t i = 0; i < set->count; i++)
        access_end(&set->accesses[i]);
    return ready ? ready : ending;
}

/* For descriptors of which none was ready. Returns how many are now, or what ended the wait. */
static long await_ready(struct pollfd *fds, nfds_t count, bool uninterruptible,
                        struct deadline deadline)
{
    struct access few_accesses[FEW_DESCRIPTORS] = {0};
    struct watch few_watches[FEW_DESCRIPTORS] = {0};
    bool few = count <= FEW_DESCRIPTORS;
    struct poll_set set = {
        .fds = fds,
        .count = count,
        .waiter.uninterruptible = uninterruptible,
        .accesses = few ? few_accesses : calloc(count, sizeof(struct access)),
        .watches = few ? few_watches : calloc(count, sizeof(struct watch)),
    };
    long result = set.accesses && set.watches ? await_set(&set, deadline) : -ENOMEM;
    if (!few) {
        free(set.accesses);
        free(set.watches);
    }
    return result;
}

BTU_API int bthread_poll(struct pollfd *fds, nfds_t n, int timeout_ms)
{
    long result = poll_now(fds, n);
    if (result != 0 || timeout_ms == 0)
        return (int)libc_result(result);
    struct deadline deadline = btu_io_deadline();
    struct deadline first = btu_earlier_deadline(
        deadline,
        timeout_ms < 0 ? NO_DEADLINE : deadline_after((uint64_t)timeout_ms * MILLISECOND));
    result = await_ready(fds, n, false, first);
    return (int)libc_result(result == -ETIMEDOUT && first.ns != deadline.ns ? 0 : result);
}

static bool is_disk_file(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

/* brpc uses epoll for bthreads and poll for other callers, and their errors differ. */
static long fd_wait(int fd, unsigned events, const struct timespec *abstime)
{
    bool as_epoll = btu_own_ring() != NULL;
    struct pollfd watched = {.fd = fd, .events = (short)(events & POLLABLE)};
    struct deadline deadline;
    if (fd < 0 || (!as_epoll && !watched.events) ||
        deadline_from_timespec(&deadline, CLOCK_REALTIME, abstime) != 0)
        return -EINVAL;
    if (!as_epoll && deadline_has_passed(deadline))
        return -ETIMEDOUT;
    long ready = poll_now(&watched, 1);
    if (watched.revents & POLLNVAL)
        return -EBADF;
    if (ready > 0 && as_epoll && is_disk_file(fd))
        return -EPERM;
    if (ready == 0)
        ready = await_ready(&watched, 1, true, btu_earlier_deadline(deadline, btu_io_deadline()));
    return ready < 0 ? ready : 0;
}

BTU_API int bthread_fd_timedwait(int fd, unsigned events, const struct timespec *abstime)
{
    return (int)libc_result(fd_wait(fd, events, abstime));
}

BTU_API int bthread_fd_wait(int fd, unsigned events)
{
    return bthread_fd_timedwait(fd, events, NULL);
}
