#include "sched/lot.h"

#include "base/futex.h"
#include "sched/gather.h"
#include "sched/monitor.h"

#define NAP (100 * MICROSECOND)
#define STACK_RETRY MILLISECOND

/* Beyond this many awake peers, waking a worker costs less than finding out whether to. */
enum { PEERS_WORTH_CHECKING = 4 };

void btu_lot_set_awake(struct worker *worker, bool awake)
{
    _Atomic uint64_t *word = &worker->group->awake[worker->index / 64];
    uint64_t bit = UINT64_C(1) << (worker->index % 64);
    if (awake)
        atomic_fetch_or(word, bit);
    else
        atomic_fetch_and(word, ~bit);
}

/* Under `lot_lock`. */
static void list_as_spinning(struct worker *worker)
{
    struct group *group = worker->group;
    enum worker_status status = load_relaxed(&worker->status);
    if (status == WORKER_NAPPING)
        group->napper = NULL;
    else
        list_remove(&worker->lot_link);
    atomic_fetch_add(&group->census, census_unit(WORKER_SPINNING) - census_unit(status));
    atomic_store(&worker->status, WORKER_SPINNING);
}

void btu_lot_ring_bell(struct worker *worker)
{
    RACE_POINT();
    atomic_fetch_add(&worker->wake_word, 1);
    btu_futex_wake(&worker->wake_word);
    btu_ring_kick(&worker->ring);
    btu_count(COUNTER_WAKES, 1);
}

static struct worker *latest_parked(struct group *group)
{
    if (list_is_empty(&group->parked))
        return NULL;
    return container_of(group->parked.next, struct worker, lot_link);
}

/* Returns whether the group has a searcher now. */
static bool ensure_searcher(struct group *group, bool napper_suffices)
{
    spin_lock(&group->lot_lock);
    bool searching = census_count(atomic_load(&group->census), WORKER_SPINNING) ||
                     (napper_suffices && group->napper);
    struct worker *sleeper = NULL;
    if (!searching)
        sleeper = group->napper ? group->napper : latest_parked(group);
    if (sleeper)
        list_as_spinning(sleeper);
    spin_unlock(&group->lot_lock);
    if (sleeper) {
        btu_lot_ring_bell(sleeper);
        btu_monitor_rouse(); /* here, it does not delay the woken worker's first task */
    }
    return searching || sleeper;
}

void btu_lot_wake_thief(struct group *group, enum reach reach)
{
    uint64_t census = atomic_load(&group->census);
    if (census_has_searcher(census) || (census && ensure_searcher(group, true)))
        return;
    if (reach != REACH_TAG)
        return;
    _Atomic uint64_t *sleeping = &group->tag->sleeping_nodes;
    for (int rank = 1; rank < btu_runtime.topology->node_count; rank++) {
        struct group *other = group_by_distance(group, rank);
        uint64_t bit = UINT64_C(1) << other->node;
        if ((atomic_load(sleeping) & bit) && (atomic_fetch_and(sleeping, ~bit) & bit) &&
            ensure_searcher(other, true))
            return;
    }
}

void btu_lot_signal_backlog(struct worker *worker)
{
    if (keeps_backlog(worker, load_relaxed(&worker->last_poll)))
        return;
    if (run_queue_count(&worker->queue, REACH_TAG))
        lot_signal(worker, REACH_TAG);
    else if (run_queue_count(&worker->queue, REACH_NODE))
        lot_signal(worker, REACH_NODE);
}

void btu_lot_signal_mail(struct group *group)
{
    RACE_POINT();
    uint64_t census = atomic_load(&group->census);
    if (!census || census_count(census, WORKER_SPINNING))
        return;
    /* A napper means busy peers, and one of those polls about as soon as a wake would take. */
    if (!census_count(census, WORKER_NAPPING) || !group_next_awake(group, 0))
        ensure_searcher(group, false);
}

void btu_lot_wake_worker(struct worker *worker)
{
    /* One that is listed as SPINNING but still asleep has a wake on its way. */
    if (atomic_load(&worker->status) >= WORKER_NAPPING)
        btu_lot_ring_bell(worker);
}

void btu_lot_broadcast(struct group *group, size_t tasks)
{
    unsigned parked = census_count(atomic_load(&group->census), WORKER_PARKED);
    if (parked < 2 || parked > tasks || parked >= (unsigned)btu_runtime.topology->usable_cpus ||
        !btu_futex_has_waitv() || !btu_ring_wakes_by_futex())
        return;
    spin_lock(&group->lot_lock);
    for (struct worker *sleeper; (sleeper = latest_parked(group));)
        list_as_spinning(sleeper);
    spin_unlock(&group->lot_lock);
    atomic_fetch_add(&group->wake_word, 1);
    btu_futex_wake(&group->wake_word);
    btu_count(COUNTER_WAKES, 1);
}

void btu_lot_wake_everyone(void)
{
    for (int i = 0; i < runtime_worker_count(); i++)
        btu_lot_wake_worker(btu_runtime.workers[i]);
}

/* The last searcher's second look. True also if there are more than `most_peers` to look at. */
static bool peers_may_have_tasks(struct worker *worker, unsigned most_peers)
{
    struct group *home = worker->group;
    uint64_t bit = UINT64_C(1) << home->node;
    if (!(atomic_load(&home->tag->sleeping_nodes) & bit))
        atomic_fetch_or(&home->tag->sleeping_nodes, bit);
    RACE_POINT();
    for (int rank = 0; rank < btu_runtime.topology->node_count; rank++) {
        struct group *group = group_by_distance(home, rank);
        if (rank && atomic_load(&group->census))
            continue;
        for (struct worker *peer = group_next_awake(group, 0); peer;
             peer = group_next_awake(group, (unsigned)peer->index + 1)) {
            enum reach reach = rank ? REACH_TAG : REACH_NODE;
            if (peer == worker || keeps_backlog(peer, load_relaxed(&worker->last_poll)))
                continue;
            if (!most_peers-- || run_queue_count(&peer->queue, reach))
                return true;
            btu_biased_lock_synchronize(&peer->queue.lock);
            if (run_queue_count(&peer->queue, reach))
                return true;
        }
    }
    return false;
}

void btu_lot_begin_search(struct worker *worker)
{
    store_relaxed(&worker->status, WORKER_SPINNING);
    atomic_fetch_add(&worker->group->census, census_unit(WORKER_SPINNING));
}

void btu_lot_end_search(struct worker *worker)
{
    struct group *group = worker->group;
    store_relaxed(&worker->status, WORKER_RUNNING);
    uint64_t unit = census_unit(WORKER_SPINNING);
    uint64_t census = atomic_fetch_sub(&group->census, unit) - unit;
    RACE_POINT();
    if (group_has_mail(group))
        btu_lot_signal_mail(group);
    if (census_has_searcher(census))
        return;
    btu_lot_signal_backlog(worker);
    bool sleepers = census || other_nodes_sleep(group);
    if (sleepers && !census_has_searcher(atomic_load(&group->census)) &&
        peers_may_have_tasks(worker, PEERS_WORTH_CHECKING))
        btu_lot_wake_thief(group, REACH_TAG);
}

static void prepare_sleep(struct worker *worker, struct futex_watch words[FUTEX_WATCH_MAX])
{
    RACE_POINT();
    btu_timers_prepare_sleep(&worker->timers);
    btu_biased_lock_unbias(&worker->queue.lock);
    btu_lot_set_awake(worker, false);
    words[0].word = &worker->wake_word;
    words[1].word = &worker->group->wake_word;
    for (int i = 0; i < FUTEX_WATCH_MAX; i++)
        words[i].expected = atomic_load(words[i].word);
}

/* The status says asleep. Sleeps unless something has come for this worker alone. */
static void sleep_unless_needed(struct worker *worker, const struct futex_watch *words,
                                uint64_t until)
{
    if (inbox_has_mail(&worker->inbox) || run_queue_count(&worker->queue, REACH_WORKER) ||
        atomic_load(&worker->must_empty_caches) || runtime_is_stopped())
        return;
    if (atomic_load(&btu_runtime.starved_count))
        until = min_u64(until, monotonic_ns() + STACK_RETRY);
    uint64_t next_timer = btu_timers_next(&worker->timers);
    until = min_u64(until, next_timer);
    RACE_POINT();
    if (ring_is_open(&worker->ring) && (next_timer != NEVER || ring_is_busy(&worker->ring)))
        btu_ring_sleep(&worker->ring, words, until);
    else
        btu_futex_wait(words, FUTEX_WATCH_MAX, (struct deadline){until, CLOCK_MONOTONIC});
}

void btu_lot_sleep(struct worker *worker, bool watch_peers)
{
    struct group *group = worker->group;
    struct futex_watch words[FUTEX_WATCH_MAX];
    prepare_sleep(worker, words);

    spin_lock(&group->lot_lock);
    enum worker_status status = watch_peers && !group->napper ? WORKER_NAPPING : WORKER_PARKED;
    if (status == WORKER_NAPPING)
        group->napper = worker;
    else
        list_push_front(&group->parked, &worker->lot_link);
    atomic_store(&worker->status, status);
    uint64_t change = census_unit(status) - census_unit(WORKER_SPINNING);
    uint64_t census = atomic_fetch_add(&group->census, change) + change;
    spin_unlock(&group->lot_lock);
    RACE_POINT();

    bool needed = !atomic_load(&worker->on_duty) ||
                  (!census_count(census, WORKER_SPINNING) && group_has_mail(group)) ||
                  (!census_has_searcher(census) && peers_may_have_tasks(worker, MAX_WORKERS));
    if (!needed)
        sleep_unless_needed(worker, words, status == WORKER_NAPPING ? monotonic_ns() + NAP : NEVER);

    if (load_acquire(&worker->status) != WORKER_SPINNING) {
        spin_lock(&group->lot_lock);
        if (load_relaxed(&worker->status) != WORKER_SPINNING)
            list_as_spinning(worker);
        spin_unlock(&group->lot_lock);
    }
    btu_lot_set_awake(worker, true);
    btu_monitor_rouse();
}

void btu_lot_sleep_in_reserve(struct worker *worker)
{
    btu_stack_cache_drain(&worker->stack_cache); /* spares are many, and may never run again */
    struct futex_watch words[FUTEX_WATCH_MAX];
    prepare_sleep(worker, words);
    atomic_store(&worker->status, WORKER_IN_RESERVE);
    if (!atomic_load(&worker->on_duty))
        sleep_unless_needed(worker, words, NEVER);
    atomic_store(&worker->status, WORKER_RUNNING);
    btu_lot_set_awake(worker, true);
    btu_monitor_rouse();
}
