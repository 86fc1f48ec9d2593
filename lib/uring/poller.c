/* Requests are kept in chains, hashed by descriptor. epoll has a one-shot entry for each
 * descriptor, with the union of its requests' masks. Entries are never deleted: closing does that,
 * and one that outlives its requests fires at most once. */
#include "uring/poller.h"

#include "base/thread.h"
#include "numa/topology.h"

#include <bthread/errno.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { CHAINS = 4096, CHAIN_LOCKS = 64, EVENTS_AT_ONCE = 64 };

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic bool started;
static struct {
    pthread_mutex_t mutex; /* zero is PTHREAD_MUTEX_INITIALIZER */
} CACHE_ALIGNED chain_locks[CHAIN_LOCKS];
static struct request *chains[CHAINS];
static int epoll_fd = -1;

static int fd_of(const struct request *request)
{
    return (int)request->call.arg[0].number;
}

static uint32_t events_of(const struct request *request)
{
    return (uint32_t)request->call.arg[1].number | EPOLLERR | EPOLLHUP;
}

static struct request **chain_of(int fd)
{
    return &chains[(unsigned)fd % CHAINS];
}

static pthread_mutex_t *lock_of(int fd)
{
    return &chain_locks[(unsigned)fd % CHAIN_LOCKS].mutex;
}

/* Ends the requests for `fd` that want any of `events`; with those events, unless `error` is set.
 */
static void complete_matching(int fd, uint32_t events, int error)
{
    for (struct request **link = chain_of(fd); *link;) {
        struct request *request = *link;
        uint32_t matched = fd_of(request) == fd ? events & events_of(request) : 0;
        if (matched) {
            *link = request->next;
            request_complete(request, error ? -error : (long)matched);
        } else {
            link = &request->next;
        }
    }
}

static long control(int operation, int fd, struct epoll_event *event)
{
    return btu_call(&CALL(SYS_epoll_ctl, {epoll_fd}, {operation}, {fd}, POINTER(event)));
}

static void watch(int fd)
{
    struct epoll_event event = {.data.fd = fd};
    for (const struct request *request = *chain_of(fd); request; request = request->next)
        if (fd_of(request) == fd)
            event.events |= events_of(request) | EPOLLONESHOT;
    if (!event.events)
        return;
    long result = control(EPOLL_CTL_MOD, fd, &event);
    if (result == -ENOENT)
        result = control(EPOLL_CTL_ADD, fd, &event);
    if (result < 0)
        complete_matching(fd, UINT32_MAX, (int)-result);
}

static void *poller_main(void *unused)
{
    pthread_detach(pthread_self());
    pthread_setname_np(pthread_self(), "bthread-poller");
    btu_topology_unpin();
    for (;;) {
        struct epoll_event events[EVENTS_AT_ONCE];
        int count = epoll_wait(epoll_fd, events, EVENTS_AT_ONCE, -1);
        if (count < 0 && errno != EINTR)
            return unused; /* the program has closed our descriptor; epoll_ctl fails likewise */
        for (int i = 0; i < count; i++) {
            int fd = events[i].data.fd;
            pthread_mutex_lock(lock_of(fd));
            complete_matching(fd, events[i].events, 0);
            watch(fd);
            pthread_mutex_unlock(lock_of(fd));
        }
    }
}

static void close_epoll(void)
{
    close(epoll_fd);
    epoll_fd = -1;
}

static int start_poller(void)
{
    epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    if (epoll_fd < 0)
        return errno;
    btu_topology(); /* not first on that thread, where it could race with the program's exit */
    if (btu_thread_start(&(pthread_t){0}, THREAD_IS_INTERNAL, poller_main, NULL) == 0)
        return 0;
    close_epoll();
    return ENOMEM; /* EAGAIN would read as "not ready" */
}

static SLOW_PATH int start_poller_once(void)
{
    int saved_errno = errno;
    pthread_mutex_lock(&start_lock);
    int error = load_relaxed(&started) ? 0 : start_poller();
    if (!error)
        store_release(&started, true);
    pthread_mutex_unlock(&start_lock);
    errno = saved_errno;
    return error;
}

void btu_poller_submit(struct request *request)
{
    int fd = fd_of(request), error = load_acquire(&started) ? 0 : start_poller_once();
    if (error) {
        request_complete(request, -error);
        return;
    }
    pthread_mutex_lock(lock_of(fd));
    request->next = *chain_of(fd);
    *chain_of(fd) = request;
    watch(fd);
    pthread_mutex_unlock(lock_of(fd));
}

void btu_poller_cancel(struct request *request)
{
    int fd = fd_of(request);
    pthread_mutex_lock(lock_of(fd));
    struct request **link = chain_of(fd);
    while (*link && *link != request)
        link = &(*link)->next;
    if (*link) {
        *link = request->next;
        request_complete(request, -ECANCELED);
    }
    pthread_mutex_unlock(lock_of(fd));
}

void btu_poller_end_waits(int fd)
{
    if (!load_acquire(&started))
        return;
    pthread_mutex_lock(lock_of(fd));
    complete_matching(fd, EPOLLHUP, 0);
    pthread_mutex_unlock(lock_of(fd));
}

static void forget_poller(void)
{
    pthread_mutex_init(&start_lock, NULL);
    store_relaxed(&started, false);
    if (epoll_fd < 0)
        return;
    close_epoll();
    for (int i = 0; i < CHAIN_LOCKS; i++)
        pthread_mutex_init(lock_of(i), NULL);
    for (int i = 0; i < CHAINS; i++)
        chains[i] = NULL;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_poller);
}
