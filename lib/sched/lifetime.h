/* A task record's life, told by its state word.
 *
 *   free --start: next version--> LIVE --end--> free
 *                                      --end--> UNCOLLECTED --one join's CAS--> free
 *
 * Whoever sets TASK_HELD with a CAS that sees its version LIVE keeps the task from ending, since
 * ending begins the same way. The end is a release store and a join an acquire load, so the joiner
 * sees all that the task wrote. Records are never unmapped: any id may be looked up.
 *
 * A task that ends on the worker that started it skips that CAS, a third of its whole cost. Under
 * the worker's biased lock it loads the state, sees no TASK_HELD, and stores its end, perhaps over
 * a TASK_HELD set meanwhile. So a holder on any other thread synchronizes with the creator's lock
 * after its CAS, and reads the state again. That CAS and the ender's load are sequentially
 * consistent. */
#ifndef BTU_SCHED_LIFETIME_H
#define BTU_SCHED_LIFETIME_H

#include "sched/ready.h"

#include <bthread/types.h>

#define VERSION_MASK (~(uint64_t)UINT32_MAX)

/* NULL if no record ever had that slot. */
static inline struct task *task_of_id(uint64_t id)
{
    return id & VERSION_MASK ? pool_at(&btu_task_pool, (uint32_t)id) : NULL;
}

/* Whether `state` is of the incarnation `id`, and has one of `bits`. */
static inline bool state_has(uint64_t state, uint64_t id, uint64_t bits)
{
    return !((state ^ id) & VERSION_MASK) && (state & bits);
}

/* The high half of the next incarnation's state and id; never 0. */
static inline uint64_t next_version(uint64_t state)
{
    uint64_t version = (state | UINT32_MAX) + 1;
    return likely(version) ? version : UINT64_C(1) << 32;
}

/* False if it has ended. */
bool btu_task_hold(struct task *task, uint64_t id);

static inline void task_release(struct task *task)
{
    atomic_fetch_and_explicit(&task->state, ~(uint64_t)TASK_HELD, memory_order_release);
}

void btu_task_await_release(struct task *task);
void btu_task_clear_extras(struct task *task);
void btu_wake_joiners(struct worker *worker, struct list *joiners);

/* Keeps holders away. Returns whether that was by entering the worker's lock. */
static ALWAYS_INLINE bool exclude_holders(struct worker *worker, struct task *task)
{
    if (likely(load_relaxed(&task->creator) == worker->index) &&
        likely(biased_try_enter(&worker->queue.lock))) {
        if (likely(!(atomic_load(&task->state) & TASK_HELD)))
            return true;
        biased_leave(&worker->queue.lock);
    }
    while (unlikely(atomic_fetch_or(&task->state, TASK_HELD) & TASK_HELD))
        btu_task_await_release(task);
    return false;
}

/* The caller is the task, and picks the next one right afterwards. */
static ALWAYS_INLINE void task_end(struct worker *worker, struct task *task, void *result)
{
    uint64_t ended = load_relaxed(&task->state) & VERSION_MASK;
    const unsigned flags = task->flags;
    bool has_entered = exclude_holders(worker, task);
    struct list *joiners = task->joiners;
    if (joiners)
        task->joiners = NULL;
    if (unlikely((flags & TASK_HAS_EXTRAS) || load_relaxed(&task->cpu_ns)))
        btu_task_clear_extras(task);
    if (unlikely(flags & BTHREAD_JOINABLE)) {
        task->argument = result;
        ended |= TASK_UNCOLLECTED;
    }
    add_exclusive(&worker->counters.value[COUNTER_FINISHED], 1);
    RACE_POINT();
    store_release(&task->state, ended);
    if (likely(has_entered))
        biased_leave(&worker->queue.lock);

    if (likely(!(flags & BTHREAD_JOINABLE)))
        pool_put(&btu_task_pool, &worker->task_cache, task);
    if (joiners)
        btu_wake_joiners(worker, joiners);
}

/* In a forked child: the parent's bthreads have ended, and never run. */
void btu_disown_tasks(void);

#endif
