/* A subcommand that runs workloads, one to a row. */
#ifndef BENCH_ROWS_H
#define BENCH_ROWS_H

#include "workloads/workload.h"

struct row_set {
    const char *command;
    const char *title;
    const struct workload *const *tables; /* ends with NULL */
};

int rows_command(const struct row_set *, int argc, char **argv);

#endif
