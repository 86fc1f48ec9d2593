/* bthread_stat. Everything is summed when it is asked for, so counting shares nothing. */
#include "sched/dump.h"
#include "sched/lot.h"
#include "sched/runtime.h"

#include <bthread/stats.h>
#include <strings.h>

enum { NOT_COUNTED = COUNTER_KINDS };

struct statistic {
    const char *name;
    int counter;
    int64_t (*of_worker)(struct worker *worker, int detail);
    int detail;
};

static int64_t ready(struct worker *worker, int detail)
{
    (void)detail;
    return run_queue_count(&worker->queue, REACH_WORKER);
}

static int64_t switches(struct worker *worker, int detail)
{
    (void)detail;
    return (int64_t)load_relaxed(&worker->switches);
}

static int64_t is_regular(struct worker *worker, int detail)
{
    (void)detail;
    return !worker->is_spare;
}

static int64_t is_spare(struct worker *worker, int must_be_on_duty)
{
    return worker->is_spare && (!must_be_on_duty || load_relaxed(&worker->on_duty));
}

static int64_t has_status(struct worker *worker, int status)
{
    return load_relaxed(&worker->status) == status;
}

static const struct statistic statistics[] = {
    {"started", COUNTER_STARTED, NULL, 0},
    {"finished", COUNTER_FINISHED, NULL, 0},
    {"steals_local", COUNTER_STEALS_LOCAL, NULL, 0},
    {"steals_remote", COUNTER_STEALS_REMOTE, NULL, 0},
    {"wakes", COUNTER_WAKES, NULL, 0},
    {"rescues", COUNTER_RESCUES, NULL, 0},
    {"missed_wakes", COUNTER_MISSED_WAKES, NULL, 0},
    {"io_ring", COUNTER_IO_RING, NULL, 0},
    {"io_inline", COUNTER_IO_INLINE, NULL, 0},
    {"io_helper", COUNTER_IO_HELPER, NULL, 0},
    {"io_inflight", COUNTER_IO_INFLIGHT, NULL, 0},
    {"registered_bytes", COUNTER_REGISTERED_BYTES, NULL, 0},
    {"ready", NOT_COUNTED, ready, 0},
    {"switches", NOT_COUNTED, switches, 0},
    {"workers", NOT_COUNTED, is_regular, 0},
    {"spares", NOT_COUNTED, is_spare, false},
    {"spares_on_duty", NOT_COUNTED, is_spare, true},
    {"spinning", NOT_COUNTED, has_status, WORKER_SPINNING},
    {"napping", NOT_COUNTED, has_status, WORKER_NAPPING},
    {"parked", NOT_COUNTED, has_status, WORKER_PARKED},
};

/* `node` is a topology index, or -1 for all. */
static int64_t sum(const struct statistic *statistic, int node)
{
    int64_t total = 0;
    if (!statistic->of_worker)
        total = btu_counters_shared_sum(node < 0 ? NULL : &btu_topology()->nodes[node].cpus,
                                        (enum counter)statistic->counter);
    for (int i = 0; i < runtime_worker_count(); i++) {
        struct worker *worker = btu_runtime.workers[i];
        if (node >= 0 && worker->group->node != node)
            continue;
        total += statistic->of_worker ? statistic->of_worker(worker, statistic->detail)
                                      : load_relaxed(&worker->counters.value[statistic->counter]);
    }
    return total;
}

/* A bthread may end on another node than it began on, so only the total follows from counters. */
static uint64_t count_live(int node)
{
    if (node >= 0 && btu_topology()->node_count > 1)
        return btu_count_tasks_on(node);
    int64_t finished = sum(&(struct statistic){.counter = COUNTER_FINISHED}, -1);
    int64_t started = sum(&(struct statistic){.counter = COUNTER_STARTED}, -1);
    return started > finished ? (uint64_t)(started - finished) : 0;
}

BTU_API int bthread_stat(const char *name, int node_id, uint64_t *value)
{
    int node = node_id == BTHREAD_NODE_ANY ? -1 : btu_topology_index(node_id);
    if (!name || !value || (node < 0 && node_id != BTHREAD_NODE_ANY))
        return EINVAL;
    if (strcasecmp(name, "live") == 0) {
        *value = count_live(node);
        return 0;
    }
    for (size_t i = 0; i < ARRAY_LENGTH(statistics); i++) {
        if (strcasecmp(name, statistics[i].name) != 0)
            continue;
        int64_t total = sum(&statistics[i], node);
        *value = total > 0 ? (uint64_t)total : 0; /* a gauge's parts are not read at one instant */
        return 0;
    }
    return EINVAL;
}
