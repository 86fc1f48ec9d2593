/* What the workloads share: timed rounds, crews of tasks, a caller outside the runtime. */
#ifndef BENCH_HARNESS_H
#define BENCH_HARNESS_H

#include "runtime.h"
#include "workload.h"

#include <stdlib.h>

/* Keeps what tasks write apart from what they only read. */
#define OWN_CACHE_LINE __attribute__((aligned(128)))

#define END_OF_WORKLOADS                                                                           \
    {                                                                                              \
        NULL, NULL, 0, 0, NULL, NULL                                                               \
    }

/* One timed stretch of a workload. */
struct round {
    const struct workload_params *params;
    void *state;  /* the workload's own */
    long repeats; /* how much to do */
    long ops;     /* how many operations that came to */
    int64_t wall_ns;
    int64_t cpu_ns; /* of the whole process */
};

void round_start(struct round *);
void round_stop(struct round *, long ops);

/*
 * Plays ever longer rounds, from `repeats` up, until one lasts about params->seconds; the earlier
 * ones are the warm-up. Sets the result to that last round's wall and CPU nanoseconds an operation.
 */
void time_rounds(const struct workload_params *, struct workload_result *,
                 void (*play)(struct round *), void *state, long repeats);

/* How the I/O workloads are run and watched. Zero: tasks, the runtime's calls, nothing timed. */
struct observation {
    bool plain_threads; /* a crew's members are pthreads */
    bool plain_calls;
    int64_t *latencies_ns; /* room for OBSERVED_OPS; filled anew in each round */
    long count OWN_CACHE_LINE;
};

enum { OBSERVED_OPS = 1 << 18, OBSERVE_ONE_IN = 16 };
extern struct observation observation;

#define IO_CALL(name, ...) (observation.plain_calls ? name(__VA_ARGS__) : rt_##name(__VA_ARGS__))

/* Around operation `number`. Few are timed, since the clock costs a tenth of the quickest. */
static inline int64_t op_start(long number)
{
    return observation.latencies_ns && number % OBSERVE_ONE_IN == 0 ? now_ns() : 0;
}

static inline void op_stop(int64_t start)
{
    if (!start)
        return;
    int64_t latency = now_ns() - start;
    long slot = __atomic_fetch_add(&observation.count, 1, __ATOMIC_RELAXED);
    if (slot < OBSERVED_OPS)
        observation.latencies_ns[slot] = latency;
}

typedef void (*crew_fn)(const struct round *, long member);

/*
 * Times fn in `members` tasks, as `ops` operations. The clock starts when all of them have been
 * started and wait at a gate, and stops when the last one returns from fn.
 */
void crew_play(struct round *, long members, crew_fn fn, long ops);

/* The same, but a runtime that cannot steal keeps them all on one worker. */
void crew_play_together(struct round *, long members, crew_fn fn, long ops);

/* time_rounds over params->tasks members, each of which does round->repeats operations. */
void time_crew(const struct workload_params *, struct workload_result *, crew_fn fn, void *state);

/* Runs fn on a plain pthread, while the calling task stays parked. */
void call_outside(void (*fn)(struct round *), struct round *);

/* Sets the result to the median and p99 of the samples, in microseconds, and frees them. */
void summarise_us(struct workload_result *, int64_t *samples_ns, size_t count);

/* The deadline of a workload that runs for a time rather than a count. */
static inline int64_t end_of_run(const struct workload_params *params)
{
    return now_ns() + (int64_t)(params->seconds * 1e9);
}

/* A "Name: N kB" line of a file in /proc, in bytes. */
double proc_bytes(const char *path, const char *name);

#endif
