#include "sched/worker.h"

#include "base/futex.h"
#include "base/thread.h"
#include "numa/memory.h"
#include "sched/monitor.h"
#include "sched/overflow.h"
#include "sched/poll.h"
#include "sched/ready.h"
#include "sched/steal.h"
#include "sched/switch.h"

#include <bthread/unstable.h>
#include <stdio.h>
#include <unistd.h>

_Thread_local struct worker *btu_this_worker;

static void (*_Atomic start_function)(void);
static void (*_Atomic tagged_start_function)(bthread_tag_t);

/* Weak, so that a C program needs no C++ library. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern struct exception_state *__cxa_get_globals(void) __attribute__((weak));
static _Thread_local struct exception_state no_exceptions;

BTU_API int bthread_set_worker_startfn(void (*function)(void))
{
    if (!function)
        return EINVAL;
    store_release(&start_function, function);
    return 0;
}

BTU_API int bthread_set_tagged_worker_startfn(void (*function)(bthread_tag_t))
{
    if (!function)
        return EINVAL;
    store_release(&tagged_start_function, function);
    return 0;
}

void btu_call_start_function(void)
{
    void (*function)(void) = load_acquire(&start_function);
    if (function)
        function();
}

/* Off duty, a spare runs only the tasks that are pinned to it. */
static bool follow_duty(struct worker *worker)
{
    bool on_duty = load_relaxed(&worker->on_duty);
    worker->route = (uint16_t)(worker->group->tag->id | (on_duty ? 0 : ROUTE_OFF_DUTY));
    while (!on_duty && run_queue_count(&worker->queue, REACH_NODE))
        btu_evict_tasks(worker, worker->group);
    return on_duty;
}

/* Returns what to run: the yielder itself only if nothing of its priority is ready. */
static struct task *requeue_yielder(struct worker *worker, struct task *next)
{
    struct task *yielder = worker->yielder;
    worker->yielder = NULL;
    if (!next && yielder->lane < LANE_LOW && btu_task_belongs_on(yielder, worker)) {
        /* It may be waiting for a task in a peer's backlog. */
        if (!btu_steal_in_passing(worker, 2))
            return yielder;
        next = btu_poll(worker);
    }
    make_ready(worker, yielder, QUEUE_BACK, false);
    return next;
}

/* NULL means: ask again. */
static struct task *find_task(struct worker *worker)
{
    bool on_duty = !worker->is_spare || follow_duty(worker);
    struct task *task = btu_poll(worker);
    if (worker->yielder)
        task = requeue_yielder(worker, task);
    if (!task && run_queue_count(&worker->queue, REACH_WORKER)) {
        if (on_duty && btu_steal_in_passing(worker, 1))
            return NULL;
        task = btu_pop_low_priority(worker);
        if (!task) /* the queue holds the yielder, or was robbed: a search needs it empty */
            return NULL;
    }
    if (task)
        btu_lot_signal_backlog(worker);
    else if (on_duty)
        task = btu_search(worker);
    else
        btu_lot_sleep_in_reserve(worker);
    return task;
}

static void settle_in(struct worker *worker)
{
    char name[32];
    snprintf(name, sizeof name, "bthread-%d", worker->index);
    pthread_setname_np(pthread_self(), name);

    worker->errno_address = bthread_errno_location();
    worker->exceptions = __cxa_get_globals ? __cxa_get_globals() : &no_exceptions;
    pthread_getcpuclockid(pthread_self(), &worker->cpu_clock);
    btu_counters_adopt(&worker->counters);
    btu_overflow_prepare_thread(worker);
    fiber_adopt_thread(worker);

    /* They run as on a plain pthread. */
    if (worker->start_function)
        worker->start_function();
    if (worker->tagged_start_function)
        worker->tagged_start_function(worker->group->tag->id);

    btu_this_worker = worker;
    store_relaxed(&worker->last_poll, monotonic_ns());
    store_release(&worker->thread_id, gettid());
    btu_lot_set_awake(worker, true);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    int node = worker->group->node;
    btu_topology_pin(node, worker->ordinal);
    btu_ring_open(&worker->ring, &btu_runtime.topology->nodes[node].cpus);
    store_release(&worker->has_tried_ring, true);
    btu_futex_wake(&worker->has_tried_ring);
    /* Until it is in the runtime's table, wakers and thieves could not find it. */
    for (unsigned steps = 0; runtime_worker_count() <= worker->index;)
        btu_spin_wait(&steps);
    settle_in(worker);
    while (!runtime_is_stopped()) {
        struct task *task = worker->handoff;
        worker->handoff = NULL;
        if (!task)
            task = find_task(worker);
        if (task)
            btu_run_from_scheduler(worker, task);
    }
    atomic_store(&worker->status, WORKER_IN_RESERVE);
    btu_this_worker = NULL;
    return NULL;
}

int btu_workers_on_node(int node)
{
    int count = 0;
    for (int i = 0; i < runtime_worker_count(); i++)
        count += btu_runtime.workers[i]->group->node == node;
    return count;
}

int btu_worker_start(struct group *group, bool is_spare)
{
    const size_t size = sizeof(struct worker) + SIGNAL_STACK_SIZE;
    int index = runtime_worker_count();
    struct worker *worker = index < MAX_WORKERS ? btu_node_map(size, group->node) : NULL;
    if (!worker)
        return EAGAIN;
    worker->signal_stack = worker + 1;
    worker->group = group;
    worker->index = index;
    worker->ordinal = btu_workers_on_node(group->node);
    worker->route = (uint16_t)group->tag->id;
    worker->is_spare = is_spare;
    worker->start_function = load_acquire(&start_function);
    worker->tagged_start_function = load_acquire(&tagged_start_function);
    worker->poll_period = 1;
    store_relaxed(&worker->on_duty, true);
    btu_run_queue_init(&worker->queue);
    btu_timers_init(&worker->timers);
    btu_pool_cache_init(&worker->task_cache, group->node);
    btu_pool_cache_init(&worker->timer_cache, group->node);
    btu_stack_cache_init(&worker->stack_cache, group->node);

    if (btu_thread_start(&worker->thread, THREAD_RUNS_USER_CODE, work, worker) != 0) {
        btu_node_unmap(worker, size);
        return EAGAIN;
    }
    btu_runtime.workers[index] = worker;
    atomic_store(&btu_runtime.worker_count, index + 1);
    if (!is_spare) {
        atomic_fetch_add(&group->worker_count, 1);
        atomic_fetch_add(&group->tag->worker_count, 1);
    }
    /* Its descriptors must not appear later, between the program's close and dup2 or in a fork. */
    while (!load_acquire(&worker->has_tried_ring))
        btu_futex_wait(&(struct futex_watch){&worker->has_tried_ring, false}, 1, NO_DEADLINE);
    btu_monitor_rouse();
    return 0;
}
