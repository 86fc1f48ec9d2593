/* From an attr to a task record. */
#ifndef BTU_SCHED_ATTR_H
#define BTU_SCHED_ATTR_H

#include "sched/types.h"

#include <bthread/types.h>

/* Fills in what the attr decides; `task->route` comes in as the creator's tag. Returns 0, or EINVAL
 * with the record still fit to be freed. */
int btu_apply_attr(struct task *task, const bthread_attr_t *attr);

/* The topology index at which a task of `tag` may have that policy, or -1. */
int btu_resolve_node(int tag, int node_id, int policy);

/* Changes the calling task's node policy, from its next switch on. */
void btu_task_move(struct task *self, int node, int policy);

#endif
