/* Tasks for which no stack could be had. While there are any, starts fail with EAGAIN, and every
 * worker tries for one at its polls and once a millisecond in its sleep. */
#ifndef BTU_SCHED_STARVED_H
#define BTU_SCHED_STARVED_H

#include "sched/types.h"

/* On true, the worker's next stack_get for that task succeeds. */
bool btu_stack_is_available(struct worker *worker, const struct task *task);

void btu_wait_for_stack(struct task *task);
void btu_retry_starved(struct worker *worker);
void btu_forget_starved(void);

#endif
