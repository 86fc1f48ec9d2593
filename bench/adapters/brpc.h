/*
 * Apache brpc. Configurations:
 *   default   as it comes, with nine workers
 *   matched   as many workers as the others, and parking_lot_no_signal_when_no_waiter
 *   poller    the same and one more worker, since the epoll bthread keeps one to itself
 * A pthread starts its tasks with BTHREAD_NOSIGNAL and then flushes. brpc has no file calls, so its
 * users make the system calls.
 */
#ifndef BENCH_ADAPTERS_BRPC_H
#define BENCH_ADAPTERS_BRPC_H

#include "workloads/runtime_bthread_api.h"
#include "workloads/runtime_bthread_sync.h"

#include <gflags/gflags.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define RT_HAS_IO 1

namespace bthread
{
DECLARE_int32(bthread_concurrency);
DECLARE_bool(parking_lot_no_signal_when_no_waiter);
} // namespace bthread

static inline void rt_main(int workers, const char *config, rt_fn fn, void *arg)
{
    if (strcmp(config, "default") != 0) {
        /* The flag itself, because bthread_setconcurrency accepts no fewer than four. */
        bthread::FLAGS_bthread_concurrency = workers + (strcmp(config, "poller") == 0);
        bthread::FLAGS_parking_lot_no_signal_when_no_waiter = true;
    }
    rt_task_t root;
    rt_spawn(&root, fn, arg, RT_HERE);
    rt_join(&root);
}

static inline void rt_spawn_outside(rt_task_t *task, rt_fn fn, void *arg)
{
    static const bthread_attr_t quiet = BTHREAD_ATTR_NORMAL | BTHREAD_NOSIGNAL;
    must(bthread_start_background(task, &quiet, fn, arg), "bthread_start_background");
}

#define rt_flush bthread_flush
#define rt_pread pread
#define rt_pwrite pwrite

static inline ssize_t rt_recv(int fd, void *buffer, size_t size, int flags)
{
    ssize_t got;
    while ((got = recv(fd, buffer, size, flags | MSG_DONTWAIT)) < 0 && errno == EAGAIN)
        bthread_fd_wait(fd, EPOLLIN);
    return got;
}

static inline ssize_t rt_send(int fd, const void *buffer, size_t size, int flags)
{
    ssize_t sent;
    while ((sent = send(fd, buffer, size, flags | MSG_DONTWAIT)) < 0 && errno == EAGAIN)
        bthread_fd_wait(fd, EPOLLOUT);
    return sent;
}

#endif
