/* A worker's deadlines: a wheel for each clock, under a biased lock of their own. */
#ifndef BTU_SCHED_TIMERS_H
#define BTU_SCHED_TIMERS_H

#include "base/biased_lock.h"
#include "sched/task.h"

enum { TIMER_CLOCKS = 2 };
_Static_assert(CLOCK_REALTIME < TIMER_CLOCKS && CLOCK_MONOTONIC < TIMER_CLOCKS, "used as indices");

struct timers {
    struct biased_lock lock;
    _Atomic uint64_t earliest[TIMER_CLOCKS]; /* lower bounds, readable without the lock */
    uint64_t last_expiry, no_wake_before;    /* the owner's */
    bool visitor_added;
    bool abandoned; /* the parent's, seen from a forked child */
    struct wheel wheels[TIMER_CLOCKS];
};

static ALWAYS_INLINE void timers_lock(struct timers *timers, bool is_owner)
{
    if (likely(is_owner))
        biased_lock(&timers->lock);
    else
        btu_biased_visit(&timers->lock);
}

static ALWAYS_INLINE void timers_unlock(struct timers *timers, bool is_owner)
{
    if (likely(is_owner))
        biased_unlock(&timers->lock);
    else
        btu_biased_end_visit(&timers->lock);
}

/* Returns whether it is due before all the others. A visitor must then wake the owner. */
static ALWAYS_INLINE bool timers_add(struct timers *timers, bool is_owner, struct timer *timer,
                                     struct deadline deadline)
{
    timer->entry.due = deadline.ns;
    timer->clock = (uint8_t)deadline.clock;
    timers_lock(timers, is_owner);
    store_relaxed(&timer->home, timers);
    wheel_add(&timers->wheels[deadline.clock], &timer->entry);
    bool is_first = deadline.ns < load_relaxed(&timers->earliest[deadline.clock]);
    if (is_first && is_owner)
        store_relaxed(&timers->earliest[deadline.clock], deadline.ns);
    else if (is_first)
        atomic_store(&timers->earliest[deadline.clock], deadline.ns);
    if (!is_owner)
        timers->visitor_added = true;
    timers_unlock(timers, is_owner);
    return is_first;
}

/* Under the lock, for a timer whose home this is. */
static ALWAYS_INLINE void timers_remove(struct timers *timers, struct timer *timer)
{
    wheel_remove(&timers->wheels[timer->clock], &timer->entry);
    store_relaxed(&timer->home, NULL);
}

void btu_timers_init(struct timers *timers);

/* Expires what is due and unparks its waiters; `now` is monotonic. A visitor may give up. Returns
 * whether any timer expired. */
bool btu_timers_expire(struct timers *timers, bool is_owner, uint64_t now);

/* The owner is about to sleep: forgets the deadlines of removed timers and gives up its bias. */
void btu_timers_prepare_sleep(struct timers *timers);

/* When the owner must wake for a deadline of either clock, on the monotonic one. */
uint64_t btu_timers_next(struct timers *timers);

#endif
