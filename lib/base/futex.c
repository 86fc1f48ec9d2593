#include "base/futex.h"

#include "base/valgrind.h"

#include <limits.h>
#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

enum support { SUPPORT_UNKNOWN, SUPPORT_YES, SUPPORT_NO, SUPPORT_LOST };

#define LONGEST_TIMER_TICK (10 * MILLISECOND)

static _Atomic int waitv_support, membarrier_support;

/* Returns 0 or the errno value. */
static OPAQUE int call_kernel(long number, long a, long b, long c, long d, long e, long f)
{
    int saved_errno = errno;
    int error = syscall(number, a, b, c, d, e, f) < 0 ? errno : 0;
    errno = saved_errno;
    return error;
}

static bool is_supported(_Atomic int *support, bool (*probe)(void))
{
    if (unlikely(load_acquire(support) == SUPPORT_UNKNOWN))
        store_release(support, probe() ? SUPPORT_YES : SUPPORT_NO);
    return load_relaxed(support) == SUPPORT_YES;
}

void btu_futex_describe(struct futex_waitv *vector, const struct futex_watch *watch, unsigned count)
{
    for (unsigned i = 0; i < count; i++)
        vector[i] = (struct futex_waitv){.val = watch[i].expected,
                                         .uaddr = (uintptr_t)watch[i].word,
                                         .flags = FUTEX_32 | FUTEX_PRIVATE_FLAG};
}

static int wait_on_all(const struct futex_watch *watch, unsigned count, const struct timespec *time,
                       clockid_t clock)
{
    struct futex_waitv vector[FUTEX_WATCH_MAX];
    btu_futex_describe(vector, watch, count);
    return call_kernel(SYS_futex_waitv, (long)vector, count, 0, (long)time, clock, 0);
}

static int wait_on_first(const struct futex_watch *watch, const struct timespec *time,
                         clockid_t clock)
{
    int operation =
        FUTEX_WAIT_BITSET_PRIVATE | (clock == CLOCK_REALTIME ? FUTEX_CLOCK_REALTIME : 0);
    return call_kernel(SYS_futex, (long)watch->word, operation, watch->expected, (long)time, 0,
                       FUTEX_BITSET_MATCH_ANY);
}

static bool probe_waitv(void)
{
    _Atomic uint32_t word = 0;
    return !RUNNING_ON_VALGRIND &&
           wait_on_all(&(struct futex_watch){&word, 1}, 1, NULL, CLOCK_MONOTONIC) == EAGAIN;
}

bool btu_futex_has_waitv(void)
{
    return is_supported(&waitv_support, probe_waitv);
}

int btu_futex_wait(const struct futex_watch *watch, unsigned count, struct deadline deadline)
{
    struct timespec limit = timespec_from_ns(deadline.ns);
    const struct timespec *time = deadline.ns == NEVER ? NULL : &limit;
    int error;
    if (btu_futex_has_waitv()) {
        error = wait_on_all(watch, count, time, deadline.clock);
        if (error && error != EAGAIN && error != EINTR && error != ETIMEDOUT && error != ENOMEM)
            store_relaxed(&waitv_support, SUPPORT_NO); /* a filter has been installed since */
    } else {
        error = wait_on_first(watch, time, deadline.clock);
    }
    return error == EINTR || error == ETIMEDOUT ? error : 0;
}

void btu_futex_wake(_Atomic uint32_t *word)
{
    call_kernel(SYS_futex, (long)word, FUTEX_WAKE_PRIVATE, INT_MAX, 0, 0, 0);
}

static int membarrier(int command)
{
    return call_kernel(SYS_membarrier, command, 0, 0, 0, 0, 0);
}

static bool probe_membarrier(void)
{
    return membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 &&
           membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
}

bool btu_membarrier_is_available(void)
{
    return is_supported(&membarrier_support, probe_membarrier);
}

void btu_membarrier(void)
{
    if (btu_membarrier_is_available() && membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0)
        return;
    if (load_relaxed(&membarrier_support) == SUPPORT_NO)
        return;
    /* It worked before, so a lock may be biased: a filter has come since, or memory is short. No
     * new bias is given, and the old ones are outwaited: every running thread takes a timer
     * interrupt or is switched out in that time, and both are full barriers. */
    store_relaxed(&membarrier_support, SUPPORT_LOST);
    struct timespec until = timespec_from_ns(monotonic_ns() + LONGEST_TIMER_TICK);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {
    }
}
