/* The calls by which a bthread gives up its worker without waiting for anybody. */
#include "sched/attr.h"
#include "sched/park.h"
#include "sched/poll.h"
#include "sched/ready.h"
#include "sched/switch.h"

#include <bthread/bthread.h>
#include <bthread/numa.h>
#include <unistd.h>

/* NULL unless the caller is a bthread with a stack of its own. */
static ALWAYS_INLINE struct task *stacked_task(struct worker *worker)
{
    struct task *task = likely(worker) ? load_relaxed(&worker->current) : NULL;
    return likely(task && task->kind == TASK_STACKED) ? task : NULL;
}

/* The scheduler's context polls and picks another task before it queues this one. */
static OPAQUE void yield_through_scheduler(struct worker *worker, struct task *self)
{
    worker->yielder = self;
    switch_to(worker, self, SCHEDULERS_TURN);
}

static ALWAYS_INLINE bool may_queue_at_once(struct worker *worker, struct task *self)
{
    return likely(self->route == worker->route) ||
           (self->lane < LANE_LOW && btu_task_belongs_on(self, worker));
}

BTU_API int bthread_yield(void)
{
    struct worker *worker = btu_this_worker;
    struct task *self = stacked_task(worker);
    if (unlikely(!self))
        return sched_yield();
    uint64_t switches = count_switch(worker);
    if (unlikely(!switches || !may_queue_at_once(worker, self))) {
        yield_through_scheduler(worker, self);
        return 0;
    }
    biased_lock(&worker->queue.lock);
    struct turn next = take_turn(run_queue_pop(&worker->queue, switches % WOKEN_TURN_PERIOD == 0));
    if (likely(next.task))
        run_queue_push(&worker->queue, self->lane, self, QUEUE_BACK);
    biased_unlock(&worker->queue.lock);
    if (unlikely(!next.task)) {
        if (worker_has_mail(worker))
            yield_through_scheduler(worker, self);
        return 0;
    }
    /* One task for another needs no more workers, unless more may run this one. */
    if (unlikely(next.task->lane > self->lane))
        lot_signal(worker, task_reach(self));
    switch_to(worker, self, next);
    return 0;
}

OPAQUE void btu_yield_if_overdue(void)
{
    struct worker *worker = btu_this_worker;
    if (worker && unlikely(!load_relaxed(&worker->poll_at)) && stacked_task(worker))
        bthread_yield();
}

BTU_API int bthread_usleep(uint64_t microseconds)
{
    if (microseconds == 0)
        return bthread_yield();
    struct task *self = stacked_task(btu_this_worker);
    if (!self) {
        struct timespec span = timespec_from_ns(time_after(0, microseconds, MICROSECOND));
        return nanosleep(&span, NULL);
    }
    struct deadline deadline = {time_after(monotonic_ns(), microseconds, MICROSECOND),
                                CLOCK_MONOTONIC};
    if (park_prepare(self, PARK_INTERRUPTIBLE | PARK_TIMED) &&
        btu_park_until(self, WAIT_SLEEP, deadline) == PARK_TIMED_OUT)
        return 0;
    errno = load_relaxed(&self->state) & TASK_STOPPED ? ESTOP : EINTR;
    return -1;
}

BTU_API int bthread_migrate(int node_id, int policy)
{
    struct worker *worker = btu_this_worker;
    struct task *self = stacked_task(worker);
    if (!self || (self->flags & BTHREAD_PINNED))
        return EINVAL;
    int node = 0;
    if (node_id == BTHREAD_NODE_ANY) {
        policy = 0;
    } else {
        node = btu_resolve_node(worker->group->tag->id, node_id, policy);
        if (node < 0 || !load_relaxed(&worker->group->tag->groups[node]->worker_count))
            return EINVAL;
    }
    /* It travels bound, or a thief could take it before it arrived. */
    btu_task_move(self, node, policy ? BTHREAD_NODE_BIND : 0);
    if (policy && node != worker->group->node)
        yield_through_scheduler(worker, self);
    btu_task_move(self, node, policy);
    return 0;
}
