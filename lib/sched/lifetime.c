#include "sched/lifetime.h"

#include "sched/park.h"
#include "sched/runtime.h"

#include <bthread/bthread.h>

struct pool btu_task_pool = POOL_INIT_TRIMMED(sizeof(struct task), CACHE_LINE);

void btu_task_await_release(struct task *task)
{
    for (unsigned steps = 0; load_relaxed(&task->state) & TASK_HELD;)
        btu_spin_wait(&steps);
}

static bool mark_held(struct task *task, uint64_t id)
{
    for (;;) {
        uint64_t state = load_acquire(&task->state);
        if (!state_has(state, id, TASK_LIVE))
            return false;
        if (state & TASK_HELD)
            btu_task_await_release(task);
        else if (atomic_compare_exchange_weak(&task->state, &state, state | TASK_HELD))
            return true;
    }
}

OPAQUE bool btu_task_hold(struct task *task, uint64_t id)
{
    if (!mark_held(task, id))
        return false;
    RACE_POINT();
    unsigned index = load_acquire(&task->creator);
    if (index != NO_CREATOR && btu_runtime.workers[index] != btu_this_worker)
        btu_biased_lock_synchronize(&btu_runtime.workers[index]->queue.lock);
    return state_has(load_acquire(&task->state), id, TASK_LIVE);
}

SLOW_PATH void btu_task_clear_extras(struct task *task)
{
    store_relaxed(&task->cpu_ns, 0);
    task->name[0] = '\0';
    task->stack_size = 0;
    task->locals.keytable_pool = NULL;
    store_relaxed(&task->node_policy, 0);
}

void btu_wake_joiners(struct worker *worker, struct list *joiners)
{
    struct task *joiner = task_of_link(joiners);
    /* Among ordinary tasks it takes the ended one's place, so no other worker is needed. */
    if (!joiners->next && joiner->kind == TASK_STACKED && joiner->route == worker->route) {
        make_ready(worker, joiner, QUEUE_FRONT, load_relaxed(&worker->queue.unusual) != 0);
        return;
    }
    while (joiners) {
        joiner = task_of_link(joiners);
        joiners = joiners->next;
        if (joiner->kind == TASK_STACKED)
            make_ready(worker, joiner, QUEUE_FRONT, true);
        else
            btu_unpark(joiner);
    }
}

static void collect(struct task *task, uint64_t id, void **result)
{
    uint64_t state = load_acquire(&task->state);
    if (!state_has(state, id, TASK_UNCOLLECTED) ||
        !atomic_compare_exchange_strong(&task->state, &state, state & VERSION_MASK))
        return;
    if (result)
        *result = task->argument;
    btu_pool_free(&btu_task_pool, task);
}

static OPAQUE int join_slowly(struct task *task, uint64_t id, void **result)
{
    struct task *self = btu_task_self();
    if (task_id(self) == id)
        return EINVAL;
    runtime_start();
    if (btu_task_hold(task, id)) {
        park_prepare(self, 0);
        self->link.next = task->joiners;
        task->joiners = &self->link;
        task_release(task);
        RACE_POINT();
        btu_park(self, WAIT_JOIN);
    }
    collect(task, id, result);
    return 0;
}

BTU_API int bthread_join(bthread_t id, void **result)
{
    struct task *task = task_of_id(id);
    if (unlikely(!task))
        return EINVAL;
    if (result)
        *result = NULL;
    if (state_has(load_acquire(&task->state), id, TASK_LIVE | TASK_UNCOLLECTED))
        return join_slowly(task, id, result);
    return 0;
}

bool btu_task_is_running(uint64_t id)
{
    struct task *task = task_of_id(id);
    return task && state_has(load_relaxed(&task->state), id, TASK_LIVE) &&
           !load_relaxed(&task->context.stack_pointer) && !load_relaxed(&task->thread_word);
}

void btu_disown_tasks(void)
{
    for (uint32_t slot = 0, limit = btu_pool_slot_limit(&btu_task_pool); slot < limit; slot++) {
        struct task *task = pool_at(&btu_task_pool, slot);
        if (task && (load_relaxed(&task->state) & TASK_LIVE)) {
            task->route = ROUTE_NOWHERE;
            store_relaxed(&task->state, load_relaxed(&task->state) & VERSION_MASK);
        }
    }
}
