/* The one way to wait, for bthreads and plain pthreads alike.
 *
 *   waiter                                    waker
 *   park_prepare(self, ...)
 *   publish self (under some lock)            find the task (under that lock)
 *                                             if (park_claim(task, token)) unlink it
 *   outcome = btu_park(self, ...)             btu_unpark(task), best after unlocking
 *   unless woken, unlink self (under the lock)
 *
 * A wait with a deadline, an interrupt or several wakers is contested: park_prepare sets
 * TASK_CLAIMABLE, and whoever clears it (waker, timer, interrupter or park_cancel) has won, writes
 * the outcome and alone unparks the task. A waker that loses has spent nothing and tries the next
 * waiter. Any other wait has one possible waker and costs no locked instruction.
 *
 * Barriers: publishing must release, and finding acquire. Unparking releases to btu_park's return,
 * which never comes before it, nor spuriously. The unpark may come before the park.
 *
 * A waiter must not leave, or prepare again, while a waker may still call park_claim for the old
 * wait: unlinking under the wakers' lock sees to that. It must not park in any other way between
 * park_prepare and btu_park.
 */
#ifndef BTU_SCHED_PARK_H
#define BTU_SCHED_PARK_H

#include "sched/task.h"

enum park_flags {
    PARK_INTERRUPTIBLE = 1 << 0, /* by bthread_interrupt; signals never end a park */
    PARK_TIMED = 1 << 1,         /* btu_park will get a deadline */
    PARK_MANY_WAKERS = 1 << 2,   /* not ordered by one lock; also needed for park_cancel */
};

/* Outcomes. Those from 0 up are a waker's token. */
enum { PARK_TIMED_OUT = -1, PARK_INTERRUPTED = -2 };

static inline unsigned park_flags_for(struct deadline deadline)
{
    return deadline.ns == NEVER ? 0 : PARK_TIMED;
}

/* Returns false, with nothing prepared, if it used up a pending interrupt instead. */
static inline bool park_prepare(struct task *self, unsigned flags)
{
    if (self->kind == TASK_PLAIN_PTHREAD)
        flags &= ~(unsigned)PARK_INTERRUPTIBLE;
    self->contested = flags != 0;
    if (!flags)
        return true;
    uint64_t state = load_relaxed(&self->state), next;
    do {
        if (!(flags & PARK_INTERRUPTIBLE))
            next = state | TASK_CLAIMABLE;
        else if (state & TASK_INTERRUPT_PENDING)
            next = state & ~(uint64_t)TASK_INTERRUPT_PENDING;
        else
            next = state | TASK_CLAIMABLE | TASK_INTERRUPTIBLE;
    } while (!atomic_compare_exchange_weak_explicit(&self->state, &state, next,
                                                    memory_order_acq_rel, memory_order_relaxed));
    return next & TASK_CLAIMABLE;
}

/* On true the caller must unpark the task. */
static inline bool park_claim(struct task *task, int outcome)
{
    if (task->contested) {
        uint64_t state = load_acquire(&task->state);
        do {
            if (!(state & TASK_CLAIMABLE))
                return false;
        } while (!atomic_compare_exchange_weak_explicit(
            &task->state, &state, state & ~(uint64_t)(TASK_CLAIMABLE | TASK_INTERRUPTIBLE),
            memory_order_acq_rel, memory_order_acquire));
    }
    task->outcome = outcome;
    return true;
}

/* Backs out after park_prepare. On false another party has won, and the caller must btu_park to
 * learn the outcome. An uncontested waiter may back out only if no waker can have found it. */
static inline bool park_cancel(struct task *self)
{
    return park_claim(self, 0);
}

/* Returns the outcome. Keeps errno. */
int btu_park(struct task *self, enum wait_reason reason);
/* The same; unless the deadline is NEVER, park_prepare was given PARK_TIMED. */
int btu_park_until(struct task *self, enum wait_reason reason, struct deadline deadline);

/* Makes a claimed task ready. From any thread; never switches or blocks; keeps errno. */
void btu_unpark(struct task *task);

/* Claimed tasks, gathered under a lock to be unparked after it. Zero is empty. */
struct wake_list {
    struct list *first, *last;
};

static inline void wake_list_add(struct wake_list *wakes, struct task *task)
{
    task->link.next = NULL;
    if (wakes->first)
        wakes->last->next = &task->link;
    else
        wakes->first = &task->link;
    wakes->last = &task->link;
}

/* Unparks in order and empties the list. Without `signal`, as BTHREAD_NOSIGNAL, a worker wakes no
 * other worker for them before bthread_flush. */
void btu_unpark_all(struct wake_list *wakes, bool signal);

#endif
