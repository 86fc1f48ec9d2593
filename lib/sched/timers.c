#include "sched/timers.h"

#include "sched/park.h"

/* Small enough that the tasks are still in the cache when they are queued. */
enum { EXPIRY_BATCH = 64 };

/* A wake costs as much as forty expiries, so a worker with a crowd of timers wakes at most this
 * often for them. A lone timer gets no slack. */
enum { CROWD = 16 };
#define CROWD_GAP (50 * MICROSECOND)

void btu_timers_init(struct timers *timers)
{
    for (int clock = 0; clock < TIMER_CLOCKS; clock++)
        store_relaxed(&timers->earliest[clock], NEVER);
}

static void refresh_earliest(struct timers *timers, int clock)
{
    store_relaxed(&timers->earliest[clock], btu_wheel_earliest(&timers->wheels[clock]));
}

static unsigned expire_batch(struct timers *timers, int clock, uint64_t now,
                             struct wake_list *wakes)
{
    unsigned expired = 0;
    struct wheel_entry *entry;
    while (expired < EXPIRY_BATCH && (entry = btu_wheel_pop(&timers->wheels[clock], now))) {
        struct timer *timer = container_of(entry, struct timer, entry);
        struct task *task = timer->expire(timer);
        if (task)
            wake_list_add(wakes, task);
        expired++;
    }
    refresh_earliest(timers, clock);
    return expired;
}

static bool expire_clock(struct timers *timers, bool is_owner, int clock, uint64_t now)
{
    bool any = false;
    while (load_relaxed(&timers->earliest[clock]) <= now) {
        if (is_owner)
            biased_lock(&timers->lock);
        else if (!btu_biased_try_visit(&timers->lock))
            break;
        struct wake_list wakes = {0};
        any |= expire_batch(timers, clock, now, &wakes) != 0;
        timers_unlock(timers, is_owner);
        btu_unpark_all(&wakes, true);
    }
    return any;
}

bool btu_timers_expire(struct timers *timers, bool is_owner, uint64_t now)
{
    bool any = expire_clock(timers, is_owner, CLOCK_MONOTONIC, now);
    if (load_relaxed(&timers->earliest[CLOCK_REALTIME]) != NEVER)
        any |= expire_clock(timers, is_owner, CLOCK_REALTIME, clock_ns(CLOCK_REALTIME));
    if (any && is_owner)
        timers->last_expiry = now;
    return any;
}

void btu_timers_prepare_sleep(struct timers *timers)
{
    biased_lock(&timers->lock);
    /* A visitor that keeps adding and deleting would have to wake the owner for each add. */
    if (!timers->visitor_added)
        for (int clock = 0; clock < TIMER_CLOCKS; clock++)
            refresh_earliest(timers, clock);
    timers->visitor_added = false;
    uint64_t pending = timers->wheels[CLOCK_MONOTONIC].count + timers->wheels[CLOCK_REALTIME].count;
    timers->no_wake_before = pending >= CROWD ? timers->last_expiry + CROWD_GAP : 0;
    biased_unlock(&timers->lock);
    btu_biased_lock_unbias(&timers->lock);
}

uint64_t btu_timers_next(struct timers *timers)
{
    uint64_t next = atomic_load(&timers->earliest[CLOCK_MONOTONIC]);
    uint64_t wall_due = atomic_load(&timers->earliest[CLOCK_REALTIME]);
    if (wall_due != NEVER) {
        uint64_t wall_now = clock_ns(CLOCK_REALTIME);
        next = min_u64(next, time_after(monotonic_ns(), max_u64(wall_due, wall_now) - wall_now, 1));
    }
    return max_u64(next, timers->no_wake_before);
}
