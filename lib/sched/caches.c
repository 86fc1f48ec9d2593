#include "sched/caches.h"

#include "sched/lot.h"

void btu_request_empty_caches(void)
{
    for (int i = 0; i < runtime_worker_count(); i++) {
        struct worker *worker = btu_runtime.workers[i];
        uint64_t activity = load_relaxed(&worker->switches) +
                            (uint64_t)load_relaxed(&worker->counters.value[COUNTER_FINISHED]);
        if (activity == worker->watch.activity_when_emptied)
            continue;
        worker->watch.activity_when_emptied = activity;
        atomic_store(&worker->must_empty_caches, true);
        btu_lot_wake_worker(worker);
    }
}

SLOW_PATH void btu_empty_caches(struct worker *worker)
{
    store_relaxed(&worker->must_empty_caches, false);
    btu_pool_cache_drain(&btu_task_pool, &worker->task_cache);
    btu_pool_cache_drain(&btu_callback_pool, &worker->timer_cache);
    btu_stack_cache_drain(&worker->stack_cache);
}
