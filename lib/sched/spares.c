#include "sched/spares.h"

#include "base/settings.h"
#include "sched/lot.h"
#include "sched/runtime.h"
#include "sched/worker.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Calls that block again and again should find their spares still there. */
enum { SURPLUS_TICKS = 8 };

void btu_watch_cpu_use(struct worker *worker, uint64_t now)
{
    struct worker_watch *watch = &worker->watch;
    watch->is_off_cpu = false;
    if (!watch->is_overdue) {
        watch->cpu_read_at = 0;
        return;
    }
    uint64_t cpu_ns = clock_ns(worker->cpu_clock);
    watch->is_off_cpu = watch->stalled_ticks && watch->cpu_read_at &&
                        cpu_ns - watch->cpu_ns < (now - watch->cpu_read_at) / 4;
    watch->cpu_ns = cpu_ns;
    watch->cpu_read_at = now;
}

/* A worker that only waits for a CPU is not blocked. False if /proc cannot tell. */
static bool is_runnable(const struct worker *worker)
{
    char text[128];
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", (int)load_relaxed(&worker->thread_id));
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

static int count_blocked(const struct group *group)
{
    int blocked = 0;
    for (int i = 0; i < runtime_worker_count(); i++) {
        const struct worker *worker = btu_runtime.workers[i];
        blocked += worker->group == group && worker->watch.is_off_cpu &&
                   load_relaxed(&worker->on_duty) && !is_runnable(worker);
    }
    return blocked;
}

/* One that is not blocked in a task, so that a change of its duty takes effect. */
static struct worker *find_spare(const struct group *group, bool on_duty)
{
    for (int i = 0; i < runtime_worker_count(); i++) {
        struct worker *spare = btu_runtime.workers[i];
        if (spare->group == group && spare->is_spare && !spare->watch.is_off_cpu &&
            load_relaxed(&spare->on_duty) == on_duty)
            return spare;
    }
    return NULL;
}

static void set_duty(struct worker *spare, bool on_duty)
{
    atomic_store(&spare->on_duty, on_duty);
    add_exclusive(&spare->group->spares_on_duty, on_duty ? 1 : -1);
    btu_lot_wake_worker(spare);
}

/* A spare keeps its tag for good, so each tag has a cap of its own. */
static bool may_start_spare(const struct tag *tag)
{
    int own = 0, all = 0;
    for (int i = 0; i < runtime_worker_count(); i++) {
        const struct worker *worker = btu_runtime.workers[i];
        all += worker->is_spare;
        own += worker->is_spare && worker->group->tag == tag;
    }
    return own < btu_settings()->max_spares && all < MAX_WORKERS - MAX_CONCURRENCY;
}

static void add_worker(struct group *group)
{
    struct tag *tag = group->tag;
    if (load_relaxed(&tag->worker_count) < load_relaxed(&tag->concurrency) &&
        btu_tag_add_worker(tag) == 0)
        return;
    int on_duty = load_relaxed(&group->spares_on_duty);
    if (group->watch.blocked <= on_duty)
        return;
    struct worker *resting = find_spare(group, false);
    if ((!resting && !may_start_spare(tag)) || count_blocked(group) <= on_duty)
        return;
    if (resting)
        set_duty(resting, true);
    else if (btu_worker_start(group, true) == 0)
        add_exclusive(&group->spares_on_duty, 1);
}

void btu_adjust_workforce(struct group *group)
{
    struct group_watch *watch = &group->watch;
    bool has_surplus = load_relaxed(&group->spares_on_duty) > watch->blocked;
    watch->surplus_ticks = has_surplus ? watch->surplus_ticks + 1 : 0;
    struct worker *surplus = watch->surplus_ticks >= SURPLUS_TICKS ? find_spare(group, true) : NULL;
    if (surplus)
        set_duty(surplus, false);

    bool tasks_wait = watch->has_queued_tasks || group_has_mail(group);
    if (tasks_wait && !load_relaxed(&group->census) && btu_runtime_trylock()) {
        if (!runtime_is_stopped())
            add_worker(group);
        btu_runtime_unlock();
    }
}
