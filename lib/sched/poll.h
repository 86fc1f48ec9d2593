/* A worker's duties between tasks: inboxes, timers, completions, and turns for those who would
 * otherwise starve. It polls when it runs out of tasks, and every 20 to 80 us while it has some. */
#ifndef BTU_SCHED_POLL_H
#define BTU_SCHED_POLL_H

#include "sched/types.h"

/* Polls, and takes the next task of normal priority, or of low priority if that is due. Wakes
 * nobody for what it has queued: that is left to the caller. */
struct task *btu_poll(struct worker *worker);

struct task *btu_pop_low_priority(struct worker *worker);

static inline bool worker_has_mail(struct worker *worker)
{
    return inbox_has_mail(&worker->inbox) || group_has_mail(worker->group);
}

#endif
