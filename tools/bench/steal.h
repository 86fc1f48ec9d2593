/* bthread-bench steal: its measuring (steal_probe.c), its command (steal.c), its heat map. */
#ifndef BENCH_STEAL_H
#define BENCH_STEAL_H

#include "report.h"

#include <stdint.h>

enum idle_state { IDLE_SPINNING, IDLE_NAPPING, IDLE_PARKED, IDLE_STATES };

/* Also the names of the library's gauges. */
extern const char *const idle_state_names[IDLE_STATES];

struct place {
    int cpu;
    int node;
};

struct steal_sample {
    int64_t delay_ns; /* from ready to running, and through the working set */
    int64_t touch_ns; /* the working set's part of that */
    struct place victim;
    struct place thief;
    enum idle_state state; /* the thief's, just before the task became ready */
    bool stolen;           /* if not, the victim gave up waiting and ran it itself */
};

enum { STEAL_MAX_SAMPLES = 20000 }; /* for one direction and one state */

/* A runtime of two workers on two CPUs, each of which is the victim in turn. */
struct steal_run {
    int cpus[2];
    double seconds;
    size_t working_set;

    double floor_ns;       /* a cache line, one way, between the two CPUs */
    double local_touch_ns; /* the working set, where it was written */
    size_t sample_count;
    struct steal_sample samples[2 * IDLE_STATES * STEAL_MAX_SAMPLES];
};

/* For isolate_run. */
void steal_measure(void *run);

/* For isolate_run: fills an array of CPU_SETSIZE ints with each CPU's node, or -1. */
void steal_find_nodes(void *node_of_cpu);

enum steal_column {
    STEAL_STATE,
    STEAL_VICTIM,
    STEAL_THIEF,
    STEAL_P50,
    STEAL_P99,
    STEAL_P999,
    STEAL_MAX,
    STEAL_SAMPLES,
    STEAL_MISSED,
    STEAL_FLOOR,
};

enum { STEAL_MAX_PLACES = 64 };

/* The rows and columns of the matrix. */
struct steal_axis {
    const char *kind; /* "cpu" or "node" */
    int count;
    int ids[STEAL_MAX_PLACES];
};

/* report->drawn is the axis. */
void steal_draw(FILE *svg, const struct report *report);

#endif
