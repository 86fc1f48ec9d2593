/* The monitor's two reasons to add a worker: the tag is below its concurrency, or workers are
 * blocked in the kernel. A spare for the second goes off duty afterwards, but never exits, as
 * requests in its ring would die with it. */
#ifndef BTU_SCHED_SPARES_H
#define BTU_SCHED_SPARES_H

#include "sched/types.h"

/* Sets watch.is_off_cpu: whether a stalled worker has hardly run since the last tick. */
void btu_watch_cpu_use(struct worker *worker, uint64_t now);

void btu_adjust_workforce(struct group *group);

#endif
