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
    struct task *task = current_task(worker);
    return likely(task && task->kind == TASK_STACKED) ? task : NULL;
}

/* The scheduler's context polls and picks another task before it queues this one. */
static OPAQUE int yield_through_scheduler(struct worker *worker, struct task *self)
{
    worker->yielder = self;
    return switch_to(worker, self, SCHEDULERS_TURN);
}

static ALWAYS_INLINE void prepare_yield(struct task *self)
{
    self->outcome = 0;
    store_relaxed(&self->wait_reason, WAIT_NONE);
}

static OPAQUE int yield_slowly(struct worker *worker)
{
    struct task *self = stacked_task(worker);
    if (!self)
        return sched_yield();
    prepare_yield(self);
    uint64_t switches = count_switch(worker);
    if (!switches || self->lane >= LANE_LOW || !btu_task_belongs_on(self, worker))
        return yield_through_scheduler(worker, self);
    biased_lock(&worker->queue.lock);
    struct turn next = take_turn(run_queue_pop(&worker->queue, switches % WOKEN_TURN_PERIOD == 0));
    if (next.task)
        run_queue_push(&worker->queue, self->lane, self, QUEUE_BACK);
    biased_unlock(&worker->queue.lock);
    if (!next.task)
        return worker_has_mail(worker) ? yield_through_scheduler(worker, self) : 0;
    if (task_reach(self) != REACH_WORKER)
        lot_signal(worker, task_reach(self));
    return switch_to(worker, self, next);
}

/* One ordinary task for another leaves the count as it is, so it needs to wake nobody. */
BTU_API int bthread_yield(void)
{
    struct worker *worker = btu_this_worker;
    struct task *self = current_task(worker);
    if (unlikely(!self) || unlikely(self->route != worker->route))
        return yield_slowly(worker);
    prepare_yield(self);
    struct turn next = try_pick_quickly(worker, self, true);
    return likely(next.context) ? switch_quickly(worker, self, next) : yield_slowly(worker);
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
    prepare_yield(self);
    if (policy && node != worker->group->node)
        yield_through_scheduler(worker, self);
    btu_task_move(self, node, policy);
    return 0;
}
