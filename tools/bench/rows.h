/* A subcommand that runs workloads, one to a row. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "report.h"
#include "workloads/workload.h"

struct row_set {
    const char *command;
    const char *title;
    const struct workload *const *tables; /* ends with NULL */
    /* For a table of its own, whose columns begin with a name, a result and its unit. */
    const struct column *columns;
    bool (*add_rows)(struct report *, const struct workload *, const struct workload_params *);
};

/* How long a measurement may take. */
static inline unsigned row_timeout_s(const struct workload_params *params)
{
    return 120 + (unsigned)(20 * params->seconds);
}

int rows_command(const struct row_set *, int argc, char **argv);

#endif
