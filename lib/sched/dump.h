/* Walking over the live bthreads. */
#ifndef BTU_SCHED_DUMP_H
#define BTU_SCHED_DUMP_H

#include <stdint.h>

/* Those that last ran on the node with that topology index, or were made there and have not run. */
uint64_t btu_count_tasks_on(int node);

#endif
