#include "sched/monitor.h"

#include "base/futex.h"
#include "base/thread.h"
#include "numa/trim.h"
#include "sched/caches.h"
#include "sched/lot.h"
#include "sched/rescue.h"

#include <linux/sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TICK MILLISECOND
#define TRIM_PERIOD SECOND

/* Under light load, a few idle ticks cost less than being woken for each task. */
enum { IDLE_TICKS = 3 };

enum monitor_state { MONITOR_TICKING, MONITOR_ASLEEP, MONITOR_STOPPED };

static _Atomic uint32_t state;
static pthread_t thread;
static bool is_started;

/* Since Linux 6.12, a thread that asks for a short slice preempts one that computes. */
static void ask_for_short_slice(void)
{
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime, deadline, period;
    } attr = {0};
    if (syscall(SYS_sched_getattr, 0, &attr, sizeof attr, 0) == 0 && attr.policy == SCHED_OTHER) {
        attr.runtime = 100 * MICROSECOND;
        if (attr.nice >= 0) /* keeps the slice from spares; it would also reset a negative nice */
            attr.flags |= SCHED_FLAG_RESET_ON_FORK;
        syscall(SYS_sched_setattr, 0, &attr, 0);
    }
}

static bool all_are_parked(uint64_t since)
{
    for (int i = 0; i < runtime_worker_count(); i++) {
        struct worker *worker = btu_runtime.workers[i];
        if (atomic_load(&worker->status) < WORKER_PARKED ||
            load_relaxed(&worker->last_poll) > since ||
            (worker->is_spare && load_relaxed(&worker->on_duty)))
            return false;
    }
    return true;
}

/* Workers sleep by the monotonic clock, so a step of the wall clock must be noticed here. */
static uint64_t watch_wall_clock(void)
{
    uint64_t now = clock_ns(CLOCK_REALTIME), next = NEVER;
    for (int i = 0; i < runtime_worker_count(); i++) {
        struct worker *worker = btu_runtime.workers[i];
        uint64_t due = atomic_load(&worker->timers.earliest[CLOCK_REALTIME]);
        uint64_t late = time_after(due, 1, TICK);
        if (late <= now)
            btu_lot_wake_worker(worker);
        next = min_u64(next, late);
    }
    return next;
}

static bool change_state(uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(&state, &from, to);
}

static void sleep_until_needed(void)
{
    if (!change_state(MONITOR_TICKING, MONITOR_ASLEEP))
        return;
    RACE_POINT();
    if (all_are_parked(NEVER)) {
        struct deadline until = {watch_wall_clock(), CLOCK_REALTIME};
        if (btu_memory_has_surplus())
            until.ns = min_u64(until.ns, clock_ns(CLOCK_REALTIME) + TRIM_PERIOD);
        btu_futex_wait(&(struct futex_watch){&state, MONITOR_ASLEEP}, 1, until);
    }
    change_state(MONITOR_ASLEEP, MONITOR_TICKING);
}

static void *watch(void *unused)
{
    btu_topology_unpin();
    pthread_setname_np(pthread_self(), "bthread-monitor");
    ask_for_short_slice();
    uint64_t last = monotonic_ns(), trim_at = last + TRIM_PERIOD;
    while (load_relaxed(&state) != MONITOR_STOPPED) {
        btu_futex_wait(&(struct futex_watch){&state, MONITOR_TICKING}, 1,
                       (struct deadline){last + TICK, CLOCK_MONOTONIC});
        uint64_t now = monotonic_ns();
        btu_rescue_tick(now, now - last);
        watch_wall_clock();
        if (now >= trim_at && !btu_memory_trim()) {
            trim_at = now + TRIM_PERIOD;
            if (btu_memory_has_surplus())
                btu_request_empty_caches();
        }
        last = now;
        if (now < trim_at && all_are_parked(now - IDLE_TICKS * TICK)) {
            sleep_until_needed();
            last = monotonic_ns();
        }
    }
    return unused;
}

int btu_monitor_start(void)
{
    is_started = btu_thread_start(&thread, THREAD_IS_INTERNAL, watch, NULL) == 0;
    return is_started ? 0 : EAGAIN;
}

bool btu_monitor_is_started(void)
{
    return is_started;
}

void btu_monitor_rouse(void)
{
    if (atomic_load(&state) == MONITOR_ASLEEP && change_state(MONITOR_ASLEEP, MONITOR_TICKING))
        btu_futex_wake(&state);
}

void btu_monitor_stop(void)
{
    atomic_store(&state, MONITOR_STOPPED);
    btu_futex_wake(&state);
    pthread_join(thread, NULL);
}

void btu_monitor_forget(void)
{
    is_started = false;
    store_relaxed(&state, MONITOR_TICKING);
}
