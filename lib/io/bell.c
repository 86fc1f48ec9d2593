#include "io/bell.h"

#include "base/clock.h"
#include "uring/request.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

enum { BELLS = 8 };

static struct bell {
    _Atomic bool taken;
    bool is_open;
    bool has_rung;
    int fd;
} CACHE_ALIGNED bells[BELLS];

struct bell *btu_bell_take(void)
{
    for (struct bell *bell = bells; bell < bells + BELLS; bell++) {
        if (load_relaxed(&bell->taken) || atomic_exchange(&bell->taken, true))
            continue;
        if (!bell->is_open) {
            bell->fd = (int)btu_call(&CALL(SYS_eventfd2, {0}, {EFD_CLOEXEC | EFD_NONBLOCK}));
            bell->is_open = bell->fd >= 0;
        }
        if (bell->is_open)
            return bell;
        store_release(&bell->taken, false);
        break;
    }
    return NULL;
}

void btu_bell_give_back(struct bell *bell)
{
    eventfd_t rings;
    if (bell->has_rung)
        btu_call(&CALL(SYS_read, {bell->fd}, POINTER(&rings), {sizeof(rings)}));
    bell->has_rung = false;
    store_release(&bell->taken, false);
}

void btu_bell_ring(struct bell *bell)
{
    eventfd_t once = 1;
    bell->has_rung = true;
    btu_call(&CALL(SYS_write, {bell->fd}, POINTER(&once), {sizeof(once)}));
}

void btu_bell_poll(const struct bell *bell, int fd, short events, uint64_t deadline_ns)
{
    struct pollfd fds[] = {{.fd = fd, .events = events}, {.fd = bell->fd, .events = POLLIN}};
    struct timespec left;
    if (deadline_ns != NEVER)
        left = timespec_from_ns(deadline_ns - min_u64(deadline_ns, monotonic_ns()));
    btu_call(&CALL(SYS_ppoll, POINTER(fds), {ARRAY_LENGTH(fds)},
                   POINTER(deadline_ns == NEVER ? NULL : &left)));
}

static void forget_bells(void)
{
    for (struct bell *bell = bells; bell < bells + BELLS; bell++) {
        if (bell->is_open)
            btu_call(&CALL(SYS_close, {bell->fd}));
        *bell = (struct bell){0};
    }
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_bells);
}
