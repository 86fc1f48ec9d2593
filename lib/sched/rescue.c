#include "sched/rescue.h"

#include "sched/cpu_clock.h"
#include "sched/gather.h"
#include "sched/ready.h"
#include "sched/spares.h"

/* Several times the gap between a healthy worker's polls. */
#define OVERDUE (300 * MICROSECOND)

/* Before a wake counts as missed. Either side of the handshake may only have been preempted, and
 * helping sooner would hide a fault in it. */
enum { UNHEEDED_TICKS = 500 };

/* Batches from one worker: about as many as take a tick to move. */
enum { MOST_EVICTIONS = 64 };

static void count_rescue(struct group *group, enum counter counter)
{
    const cpu_set_t *cpus = &btu_runtime.topology->nodes[group->node].cpus;
    int cpu = 0;
    while (!CPU_ISSET(cpu, cpus))
        cpu++;
    btu_count_on_cpu(cpu, counter, 1);
}

/* What becomes ready goes to an inbox, as the monitor has no queue. */
static void poll_for(struct worker *worker, uint64_t now)
{
    store_relaxed(&worker->poll_at, 0);
    bool helped = btu_timers_expire(&worker->timers, false, now);
    if (ring_needs_poll(&worker->ring)) {
        btu_ring_rescue(&worker->ring);
        helped = true;
    }
    bool was_quiet = keeps_backlog(worker, load_relaxed(&worker->last_poll)) ||
                     load_relaxed(&worker->holds_unflushed);
    if (was_quiet && run_queue_count(&worker->queue, REACH_NODE)) {
        btu_lot_wake_thief(worker->group, REACH_TAG);
        helped = true;
    }
    if (helped)
        count_rescue(worker->group, COUNTER_RESCUES);
}

static void observe(struct worker *worker, uint64_t now, uint64_t since_last_tick)
{
    struct worker_watch *watch = &worker->watch;
    struct group_watch *group = &worker->group->watch;
    bool is_running = load_acquire(&worker->thread_id) && /* else it is about to be free */
                      load_relaxed(&worker->status) == WORKER_RUNNING;
    uint64_t switches = load_relaxed(&worker->switches);
    watch->is_overdue = is_running && load_relaxed(&worker->last_poll) + OVERDUE < now;
    watch->stalled_ticks =
        watch->is_overdue && switches == watch->switches ? watch->stalled_ticks + 1 : 0;
    watch->switches = switches;
    btu_watch_cpu_use(worker, now);

    struct task *task = load_relaxed(&worker->current);
    if (task && !watch->is_off_cpu)
        cpu_clock_estimate(task, since_last_tick);
    if (watch->is_overdue)
        poll_for(worker, now);
    group->blocked += watch->is_off_cpu && load_relaxed(&worker->on_duty);
    group->has_free_worker |= !watch->is_overdue && load_relaxed(&worker->on_duty);
    group->has_queued_tasks |= run_queue_count(&worker->queue, REACH_NODE) != 0;
}

static struct group *nearest_with_free_worker(struct group *group)
{
    for (int rank = 0; rank < btu_runtime.topology->node_count; rank++)
        if (group_by_distance(group, rank)->watch.has_free_worker)
            return group_by_distance(group, rank);
    return NULL;
}

/* Idle workers steal by themselves, but busy ones only read their inbox. */
static void move_stranded_tasks(struct worker *worker)
{
    struct group *group = worker->group;
    struct group *refuge = worker->watch.stalled_ticks ? nearest_with_free_worker(group) : NULL;
    uint64_t census = refuge ? load_relaxed(&refuge->census) : 0;
    bool is_stranded =
        refuge && !census_has_searcher(census) && run_queue_count(&worker->queue, REACH_NODE);
    worker->watch.unheeded_ticks = is_stranded && census ? worker->watch.unheeded_ticks + 1 : 0;
    if (!is_stranded || (census && worker->watch.unheeded_ticks < UNHEEDED_TICKS))
        return;
    if (!btu_evict_tasks(worker, refuge))
        return;
    for (int more = MOST_EVICTIONS; more && btu_evict_tasks(worker, refuge);)
        more--;
    count_rescue(group, COUNTER_RESCUES);
    if (census)
        count_rescue(group, COUNTER_MISSED_WAKES);
}

static void forward_stranded_mail(struct group *group)
{
    struct inbox *inbox = &group->inboxes[REACH_TAG];
    struct group *refuge = nearest_with_free_worker(group);
    if (!refuge || refuge == group || !inbox_has_mail(inbox))
        return;
    struct list mail;
    inbox_take(inbox, &mail);
    LIST_FOR_EACH (link, &mail)
        group_post(refuge, task_of_link(link));
    btu_lot_signal_mail(refuge);
    count_rescue(group, COUNTER_RESCUES);
}

static void for_each_group(void (*visit)(struct group *))
{
    for (int tag = 0; tag < btu_runtime.tag_count; tag++)
        for (int node = 0; node < btu_runtime.topology->node_count; node++)
            visit(btu_runtime.tags[tag].groups[node]);
}

static void begin_watch(struct group *group)
{
    group->watch = (struct group_watch){.surplus_ticks = group->watch.surplus_ticks};
}

void btu_rescue_tick(uint64_t now, uint64_t since_last_tick)
{
    int workers = runtime_worker_count();
    if (load_acquire(&btu_runtime.phase) != RUNTIME_RUNNING) {
        for (int i = 0; i < workers; i++)
            store_relaxed(&btu_runtime.workers[i]->poll_at, 0);
        return;
    }
    for_each_group(begin_watch);
    for (int i = 0; i < workers; i++)
        observe(btu_runtime.workers[i], now, since_last_tick);
    for (int i = 0; i < workers; i++)
        move_stranded_tasks(btu_runtime.workers[i]);
    for_each_group(forward_stranded_mail);
    for_each_group(btu_adjust_workforce);
}
