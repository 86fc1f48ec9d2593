#include "sched/poll.h"

#include "sched/caches.h"
#include "sched/gather.h"
#include "sched/starved.h"

#define POLL_GAP_SHORT (20 * MICROSECOND)
#define POLL_GAP_LONG (80 * MICROSECOND)
#define BURIED_TURN_GAP (800 * MICROSECOND)
#define LOW_TURN_LONGEST_GAP (20 * MILLISECOND)

/* Low priority gets one part in this many of a worker that has other tasks. */
enum { LOW_SHARE = 16, POLL_PERIOD_LIMIT = 1024 };

static void take_mail(struct worker *worker, struct inbox *inbox)
{
    if (!inbox_has_mail(inbox))
        return;
    struct list mail;
    inbox_take(inbox, &mail);
    biased_lock(&worker->queue.lock);
    LIST_FOR_EACH (link, &mail) {
        struct task *task = task_of_link(link);
        run_queue_push(&worker->queue, task->lane, task, QUEUE_BACK);
    }
    biased_unlock(&worker->queue.lock);
}

/* The period is counted in switches, which cost nothing to count, and follows the clock. */
static void schedule_next_poll(struct worker *worker, uint64_t now)
{
    uint64_t switches = load_relaxed(&worker->switches);
    uint64_t gap = now - load_relaxed(&worker->last_poll);
    if (switches >= load_relaxed(&worker->poll_at)) {
        if (gap < POLL_GAP_SHORT)
            worker->poll_period = min_u64(2 * worker->poll_period, POLL_PERIOD_LIMIT);
        else if (gap > POLL_GAP_LONG)
            worker->poll_period = max_u64(worker->poll_period * POLL_GAP_SHORT / gap, 1);
    }
    worker->polls_put_off = 0;
    store_relaxed(&worker->holds_unflushed, false);
    store_relaxed(&worker->last_poll, now);
    store_relaxed(&worker->poll_at, switches + worker->poll_period);
}

static struct task *pop_low(struct run_queue *queue)
{
    return btu_run_queue_pop_among(queue, LANE_LOW, true);
}

/* A turn lasts until the next switch, and the gap after it grows with its length. */
static struct task *pop_low_if_due(struct worker *worker, uint64_t now)
{
    if (worker->low_turn_began) {
        uint64_t gap = (now - worker->low_turn_began) * (LOW_SHARE - 1);
        worker->low_turn_at = now + min_u64(gap, LOW_TURN_LONGEST_GAP);
        worker->low_turn_began = 0;
    }
    if (!run_queue_count_among(&worker->queue, LANE_LOW, REACH_WORKER))
        worker->low_turn_at = max_u64(worker->low_turn_at, now + BURIED_TURN_GAP);
    if (now < worker->low_turn_at)
        return NULL;
    worker->low_turn_began = now;
    store_relaxed(&worker->poll_at, 0);
    return pop_low(&worker->queue);
}

/* Every other poll serves the woken first, and only the others may give an overdue turn: with long
 * tasks, when every switch is a poll and every turn overdue, each kind still gets its share. */
static struct task *pop_fairly(struct worker *worker, uint64_t now)
{
    worker->woken_turn = !worker->woken_turn;
    struct task *task = pop_low_if_due(worker, now);
    if (!task && !worker->woken_turn && now >= worker->buried_turn_at) {
        worker->buried_turn_at = now + BURIED_TURN_GAP;
        task = btu_run_queue_pop_buried(&worker->queue);
    }
    return task ? task : run_queue_pop(&worker->queue, worker->woken_turn);
}

struct task *btu_poll(struct worker *worker)
{
    uint64_t now = monotonic_ns();
    schedule_next_poll(worker, now);
    stop_keeping_backlog(worker, now);

    worker->polling = true;
    btu_timers_expire(&worker->timers, true, now);
    if (ring_needs_poll(&worker->ring))
        btu_ring_poll(&worker->ring);
    take_mail(worker, &worker->inbox);
    if (!(worker->route & ROUTE_OFF_DUTY))
        for (int reach = 0; reach < REACH_WORKER; reach++)
            take_mail(worker, &worker->group->inboxes[reach]);
    if (unlikely(load_relaxed(&worker->must_empty_caches)))
        btu_empty_caches(worker);
    if (unlikely(load_relaxed(&btu_runtime.starved_count)))
        btu_retry_starved(worker);
    worker->polling = false;

    if (!run_queue_count(&worker->queue, REACH_WORKER)) {
        worker->buried_turn_at = now + BURIED_TURN_GAP;
        worker->low_turn_at = worker->buried_turn_at;
        worker->low_turn_began = 0;
        return NULL;
    }
    biased_lock(&worker->queue.lock);
    struct task *task = pop_fairly(worker, now);
    biased_unlock(&worker->queue.lock);
    return task;
}

struct task *btu_pop_low_priority(struct worker *worker)
{
    biased_lock(&worker->queue.lock);
    struct task *task = pop_low(&worker->queue);
    biased_unlock(&worker->queue.lock);
    return task;
}
