/* A record is PENDING (in a wheel: `timer.home` is set), then DUE (in `due`), then RUNNING, then
 * free. It leaves PENDING under its home's lock and DUE under `lock`, which is the inner one. The
 * version tells a stale id, as for tasks. */
#include "sched/callbacks.h"

#include "base/thread.h"
#include "sched/lifetime.h"
#include "sched/park.h"
#include "sched/runtime.h"
#include "sched/worker.h"

#include <bthread/unstable.h>
#include <stdlib.h>

enum phase { PHASE_PENDING = 1 << 0, PHASE_DUE = 1 << 1, PHASE_RUNNING = 1 << 2 };

struct callback {
    _Atomic uint64_t state;
    struct timer timer;
    void (*function)(void *);
    void *argument;
};

struct pool btu_callback_pool = POOL_INIT_TRIMMED(sizeof(struct callback), sizeof(uint64_t));

static struct spinlock lock;
static struct list due = LIST_INITIALIZER(due);
static struct task *idle_runner;
static _Atomic bool has_runner;
static uint64_t generation;

static void set_phase(struct callback *callback, uint64_t phase)
{
    store_release(&callback->state, (load_relaxed(&callback->state) & VERSION_MASK) | phase);
}

static struct task *become_due(struct timer *timer)
{
    spin_lock(&lock);
    set_phase(container_of(timer, struct callback, timer), PHASE_DUE);
    store_release(&timer->home, NULL);
    list_push_back(&due, &timer->entry.link);
    struct task *runner = idle_runner;
    idle_runner = NULL;
    spin_unlock(&lock);
    return runner;
}

static struct callback *wait_for_due(struct task *self)
{
    spin_lock(&lock);
    while (list_is_empty(&due)) {
        park_prepare(self, 0);
        idle_runner = self;
        spin_unlock(&lock);
        btu_park(self, WAIT_SLEEP);
        spin_lock(&lock);
    }
    struct callback *callback = container_of(due.next, struct callback, timer.entry.link);
    list_remove(due.next);
    set_phase(callback, PHASE_RUNNING);
    spin_unlock(&lock);
    return callback;
}

static void *run_callbacks(void *unused)
{
    btu_topology_unpin();
    pthread_setname_np(pthread_self(), "bthread-timers");
    btu_call_start_function();
    for (const uint64_t own = generation; own == generation;) {
        struct callback *callback = wait_for_due(btu_task_self());
        callback->function(callback->argument);
        set_phase(callback, 0);
        btu_pool_free(&btu_callback_pool, callback);
    }
    exit(0); /* the callback has forked, and this is the child */
    return unused;
}

static SLOW_PATH int start_runner(void)
{
    btu_runtime_lock();
    pthread_t thread;
    if (!load_relaxed(&has_runner) &&
        btu_thread_start(&thread, THREAD_RUNS_USER_CODE, run_callbacks, NULL) == 0) {
        pthread_detach(thread);
        store_release(&has_runner, true);
    }
    btu_runtime_unlock();
    return load_relaxed(&has_runner) ? 0 : ENOMEM;
}

/* Other threads spread over the workers, each keeping to one. */
static OPAQUE struct worker *keeper_for_this_thread(void)
{
    static _Atomic unsigned threads_seen;
    static _Thread_local unsigned number;
    if (!number)
        number = atomic_fetch_add(&threads_seen, 1) + 1;
    struct worker *keeper = btu_runtime.workers[(number - 1) % (unsigned)runtime_worker_count()];
    return keeper->is_spare ? btu_runtime.workers[0] : keeper;
}

BTU_API int bthread_timer_add(bthread_timer_t *id, struct timespec time, void (*function)(void *),
                              void *argument)
{
    struct deadline deadline;
    if (unlikely(!id || !function || deadline_from_timespec(&deadline, CLOCK_REALTIME, &time)))
        return EINVAL;
    int error = runtime_start();
    if (unlikely(!error && !load_acquire(&has_runner)))
        error = start_runner();
    if (unlikely(error))
        return error;
    struct worker *worker = btu_this_worker;
    struct callback *callback = likely(worker) ? pool_get(&btu_callback_pool, &worker->timer_cache)
                                               : btu_pool_alloc(&btu_callback_pool);
    if (unlikely(!callback))
        return ENOMEM;

    callback->function = function;
    callback->argument = argument;
    callback->timer.expire = become_due;
    uint64_t version = next_version(load_relaxed(&callback->state));
    store_release(&callback->state, version | PHASE_PENDING);
    *id = version | pool_slot(&btu_callback_pool, callback);
    if (likely(worker)) {
        timers_add(&worker->timers, true, &callback->timer, deadline);
    } else {
        struct worker *keeper = keeper_for_this_thread();
        if (timers_add(&keeper->timers, false, &callback->timer, deadline))
            btu_lot_wake_worker(keeper);
    }
    return 0;
}

static ALWAYS_INLINE bool cancel_pending(struct worker *worker, struct callback *callback,
                                         uint64_t id)
{
    struct timers *home = load_acquire(&callback->timer.home);
    if (unlikely(!home || home->abandoned))
        return false;
    bool is_owner = worker && home == &worker->timers;
    timers_lock(home, is_owner);
    bool is_pending = load_acquire(&callback->timer.home) == home &&
                      state_has(load_acquire(&callback->state), id, PHASE_PENDING);
    if (likely(is_pending)) {
        timers_remove(home, &callback->timer);
        set_phase(callback, 0);
    }
    timers_unlock(home, is_owner);
    return is_pending;
}

/* Returns as bthread_timer_del does. */
static SLOW_PATH int cancel_due(struct callback *callback, uint64_t id)
{
    spin_lock(&lock);
    uint64_t state = load_acquire(&callback->state);
    if (state_has(state, id, PHASE_DUE)) {
        list_remove(&callback->timer.entry.link);
        set_phase(callback, 0);
    }
    spin_unlock(&lock);
    if (state_has(state, id, PHASE_DUE))
        return 0;
    return state_has(state, id, PHASE_RUNNING) ? 1 : EINVAL;
}

BTU_API int bthread_timer_del(bthread_timer_t id)
{
    struct callback *callback = pool_at(&btu_callback_pool, (uint32_t)id);
    if (unlikely(!callback || !state_has(load_acquire(&callback->state), id, UINT32_MAX)))
        return EINVAL;
    struct worker *worker = btu_this_worker;
    int result = likely(cancel_pending(worker, callback, id)) ? 0 : cancel_due(callback, id);
    if (unlikely(result != 0))
        return result;
    if (likely(worker))
        pool_put(&btu_callback_pool, &worker->timer_cache, callback);
    else
        btu_pool_free(&btu_callback_pool, callback);
    return 0;
}

/* Holding `lock` across the fork has kept `due` whole. */
void btu_callbacks_after_fork(bool in_child)
{
    if (in_child) {
        LIST_FOR_EACH (link, &due)
            set_phase(container_of(link, struct callback, timer.entry.link), 0);
        list_init(&due);
        idle_runner = NULL;
        store_relaxed(&has_runner, false);
        generation++;
    }
    spin_unlock(&lock);
}

void btu_callbacks_before_fork(void)
{
    spin_lock(&lock);
}
