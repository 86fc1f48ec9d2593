/*
 * Runs one workload on the runtime that it was compiled for, and prints one line of figures.
 *
 *   driver                                             lists the rows that this runtime has
 *   driver ROW WORKERS TASKS SIZE SECONDS TIMEOUT CONFIG DIR
 */
#include "../tools/bench/workloads/workload.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    static const struct workload *const tables[] = {
        thread_workloads,   lock_workloads,  time_workloads, call_workloads,   object_workloads,
        fairness_workloads, stuck_workloads, file_workloads, socket_workloads, NULL};
    if (argc == 1) {
        for (const struct workload *const *table = tables; *table; table++)
            for (const struct workload *row = *table; row->name; row++)
                printf("%s %s %ld %ld\n", row->name, row->unit, row->tasks, row->size);
        return 0;
    }
    const struct workload *workload = argc == 9 ? workload_find(tables, argv[1]) : NULL;
    if (!workload) {
        fprintf(stderr, "usage: %s ROW WORKERS TASKS SIZE SECONDS TIMEOUT CONFIG DIR\n", argv[0]);
        return 2;
    }
    struct workload_params params = {(int)strtol(argv[2], NULL, 10),
                                     strtol(argv[3], NULL, 10),
                                     strtol(argv[4], NULL, 10),
                                     strtod(argv[5], NULL),
                                     argv[8],
                                     argv[7]};
    struct workload_result result;
    if (!workload_measure(workload, &params, (unsigned)strtoul(argv[6], NULL, 10), &result)) {
        fprintf(stderr, "%s\n", result.error);
        return 1;
    }
    printf("result %g %g %g %ld\n", result.value, result.cpu_ns_per_op, result.peak_mib,
           result.tasks);
    return 0;
}
