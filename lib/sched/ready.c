#include "sched/ready.h"

#include "sched/gather.h"
#include "sched/park.h"
#include "sched/runtime.h"

#include <bthread/numa.h>
#include <bthread/unstable.h>

/* Where this plain pthread's BTHREAD_NOSIGNAL tasks have gone. */
static _Thread_local struct group *unflushed;

static bool has_workers(struct group *group)
{
    return load_relaxed(&group->worker_count) != 0;
}

/* The nearest group with an idle worker if the task is free to choose, else with any worker. */
static struct group *choose_group(struct group *nearest, bool is_free)
{
    int node_count = btu_runtime.topology->node_count;
    for (int rank = 0; is_free && node_count > 1 && rank < node_count; rank++) {
        struct group *group = group_by_distance(nearest, rank);
        if (load_relaxed(&group->census) && has_workers(group))
            return group;
    }
    int rank = 0;
    while (!has_workers(group_by_distance(nearest, rank)))
        rank++;
    return group_by_distance(nearest, rank);
}

static bool has_home(const struct task *task)
{
    return (task->route & ROUTE_SPECIAL) && load_relaxed(&task->node_policy);
}

static struct group *group_for(struct task *task)
{
    struct tag *tag = task_tag(task);
    if (has_home(task))
        return choose_group(tag->groups[load_relaxed(&task->home_node)], false);
    if (btu_runtime.topology->node_count == 1)
        return tag->groups[0];
    bool has_run = load_relaxed(&task->context.stack_pointer) != CONTEXT_UNSTARTED;
    return choose_group(has_run ? task_worker(task)->group : tag->groups[btu_topology_current()],
                        true);
}

bool btu_task_belongs_on(const struct task *task, struct worker *worker)
{
    if (task_reach(task) == REACH_WORKER)
        return task_worker(task) == worker;
    if ((task->route & ~ROUTE_SPECIAL) != worker->route)
        return false;
    return !has_home(task) || load_relaxed(&task->home_node) == worker->group->node;
}

static void hint_earlier_post(struct task *task)
{
    enum { FETCH_AHEAD = 8 };
    static _Thread_local struct list *posted[FETCH_AHEAD];
    static _Thread_local unsigned posts;
    struct list **oldest = &posted[posts++ % FETCH_AHEAD];
    task->link.prev = *oldest ? *oldest : &task->link;
    *oldest = &task->link;
}

static void flush_inbox(void)
{
    if (unflushed)
        btu_lot_signal_mail(unflushed);
    unflushed = NULL;
}

OPAQUE void btu_make_ready_by_route(struct worker *worker, struct task *task, enum queue_end end,
                                    bool signal)
{
    /* In a forked child, starting the runtime is what disowns the parent's tasks. */
    if (unlikely((!worker && runtime_start() != 0) || task->route == ROUTE_NOWHERE))
        return;
    enum reach reach = task_reach(task);
    if (worker && btu_task_belongs_on(task, worker)) {
        biased_lock(&worker->queue.lock);
        run_queue_push(&worker->queue, task->lane, task, end);
        biased_unlock(&worker->queue.lock);
        if (signal && reach != REACH_WORKER)
            lot_signal(worker, reach);
    } else if (reach == REACH_WORKER) {
        struct worker *owner = task_worker(task);
        inbox_push(&owner->inbox, &task->link);
        btu_lot_wake_worker(owner);
    } else {
        struct group *group = group_for(task);
        hint_earlier_post(task);
        group_post(group, task);
        /* A bthread may be on another thread by the time it flushes. */
        if (signal || worker) {
            btu_lot_signal_mail(group);
        } else if (unflushed != group) {
            flush_inbox();
            unflushed = group;
        }
    }
}

BTU_API void bthread_flush(void)
{
    flush_inbox();
    struct worker *worker = btu_this_worker;
    if (worker) {
        btu_lot_broadcast(worker->group, run_queue_count(&worker->queue, REACH_NODE));
        stop_keeping_backlog(worker, NEVER);
        store_relaxed(&worker->holds_unflushed, false);
        btu_lot_signal_backlog(worker);
    }
}

OPAQUE void btu_forget_unflushed(void)
{
    unflushed = NULL;
}

bool btu_evict_tasks(struct worker *worker, struct group *group)
{
    enum reach reach = group == worker->group ? REACH_NODE : REACH_TAG;
    if (!run_queue_count(&worker->queue, reach) || !btu_biased_try_visit(&worker->queue.lock))
        return false;
    struct loot loot;
    btu_run_queue_take_half(&worker->queue, reach, &loot);
    btu_biased_end_visit(&worker->queue.lock);
    list_append(&loot.woken, &loot.fresh);
    LIST_FOR_EACH (link, &loot.woken)
        group_post(group, task_of_link(link));
    btu_lot_signal_mail(group);
    return loot.count != 0;
}
