/* Tasks for which no stack could be had. While there are any, starts that need the same size fail
 * with EAGAIN, and every worker tries for one at its polls and once a millisecond in its sleep. */
#ifndef BTU_SCHED_STARVED_H
#define BTU_SCHED_STARVED_H

#include "sched/types.h"

/* On true, the worker's next call on its stack cache must be stack_get for that task, and succeeds.
 */
bool btu_stack_is_available(struct worker *worker, const struct task *task);

/* Whether others already wait for the kind of stack that this new task needs. */
bool btu_stacks_are_short(const struct task *task);

void btu_wait_for_stack(struct task *task);
void btu_retry_starved(struct worker *worker);
void btu_forget_starved(void);

#endif
