#include "sched/park.h"

#include "base/futex.h"
#include "sched/lifetime.h"
#include "sched/runtime.h"
#include "sched/switch.h"

#include <bthread/bthread.h>

/* task->thread_word, for a waiter that blocks its thread. The waker exchanges in UNPARKED. */
enum { THREAD_AWAKE, THREAD_ASLEEP, THREAD_UNPARKED };

/* A sleep and a wake cost about this much, so a thread whose waits are shorter spins. */
#define THREAD_SPIN (30 * MICROSECOND)

_Thread_local struct task btu_plain_thread;
static _Thread_local bool waits_are_short;
/* A spin in vain may have kept the waker off the CPU. Each doubles the waits that go without one.
 */
enum { MOST_SPINLESS_WAITS = 256 };
static _Thread_local unsigned spinless_waits, spinless_waits_left;

OPAQUE struct task *btu_task_self(void)
{
    return this_task();
}

static void spin_for_unpark(struct task *self, uint64_t until)
{
    while (load_relaxed(&self->thread_word) == THREAD_AWAKE && monotonic_ns() < until)
        cpu_relax();
    if (load_relaxed(&self->thread_word) != THREAD_AWAKE)
        spinless_waits /= 2;
    else
        spinless_waits_left = spinless_waits = min_u64(2 * spinless_waits + 1, MOST_SPINLESS_WAITS);
}

static OPAQUE int park_thread(struct task *self, enum wait_reason reason, struct deadline deadline)
{
    store_relaxed(&self->wait_reason, reason);
    if (self->kind == TASK_STACKLESS)
        btu_lot_signal_backlog(task_worker(self));
    uint64_t began = monotonic_ns();
    if (spinless_waits_left)
        spinless_waits_left--;
    else if (waits_are_short && reason != WAIT_SLEEP && btu_topology()->usable_cpus > 1)
        spin_for_unpark(self, began + THREAD_SPIN);

    uint32_t awake = THREAD_AWAKE;
    if (atomic_compare_exchange_strong(&self->thread_word, &awake, THREAD_ASLEEP)) {
        struct futex_watch watch = {&self->thread_word, THREAD_ASLEEP};
        while (load_acquire(&self->thread_word) == THREAD_ASLEEP) {
            if (btu_futex_wait(&watch, 1, deadline) != ETIMEDOUT)
                continue;
            RACE_POINT();
            if (park_claim(self, PARK_TIMED_OUT))
                break;
            deadline = NO_DEADLINE; /* the winner is about to unpark it */
        }
        waits_are_short = monotonic_ns() - began < 3 * THREAD_SPIN;
    }
    store_relaxed(&self->thread_word, THREAD_AWAKE);
    store_relaxed(&self->wait_reason, WAIT_NONE);
    return self->outcome;
}

static void unpark_thread(struct task *task)
{
    if (atomic_exchange(&task->thread_word, THREAD_UNPARKED) == THREAD_ASLEEP)
        btu_futex_wake(&task->thread_word);
}

static OPAQUE int park_task(struct worker *worker, struct task *self)
{
    return switch_to(worker, self, pick_next(worker));
}

OPAQUE int btu_park(struct task *self, enum wait_reason reason)
{
    if (unlikely(self->kind != TASK_STACKED))
        return park_thread(self, reason, NO_DEADLINE);
    struct worker *worker = btu_this_worker;
    store_relaxed(&self->wait_reason, reason);
    struct turn next = try_pick_quickly(worker, self, false);
    return likely(next.context) ? switch_quickly(worker, self, next) : park_task(worker, self);
}

static struct task *time_out(struct timer *timer)
{
    struct task *task = container_of(timer, struct task, timer);
    bool won = park_claim(task, PARK_TIMED_OUT);
    RACE_POINT();
    store_release(&timer->home, NULL);
    return won ? task : NULL;
}

OPAQUE int btu_park_until(struct task *self, enum wait_reason reason, struct deadline deadline)
{
    if (deadline.ns == NEVER)
        return btu_park(self, reason);
    if (unlikely(self->kind != TASK_STACKED))
        return park_thread(self, reason, deadline);
    struct timers *timers = &task_worker(self)->timers;
    self->timer.expire = time_out;
    timers_add(timers, true, &self->timer, deadline);

    int outcome = btu_park(self, reason);

    if (load_acquire(&self->timer.home)) {
        bool is_owner = timers == &task_worker(self)->timers;
        timers_lock(timers, is_owner);
        if (load_relaxed(&self->timer.home))
            timers_remove(timers, &self->timer);
        timers_unlock(timers, is_owner);
    }
    return outcome;
}

OPAQUE void btu_unpark(struct task *task)
{
    if (likely(task->kind == TASK_STACKED))
        make_ready(btu_this_worker, task, QUEUE_BACK, true);
    else
        unpark_thread(task);
}

OPAQUE void btu_unpark_all(struct wake_list *wakes, bool signal)
{
    struct worker *worker = btu_this_worker;
    size_t count = 0;
    for (struct list *link = wakes->first; link; count++) {
        struct task *task = task_of_link(link);
        link = link->next;
        if (likely(task->kind == TASK_STACKED))
            make_ready(worker, task, QUEUE_BACK, note_signal(worker, signal || !worker));
        else
            unpark_thread(task);
    }
    wakes->first = NULL;
    if (unlikely(count >= LOOT_LIMIT) && worker && signal)
        btu_lot_broadcast(worker->group, count);
}

/* Wins the present wait if it is interruptible, else leaves the mark for the next one. */
static int interrupt(bthread_t id, uint64_t also_set)
{
    const uint64_t waiting = TASK_CLAIMABLE | TASK_INTERRUPTIBLE;
    struct task *task = task_of_id(id);
    if (!task)
        return EINVAL;
    runtime_start();
    uint64_t state = load_acquire(&task->state), next;
    do {
        if (!state_has(state, id, TASK_LIVE))
            return EINVAL;
        next = state & TASK_INTERRUPTIBLE ? state & ~waiting : state | TASK_INTERRUPT_PENDING;
    } while (!atomic_compare_exchange_weak(&task->state, &state, next | also_set));
    if (state & TASK_INTERRUPTIBLE) {
        RACE_POINT();
        task->outcome = PARK_INTERRUPTED;
        btu_unpark(task);
    }
    return 0;
}

BTU_API int bthread_interrupt(bthread_t id)
{
    return interrupt(id, 0);
}

BTU_API int bthread_stop(bthread_t id)
{
    return interrupt(id, TASK_STOPPED);
}

BTU_API int bthread_stopped(bthread_t id)
{
    struct task *task = task_of_id(id);
    uint64_t state = task ? load_acquire(&task->state) : 0;
    return !state_has(state, id, TASK_LIVE) || (state & TASK_STOPPED);
}
