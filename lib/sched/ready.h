/* Making a task ready: into the caller's own queue if it may run there, else into an inbox. */
#ifndef BTU_SCHED_READY_H
#define BTU_SCHED_READY_H

#include "sched/lot.h"

void btu_make_ready_by_route(struct worker *worker, struct task *task, enum queue_end end,
                             bool signal);

/* `worker` is the calling thread's, or NULL. */
static ALWAYS_INLINE void make_ready(struct worker *worker, struct task *task, enum queue_end end,
                                     bool signal)
{
    if (unlikely(!worker || worker->route != task->route)) {
        btu_make_ready_by_route(worker, task, end, signal);
        return;
    }
    biased_lock(&worker->queue.lock);
    run_queue_push(&worker->queue, LANE_ORDINARY, task, end);
    biased_unlock(&worker->queue.lock);
    RACE_POINT();
    if (signal)
        lot_signal(worker, REACH_TAG);
}

/* For a caller that was asked not to signal. Returns `signal`. */
static ALWAYS_INLINE bool note_signal(struct worker *worker, bool signal)
{
    if (unlikely(!signal) && worker)
        store_relaxed(&worker->holds_unflushed, true);
    return signal;
}

/* Whether the task may go into the queue of `worker`, which is the calling thread's. */
bool btu_task_belongs_on(const struct task *task, struct worker *worker);

/* Puts a task that is not pinned into one of the group's inboxes. Wakes nobody. */
static inline void group_post(struct group *group, struct task *task)
{
    inbox_push(&group->inboxes[task_reach(task)], &task->link);
}

/* Moves the older half of a worker's unpinned tasks to `group`, if they may run there. The caller
 * is any thread. Returns whether it moved any. */
bool btu_evict_tasks(struct worker *worker, struct group *group);

void btu_forget_unflushed(void);

#endif
