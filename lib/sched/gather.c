#include "sched/gather.h"

#include "sched/lot.h"

#define LOAD_WINDOW (2 * MILLISECOND)
#define BACKLOG_KEPT (400 * MICROSECOND)
#define HOST_TERM (2 * LOAD_WINDOW)

/* In per cent. The gap between them keeps tasks from going back and forth. */
enum { GATHER_LOAD = 90, HOST_LOAD = 95 };

void btu_note_idle_time(struct worker *worker, uint64_t began, uint64_t now, bool kept_disk_busy)
{
    if (kept_disk_busy && is_disk_host(worker, now))
        store_relaxed(&worker->keeps_backlog_until, now + BACKLOG_KEPT);
    worker->idle_ns += now - began;
    uint64_t window = now - worker->load_window_began;
    if (window < LOAD_WINDOW)
        return;
    uint8_t load = (uint8_t)(100 - min_u64(worker->idle_ns / (window / 100), 100));
    store_relaxed(&worker->load, load);
    worker->idle_ns = 0;
    worker->load_window_began = now;

    if (!kept_disk_busy || load > HOST_LOAD || worker->is_spare)
        return;
    struct worker *host = load_acquire(&worker->group->disk_host);
    if (host == worker || !host || !is_disk_host(host, now)) {
        store_relaxed(&worker->host_until, now + HOST_TERM);
        store_release(&worker->group->disk_host, worker);
    }
}

bool btu_pass_to_disk_host(struct worker *worker, struct task *task, uint64_t now)
{
    /* Loot may come from the host itself, which is then stuck or behind. */
    if (load_relaxed(&task->wait_reason) != WAIT_IO || task_reach(task) == REACH_WORKER ||
        worker->loot_count)
        return false;
    struct worker *host = load_acquire(&worker->group->disk_host);
    if (!host || host == worker || !is_disk_host(host, now) ||
        load_relaxed(&host->load) + load_relaxed(&worker->load) > GATHER_LOAD ||
        !btu_biased_try_visit(&host->queue.lock))
        return false;
    run_queue_push(&host->queue, task->lane, task, QUEUE_BACK);
    btu_biased_end_visit(&host->queue.lock);
    btu_lot_ring_bell(host);
    return true;
}
