#include "sched/runtime.h"

#include "base/futex.h"
#include "base/settings.h"
#include "base/thread.h"
#include "numa/guard.h"
#include "numa/memory.h"
#include "sched/fork.h"
#include "sched/lifetime.h"
#include "sched/monitor.h"
#include "sched/overflow.h"
#include "sched/worker.h"

#include <bthread/unstable.h>

struct runtime btu_runtime;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static bool has_parents_tasks;

__attribute__((constructor)) static void on_load(void)
{
    btu_fork_install_handlers();
}

void btu_runtime_lock(void)
{
    pthread_mutex_lock(&lock);
}

bool btu_runtime_trylock(void)
{
    return pthread_mutex_trylock(&lock) == 0;
}

void btu_runtime_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

int btu_configured_concurrency(void)
{
    const struct settings *settings = btu_settings();
    int wanted = settings->concurrency ? settings->concurrency : btu_topology()->usable_cpus;
    return (int)min_u64(max_u64((uint64_t)wanted, (uint64_t)settings->tags), MAX_CONCURRENCY);
}

/* Smaller is better: first a node with a CPU to spare, then by the tag's workers, then by all. */
static uint64_t crowding(struct group *group)
{
    uint64_t own = (uint64_t)load_relaxed(&group->worker_count);
    int all = btu_workers_on_node(group->node);
    bool is_full = own >= (uint64_t)btu_runtime.topology->nodes[group->node].cpu_count;
    return (is_full * (uint64_t)MAX_WORKERS + own) * MAX_WORKERS + (uint64_t)all;
}

int btu_tag_add_worker(struct tag *tag)
{
    struct group *best = tag->groups[0];
    for (int node = 1; node < btu_runtime.topology->node_count; node++)
        if (crowding(tag->groups[node]) < crowding(best))
            best = tag->groups[node];
    return btu_worker_start(best, false);
}

static int grow_to(struct tag *tag, int workers)
{
    int error = 0;
    while (!error && load_relaxed(&tag->worker_count) < workers)
        error = btu_tag_add_worker(tag);
    return error;
}

int btu_tag_fill(struct tag *tag)
{
    return grow_to(tag, load_relaxed(&tag->concurrency));
}

static int share_of(int total, int tag)
{
    int tags = btu_runtime.tag_count;
    return (int)max_u64((uint64_t)((total + tags - 1 - tag) / tags), 1);
}

static struct group *create_group(struct tag *tag, int node)
{
    struct group *group = btu_node_map(sizeof *group, node);
    if (group) {
        group->tag = tag;
        group->node = node;
        group->other_nodes =
            (UINT64_MAX >> (64 - btu_runtime.topology->node_count)) ^ (UINT64_C(1) << node);
        list_init(&group->parked);
    }
    return group;
}

/* Keeps what it has made, for the next try. */
static int create_tags(void)
{
    btu_runtime.topology = btu_topology();
    btu_runtime.tag_count = btu_settings()->tags;
    if (!btu_runtime.tags)
        btu_runtime.tags = btu_node_map(sizeof(struct tag) * (size_t)btu_runtime.tag_count, 0);
    if (!btu_runtime.tags)
        return EAGAIN;
    for (int id = 0; id < btu_runtime.tag_count; id++) {
        struct tag *tag = &btu_runtime.tags[id];
        tag->id = id;
        store_relaxed(&tag->concurrency, share_of(btu_configured_concurrency(), id));
        for (int node = 0; node < btu_runtime.topology->node_count; node++) {
            if (!tag->groups[node])
                tag->groups[node] = create_group(tag, node);
            if (!tag->groups[node])
                return EAGAIN;
        }
    }
    return 0;
}

static int prepare(void)
{
    if (has_parents_tasks)
        btu_disown_tasks();
    has_parents_tasks = false;
    int error = btu_settings_freeze();
    if (!error)
        error = btu_ring_backend_init();
    if (!error)
        error = create_tags();
    if (error)
        return error;
    btu_membarrier_is_available(); /* registering takes milliseconds once there are threads */
    btu_guard_support(); /* it opens a file, which a worker would do behind the program's back */
    btu_thread_remember_signal_mask();
    btu_overflow_install();
    return btu_monitor_start();
}

/* A worker for each tag is enough: the monitor adds the missing ones when they are needed. */
static int start(void)
{
    int error = btu_monitor_is_started() ? 0 : prepare();
    for (int id = 0; !error && id < btu_runtime.tag_count; id++)
        error = grow_to(&btu_runtime.tags[id], 1);
    if (error)
        return error;
    int total = btu_configured_concurrency(), minimum = btu_settings()->min_concurrency;
    for (int id = 0; id < btu_runtime.tag_count; id++)
        grow_to(&btu_runtime.tags[id], share_of(minimum && minimum < total ? minimum : total, id));
    store_release(&btu_runtime.phase, RUNTIME_RUNNING);
    return 0;
}

SLOW_PATH int btu_runtime_start_slowly(void)
{
    int saved_errno = errno;
    btu_runtime_lock();
    int phase = load_relaxed(&btu_runtime.phase);
    int error = phase == RUNTIME_STOPPED ? ESTOP : 0;
    if (phase == RUNTIME_UNSTARTED)
        error = start();
    btu_runtime_unlock();
    errno = saved_errno;
    return error;
}

/* A worker ends at its next poll; the monitor hurries the late ones, and ends after them. */
BTU_API void bthread_stop_world(void)
{
    btu_runtime_lock();
    int running = RUNTIME_RUNNING;
    bool stops = atomic_compare_exchange_strong(&btu_runtime.phase, &running, RUNTIME_STOPPED);
    btu_runtime_unlock();
    if (!stops)
        return;
    btu_lot_wake_everyone();
    for (int i = 0; i < runtime_worker_count(); i++)
        if (btu_runtime.workers[i] != btu_this_worker)
            pthread_join(btu_runtime.workers[i]->thread, NULL);
    btu_monitor_stop();
}

/* The old workers' memory stays mapped: the forking bthread and stale timers point into it. */
void btu_runtime_forget(void)
{
    for (int i = 0; i < runtime_worker_count(); i++) {
        btu_ring_forget(&btu_runtime.workers[i]->ring);
        btu_runtime.workers[i]->timers.abandoned = true;
    }
    has_parents_tasks |= runtime_worker_count() != 0;
    store_relaxed(&btu_runtime.worker_count, 0);
    store_relaxed(&btu_runtime.phase, RUNTIME_UNSTARTED);
    btu_runtime.tags = NULL;
}
