/* What a worker does when it has no task: look at its peers, steal, spin, and in the end sleep. */
#ifndef BTU_SCHED_STEAL_H
#define BTU_SCHED_STEAL_H

#include "sched/types.h"

/* Returns a task, or NULL if the runtime has stopped or the worker has gone off duty. */
struct task *btu_search(struct worker *worker);

/* For a worker with only tasks of low priority: one quick try for better ones on its node. */
bool btu_steal_normal_priority(struct worker *worker);

#endif
