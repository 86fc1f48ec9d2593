/* A worker's thread. */
#ifndef BTU_SCHED_WORKER_H
#define BTU_SCHED_WORKER_H

#include "sched/types.h"

/* Under the runtime's lock. Returns 0, or EAGAIN with nothing changed. */
int btu_worker_start(struct group *group, bool is_spare);

/* Of all tags, spares too. */
int btu_workers_on_node(int node);

/* Calls the user's untagged start function, if there is one. */
void btu_call_start_function(void);

#endif
