/* What a worker does when it has no task: look at its peers, steal, spin, and in the end sleep. */
#ifndef BTU_SCHED_STEAL_H
#define BTU_SCHED_STEAL_H

#include "sched/types.h"

/* Returns a task, or NULL for the caller to look again: it may have to stop, or go off duty. */
struct task *btu_search(struct worker *worker);

/* For a worker that has only a yielder, or tasks of low priority: one quick try on its node, from a
 * peer with at least `backlog` tasks of normal priority. */
bool btu_steal_in_passing(struct worker *worker, uint32_t backlog);

#endif
