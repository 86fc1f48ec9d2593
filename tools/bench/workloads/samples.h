/* Clocks, percentiles and a small random generator. */
#ifndef BENCH_SAMPLES_H
#define BENCH_SAMPLES_H

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define NS_PER_US INT64_C(1000)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_S INT64_C(1000000000)

static inline int64_t clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static inline int64_t now_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline struct timespec to_timespec(int64_t ns)
{
    struct timespec time = {(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
    return time;
}

/*
 * Stands for computing: keeps the CPU without calling the runtime. A gap in the clock's readings is
 * time off the CPU and does not count, or more threads than CPUs would seem to do more work.
 */
static inline void spin_ns(int64_t duration)
{
    enum { LONGEST_STEP_NS = 2000 };
    if (duration <= 0)
        return;
    for (int64_t last = now_ns(); duration > 0;) {
        int64_t step = now_ns() - last;
        last += step;
        duration -= step < LONGEST_STEP_NS ? step : (int64_t)LONGEST_STEP_NS;
    }
}

/* Gives 31 bits. */
static inline uint32_t next_random(uint64_t *state)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)(*state >> 33);
}

void samples_sort(int64_t *samples, size_t count);

/* By nearest rank, so always one of the samples; NAN if there are none. */
double samples_percentile(const int64_t *sorted, size_t count, double percent);

#endif
