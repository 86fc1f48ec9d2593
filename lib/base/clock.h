/* Times and deadlines in nanoseconds. Arithmetic saturates at NEVER. */
#ifndef BTU_BASE_CLOCK_H
#define BTU_BASE_CLOCK_H

#include "base/compiler.h"

#include <errno.h>
#include <time.h>

#define NEVER UINT64_MAX
#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

struct deadline {
    uint64_t ns;
    clockid_t clock; /* CLOCK_MONOTONIC or CLOCK_REALTIME */
};

#define NO_DEADLINE ((struct deadline){NEVER, CLOCK_MONOTONIC})

static inline uint64_t clock_ns(clockid_t clock)
{
    struct timespec now = {0, 0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec timespec_from_ns(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / SECOND), .tv_nsec = (long)(ns % SECOND)};
}

/* base + count * unit. The kernel's times are signed, so what lies beyond them is NEVER. */
static inline uint64_t time_after(uint64_t base, uint64_t count, uint64_t unit)
{
    uint64_t sum;
    if (__builtin_mul_overflow(count, unit, &sum) || __builtin_add_overflow(sum, base, &sum) ||
        sum > INT64_MAX)
        return NEVER;
    return sum;
}

/* NULL means no deadline. Returns 0, or EINVAL for a bad clock or tv_nsec. */
static inline int deadline_from_timespec(struct deadline *deadline, clockid_t clock,
                                         const struct timespec *time)
{
    *deadline = NO_DEADLINE;
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)
        return EINVAL;
    if (!time)
        return 0;
    if ((uint64_t)time->tv_nsec >= SECOND)
        return EINVAL;
    deadline->clock = clock;
    deadline->ns =
        time->tv_sec < 0 ? 0 : time_after((uint64_t)time->tv_nsec, (uint64_t)time->tv_sec, SECOND);
    return 0;
}

static inline bool deadline_has_passed(struct deadline deadline)
{
    return deadline.ns != NEVER && clock_ns(deadline.clock) >= deadline.ns;
}

#endif
