/* The parking lot: which of a group's workers are idle, and how they sleep and are woken.
 *
 * status     it is                                       looks at
 * RUNNING    running tasks                               the inboxes, at each poll
 * SPINNING   searching, or has been woken to search      the inboxes and its peers' queues
 * NAPPING    asleep for 100 us; at most one a group      the same, when it wakes
 * PARKED     asleep until woken                          nothing
 *
 * The census counts the last three. A worker falls asleep and is listed as awake again under
 * `lot_lock`; whoever wakes it counts it as SPINNING at once, so that the next waker does nothing.
 *
 * No wake-up is lost, because each side writes before it reads:
 *
 *   pusher                          the last searcher, before it sleeps or runs a task
 *   push the task                   leave the census (a sequentially consistent RMW)
 *   read the census; if nobody      look again; if there is a task, stay awake or wake another
 *   searches, wake a worker
 *
 * An inbox push is a sequentially consistent RMW. A run queue push is plain stores under a biased
 * lock, so the searcher pays for the barrier: it synchronizes with each awake peer's lock before it
 * reads that peer's count.
 *
 * Between nodes `sleeping_nodes` plays the census's part. A pusher whose own group has no idle
 * worker clears a bit and wakes a worker there; that group's last searcher sets the bit again, and
 * then looks at the queues of the groups that have no idle worker.
 *
 * A sleeper reads its own and its group's `wake_word` before it stores its status; a waker
 * increments one of them after reading the status. So a wake that comes before the system call
 * still ends it.
 */
#ifndef BTU_SCHED_LOT_H
#define BTU_SCHED_LOT_H

#include "sched/types.h"

enum { CENSUS_BITS = 16 };

static inline uint64_t census_unit(enum worker_status status)
{
    return UINT64_C(1) << (CENSUS_BITS * (status - WORKER_SPINNING));
}

static inline unsigned census_count(uint64_t census, enum worker_status status)
{
    return (uint16_t)(census / census_unit(status));
}

static inline bool census_has_searcher(uint64_t census)
{
    return census % census_unit(WORKER_PARKED) != 0;
}

static inline bool other_nodes_sleep(struct group *group)
{
    return group->other_nodes && (atomic_load(&group->tag->sleeping_nodes) & group->other_nodes);
}

/* Wakes a worker to steal tasks of that reach from a queue in `group`, unless one is searching. */
void btu_lot_wake_thief(struct group *group, enum reach reach);

/* After a push to the worker's own queue. */
static ALWAYS_INLINE void lot_signal(struct worker *worker, enum reach reach)
{
    struct group *group = worker->group;
    uint64_t census = atomic_load(&group->census);
    if (likely(census_has_searcher(census)))
        return;
    if (likely(!census) && !other_nodes_sleep(group))
        return;
    if (!worker->polling)
        btu_lot_wake_thief(group, reach);
}

/* The same, for whatever its queue holds. */
void btu_lot_signal_backlog(struct worker *worker);

/* After a push to one of the group's inboxes. */
void btu_lot_signal_mail(struct group *group);

/* After a sequentially consistent write that this worker alone must see. */
void btu_lot_wake_worker(struct worker *worker);

/* The same after any other write, such as a visitor's push, at the price of a system call. */
void btu_lot_ring_bell(struct worker *worker);

/* Wakes all the group's parked workers in one call, if `tasks` are enough to employ them. */
void btu_lot_broadcast(struct group *group, size_t tasks);

void btu_lot_wake_everyone(void);

void btu_lot_begin_search(struct worker *worker);
void btu_lot_end_search(struct worker *worker);

/* A SPINNING worker sleeps: as the group's napper if `watch_peers` and there is none, else parked.
 * It may return at once, and is SPINNING again. */
void btu_lot_sleep(struct worker *worker, bool watch_peers);

/* A spare that is off duty sleeps, for its own inbox, timers and ring alone. */
void btu_lot_sleep_in_reserve(struct worker *worker);

/* Lists a RUNNING worker as one that may have tasks to steal, or not. */
void btu_lot_set_awake(struct worker *worker, bool awake);

#endif
