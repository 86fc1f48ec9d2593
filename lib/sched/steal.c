/* Moving a task costs a few cache misses, more than a short task takes to run. So a thief looks
 * twice, steals only what its victim would not reach soon, and backs off when it did not pay. */
#include "sched/steal.h"

#include "sched/gather.h"
#include "sched/lot.h"
#include "sched/poll.h"

#define LOOK_GAP (1500 * UINT64_C(1))
#define REMOTE_PATIENCE (10 * MICROSECOND)
#define LONG_STALL (50 * MICROSECOND)

#define STEAL_COST MICROSECOND
#define MOVE_COST UINT64_C(500) /* a task */
#define BACKOFF_SHORTEST (4 * MICROSECOND)
#define BACKOFF_LONGEST MILLISECOND

#define SPIN_LONGEST (64 * MICROSECOND)
#define LOST_SLICE MILLISECOND
#define SPIN_ABSTINENCE (100 * MILLISECOND)
#define SHORT_IDLE (100 * MICROSECOND)

enum { PEERS_A_LOOK = 8, LARGE_BACKLOG = 16, REMOTE_BACKLOG = 4, CPUS_A_SPINNER = 4 };

struct sighting {
    uint64_t switches;
    uint32_t count, turns;
};

struct search {
    struct worker *thief;
    struct worker *victim; /* seen with tasks at the last look */
    struct sighting last;
    uint64_t stalled_since;
    uint64_t switches_seen; /* summed over the peers */
    bool has_looked, peers_are_active, undecided;
};

static enum reach reach_between(const struct worker *thief, const struct worker *victim)
{
    return thief->group == victim->group ? REACH_NODE : REACH_TAG;
}

static struct sighting sight(struct worker *peer, enum reach reach)
{
    struct sighting seen = {load_relaxed(&peer->switches), run_queue_count(&peer->queue, reach), 0};
    for (unsigned lane = 0; lane <= reach; lane++)
        seen.turns += load_relaxed(&peer->queue.lanes[lane].turns);
    return seen;
}

static bool steal_from(struct worker *thief, struct worker *victim)
{
    if (!btu_biased_try_visit(&victim->queue.lock))
        return false;
    enum reach reach = reach_between(thief, victim);
    struct loot loot;
    btu_run_queue_take_half(&victim->queue, reach, &loot);
    btu_biased_end_visit(&victim->queue.lock);
    if (!loot.count)
        return false;
    RACE_POINT();
    biased_lock(&thief->queue.lock);
    btu_run_queue_add_loot(&thief->queue, &loot);
    biased_unlock(&thief->queue.lock);
    thief->loot_count = loot.count;
    thief->loot_taken_at = monotonic_ns();
    btu_count(reach == REACH_NODE ? COUNTER_STEALS_LOCAL : COUNTER_STEALS_REMOTE, loot.count);
    return true;
}

/* The back-off is the group's, or each new thief would have to learn it again. */
static void judge_loot(struct worker *thief, uint64_t now)
{
    if (!thief->loot_count)
        return;
    struct group *group = thief->group;
    uint64_t backoff = 0;
    if (now - thief->loot_taken_at < STEAL_COST + thief->loot_count * MOVE_COST)
        backoff = min_u64(max_u64(2 * load_relaxed(&group->steal_backoff), BACKOFF_SHORTEST),
                          BACKOFF_LONGEST);
    store_relaxed(&group->steal_backoff, backoff);
    store_relaxed(&group->steal_again_at, now + backoff);
    thief->loot_count = 0;
}

static bool is_backing_off(struct worker *thief, uint64_t now)
{
    return now < load_relaxed(&thief->group->steal_again_at);
}

/* The second look at the victim. */
static bool is_worth_robbing(struct search *search, uint64_t now)
{
    enum reach reach = reach_between(search->thief, search->victim);
    struct sighting last = search->last, seen = sight(search->victim, reach);
    search->last = seen;
    bool has_switched = seen.switches != last.switches;
    if (has_switched)
        search->stalled_since = now;
    uint64_t stalled = now - search->stalled_since;
    bool is_stuck = (!has_switched && seen.count == last.count) || stalled >= LONG_STALL;
    bool is_behind = seen.count >= LARGE_BACKLOG || seen.turns - last.turns < seen.count;

    if (!seen.count)
        return false;
    if (is_stuck && (reach == REACH_NODE || stalled >= REMOTE_PATIENCE))
        return true;
    search->undecided = is_stuck;
    return is_behind && !is_backing_off(search->thief, now) &&
           (reach == REACH_NODE || seen.count >= REMOTE_BACKLOG);
}

/* Goes round the awake workers, a few at each call. Returns the one with the most to steal. */
static struct worker *survey_group(struct worker *thief, struct group *group, uint64_t *switches)
{
    struct worker *richest = NULL, *first = NULL;
    uint32_t most = 0;
    unsigned cursor = thief->victim_cursor;
    for (int looks = 0; looks < PEERS_A_LOOK; looks++) {
        struct worker *peer = group_next_awake(group, cursor);
        if (!peer)
            peer = group_next_awake(group, 0);
        if (!peer || peer == first)
            break;
        first = first ? first : peer;
        cursor = (unsigned)peer->index + 1;
        if (peer == thief || keeps_backlog(peer, load_relaxed(&thief->last_poll)))
            continue;
        struct sighting seen = sight(peer, reach_between(thief, peer));
        *switches += seen.switches;
        if (seen.count > most) {
            most = seen.count;
            richest = peer;
        }
    }
    return richest;
}

/* Another node is looked at only if this one has nothing, and that one no idle worker. */
static void choose_victim(struct search *search, uint64_t now)
{
    struct worker *thief = search->thief, *victim = NULL;
    uint64_t switches = 0;
    for (int rank = 0; !victim && rank < btu_runtime.topology->node_count; rank++) {
        struct group *group = group_by_distance(thief->group, rank);
        if (rank == 0 || !load_relaxed(&group->census))
            victim = survey_group(thief, group, &switches);
    }
    thief->victim_cursor =
        (thief->victim_cursor + PEERS_A_LOOK - 1) % (unsigned)runtime_worker_count();
    if (victim || (search->has_looked && switches != search->switches_seen))
        search->peers_are_active = true;
    search->switches_seen = switches;
    search->has_looked = true;
    if (victim && victim != search->victim) {
        search->last = sight(victim, reach_between(thief, victim));
        search->stalled_since = now;
    }
    search->victim = victim;
}

static bool look_and_steal(struct search *search, uint64_t now)
{
    search->undecided = false;
    if (search->victim && is_worth_robbing(search, now) &&
        steal_from(search->thief, search->victim)) {
        search->victim = NULL;
        return true;
    }
    if (!search->undecided)
        choose_victim(search, now);
    return false;
}

/* A spinner may be on the CPU of the very thread that it waits for. But a yield to one that only
 * computes loses a whole time slice, where a sleeper would have preempted it. Returns whether to go
 * on spinning. */
static bool offer_cpu(struct worker *worker, uint64_t now)
{
    sched_yield();
    if (monotonic_ns() - now < LOST_SLICE)
        return true;
    worker->spin_again_at = now + SPIN_ABSTINENCE;
    return false;
}

static bool may_spin(struct worker *worker, uint64_t now)
{
    const struct topology *topology = btu_runtime.topology;
    int spinners = (int)census_count(load_relaxed(&worker->group->census), WORKER_SPINNING);
    return topology->usable_cpus > 1 && now >= worker->spin_again_at &&
           !ring_keeps_disk_busy(&worker->ring) &&
           spinners <= 2 + topology->nodes[worker->group->node].cpu_count / CPUS_A_SPINNER;
}

/* Spinning pays where tasks come soon after each other, and at times that nobody could foretell. */
static void adapt_spin(struct worker *worker, uint64_t idle_ns, bool had_timer_soon)
{
    if (idle_ns < SHORT_IDLE && !had_timer_soon)
        worker->spin_ns = SPIN_LONGEST;
    else
        worker->spin_ns /= 2;
}

static struct task *own_task(struct worker *worker)
{
    struct task *task = btu_poll(worker);
    if (!task && run_queue_count(&worker->queue, REACH_WORKER))
        task = btu_pop_low_priority(worker);
    return task;
}

static bool must_leave(struct worker *worker)
{
    return runtime_is_stopped() || !load_relaxed(&worker->on_duty);
}

struct task *btu_search(struct worker *worker)
{
    const uint64_t began = load_relaxed(&worker->last_poll);
    judge_loot(worker, began);
    btu_lot_begin_search(worker);
    bool had_timer_soon =
        load_relaxed(&worker->timers.earliest[CLOCK_MONOTONIC]) < began + SHORT_IDLE;
    uint64_t spin_end = began + (may_spin(worker, began) ? worker->spin_ns : 0);
    bool kept_disk_busy = ring_keeps_disk_busy(&worker->ring);
    struct search search = {.thief = worker};
    struct task *task = NULL;
    uint64_t now = began;

    for (unsigned looks = 1; !task && !must_leave(worker); looks++) {
        if (look_and_steal(&search, now)) {
            /* The poll below finds the loot. */
        } else if (now < spin_end || search.undecided || (search.victim && looks < 2)) {
            if (!search.victim && !offer_cpu(worker, now))
                spin_end = now;
            relax_until(now + LOOK_GAP);
        } else {
            btu_lot_sleep(worker, search.peers_are_active);
            search.peers_are_active = false;
            if (search.victim && load_relaxed(&search.victim->switches) != search.last.switches)
                search.victim = NULL;
            looks = 0;
        }
        task = own_task(worker);
        now = load_relaxed(&worker->last_poll);
    }
    adapt_spin(worker, now - began, had_timer_soon);
    btu_note_idle_time(worker, began, now, kept_disk_busy);
    if (task && btu_pass_to_disk_host(worker, task, now))
        task = NULL;
    btu_lot_end_search(worker);
    return task;
}

bool btu_steal_in_passing(struct worker *worker, uint32_t backlog)
{
    uint64_t switches = 0, now = load_relaxed(&worker->last_poll);
    judge_loot(worker, now);
    if (is_backing_off(worker, now) || (worker->route & ROUTE_OFF_DUTY))
        return false;
    struct worker *victim = survey_group(worker, worker->group, &switches);
    return victim && run_queue_count_among(&victim->queue, LANE_ORDINARY, REACH_NODE) >= backlog &&
           steal_from(worker, victim);
}
