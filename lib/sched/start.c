/* Starting a bthread. */
#include "sched/attr.h"
#include "sched/lifetime.h"
#include "sched/runtime.h"
#include "sched/starved.h"
#include "sched/switch.h"

#include <bthread/bthread.h>

static OPAQUE int take_record_slowly(struct task **task)
{
    int error = runtime_start();
    if (error)
        return error;
    *task = btu_pool_alloc(&btu_task_pool);
    return *task ? 0 : EAGAIN;
}

static ALWAYS_INLINE int create(struct worker *worker, struct task **created, bthread_t *id,
                                const bthread_attr_t *attr, void *(*function)(void *),
                                void *argument)
{
    if (unlikely(!function || !id))
        return EINVAL;
    struct task *task = NULL;
    if (likely(worker)) {
        task = pool_get(&btu_task_pool, &worker->task_cache);
        if (unlikely(!task))
            return EAGAIN;
    } else {
        struct task *taken = NULL;
        int error = take_record_slowly(&taken);
        if (error)
            return error;
        task = taken;
    }

    task->route = likely(worker) ? worker->route & ROUTE_TAG_MASK : BTHREAD_TAG_DEFAULT;
    task->flags = BTHREAD_STACKTYPE_NORMAL;
    task->kind = TASK_STACKED;
    task->lane = LANE_ORDINARY;
    task->stack_class = BTHREAD_STACKTYPE_NORMAL - BTHREAD_STACKTYPE_SMALL;
    task->care = 0;
    store_relaxed(&task->wait_reason, WAIT_NONE);
    store_release(&task->creator, likely(worker) ? (uint16_t)worker->index : NO_CREATOR);
    if (attr && unlikely(btu_apply_attr(task, attr) != 0)) {
        btu_pool_free(&btu_task_pool, task);
        return EINVAL;
    }
    if (unlikely(load_relaxed(&btu_runtime.starved_count)) && btu_stacks_are_short(task)) {
        btu_task_clear_extras(task);
        btu_pool_free(&btu_task_pool, task);
        return EAGAIN;
    }
    task->function = function;
    task->argument = argument;
    if (unlikely(!task->slot)) /* a record keeps it while free */
        task->slot = pool_slot(&btu_task_pool, task);
    uint32_t slot = task->slot;
    store_relaxed(&task->context.stack_pointer, CONTEXT_UNSTARTED);
    uint64_t version = next_version(load_relaxed(&task->state));
    store_release(&task->state, version | TASK_LIVE);
    *id = version | slot;

    if (likely(worker))
        add_exclusive(&worker->counters.value[COUNTER_STARTED], 1);
    else
        btu_count(COUNTER_STARTED, 1);
    *created = task;
    return 0;
}

static ALWAYS_INLINE bool signals(struct worker *worker, const struct task *task)
{
    return note_signal(worker, !(task->flags & BTHREAD_NOSIGNAL));
}

BTU_API int bthread_start_background(bthread_t *restrict id, const bthread_attr_t *restrict attr,
                                     void *(*function)(void *), void *restrict argument)
{
    struct worker *worker = btu_this_worker;
    struct task *task = NULL;
    int error = create(worker, &task, id, attr, function, argument);
    if (likely(!error))
        make_ready(worker, task, QUEUE_FRONT, signals(worker, task));
    return error;
}

/* A poll that is due waits until the child parks or ends, which in a chain of them is never. */
enum { MOST_POLLS_PUT_OFF = 8 };

static SLOW_PATH int yield_then_start_urgent(bthread_t *id, const bthread_attr_t *attr,
                                             void *(*function)(void *), void *argument)
{
    btu_this_worker->polls_put_off = 0;
    bthread_yield();
    return bthread_start_urgent(id, attr, function, argument);
}

BTU_API int bthread_start_urgent(bthread_t *restrict id, const bthread_attr_t *restrict attr,
                                 void *(*function)(void *), void *restrict argument)
{
    struct worker *worker = btu_this_worker;
    if (likely(worker) && unlikely(!count_switch(worker)) &&
        ++worker->polls_put_off > MOST_POLLS_PUT_OFF)
        return yield_then_start_urgent(id, attr, function, argument);
    struct task *task = NULL;
    int error = create(worker, &task, id, attr, function, argument);
    if (unlikely(error))
        return error;
    struct task *self = current_task(worker);
    if (unlikely(!self || self->kind != TASK_STACKED ||
                 (task->route != worker->route && !btu_task_belongs_on(task, worker)))) {
        make_ready(worker, task, QUEUE_FRONT, signals(worker, task));
        return 0;
    }
    self->outcome = 0;
    store_relaxed(&self->wait_reason, WAIT_NONE);
    make_ready(worker, self, QUEUE_FRONT, signals(worker, task));
    return switch_to(worker, self, (struct turn){task, NULL});
}
