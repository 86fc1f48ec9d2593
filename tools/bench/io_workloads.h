/* The I/O workloads that only this library runs. */
#ifndef BENCH_IO_WORKLOADS_H
#define BENCH_IO_WORKLOADS_H

#include "workloads/workload.h"

extern const struct workload sync_workloads[];

/* These measure what happens to a bystander, so their plain calls are made on bthreads too. */
extern const struct workload bystander_workloads[];

#endif
