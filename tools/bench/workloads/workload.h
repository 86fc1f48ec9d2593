/*
 * The workloads, as their callers see them. Each is written once, in the common subset of C and
 * C++, over the runtime adapter of runtime.h, so that bthread-bench and the comparison with other
 * runtimes time the very same code.
 */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include <stdbool.h>
#include <stddef.h>

struct workload_params {
    int workers;        /* 0: the runtime's default */
    long tasks;         /* 0: the workload's default */
    long size;          /* negative: the workload's default */
    double seconds;     /* how long the timed round should last */
    const char *dir;    /* where to make scratch files */
    const char *config; /* names one of the adapter's configurations */
};

/* Figures that a workload does not measure are NAN. */
struct workload_result {
    double value; /* in the workload's unit */
    double p99;   /* the same, where operations are timed one by one */
    double cpu_ns_per_op;
    double peak_mib;
    long tasks; /* what was really used */
    long size;
    char error[200]; /* empty on success */
};

struct workload {
    const char *name;
    const char *unit;
    long tasks; /* the defaults; 0 and -1 where the parameter has no meaning */
    long size;
    /* Runs as a task, in a process of its own. */
    void (*run)(const struct workload_params *, struct workload_result *);
    const char *summary;
};

/* Each table ends with a zeroed entry, and leaves out what the runtime cannot do. */
extern const struct workload thread_workloads[];
extern const struct workload lock_workloads[];
extern const struct workload time_workloads[];
extern const struct workload fairness_workloads[];
extern const struct workload call_workloads[];
extern const struct workload object_workloads[];
extern const struct workload stuck_workloads[];
extern const struct workload file_workloads[];
extern const struct workload socket_workloads[];

/* `tables` ends with NULL. Ignores case, and reads '-' as '_'. */
const struct workload *workload_find(const struct workload *const *tables, const char *name);

/* Measures in a child process, and so on a fresh runtime. On failure, sets result->error. */
bool workload_measure(const struct workload *, const struct workload_params *, unsigned timeout_s,
                      struct workload_result *result);

#endif
