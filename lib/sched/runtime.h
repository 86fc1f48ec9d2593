/* Starting, growing and stopping the workers. */
#ifndef BTU_SCHED_RUNTIME_H
#define BTU_SCHED_RUNTIME_H

#include "sched/types.h"

int btu_runtime_start_slowly(void);

/* Returns 0, ESTOP after bthread_stop_world, or why it cannot start; a later call tries again. */
static inline int runtime_start(void)
{
    if (likely(load_acquire(&btu_runtime.phase) == RUNTIME_RUNNING))
        return 0;
    return btu_runtime_start_slowly();
}

/* Guards the phase, the tags' concurrency and the starting of threads. */
void btu_runtime_lock(void);
bool btu_runtime_trylock(void);
void btu_runtime_unlock(void);

/* Under that lock: one more worker, on the node that has the fewest. Returns 0 or EAGAIN. */
int btu_tag_add_worker(struct tag *tag);

/* Under that lock: starts workers until the tag has its concurrency. */
int btu_tag_fill(struct tag *tag);

/* The number of workers that the settings ask for. */
int btu_configured_concurrency(void);

/* In a forked child, with the lock held since before the fork. */
void btu_runtime_forget(void);

#endif
