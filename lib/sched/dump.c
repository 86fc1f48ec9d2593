#include "sched/dump.h"

#include "sched/lifetime.h"
#include "sched/runtime.h"

#include <bthread/stats.h>
#include <execinfo.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Workers cannot switch while a batch is unwound, so it is small. */
enum { BATCH = 32, MAX_FRAMES = 48, OWN_FRAMES = 2 };

static const char *const reason_names[WAIT_REASONS] = {
    [WAIT_NONE] = "ready",          [WAIT_SLEEP] = "sleep",
    [WAIT_JOIN] = "join",           [WAIT_BUTEX] = "butex",
    [WAIT_MUTEX] = "mutex",         [WAIT_COND] = "cond",
    [WAIT_RWLOCK] = "rwlock",       [WAIT_SEMAPHORE] = "semaphore",
    [WAIT_BARRIER] = "barrier",     [WAIT_ONCE] = "once",
    [WAIT_COUNTDOWN] = "countdown", [WAIT_ID] = "id",
    [WAIT_QUEUE] = "queue",         [WAIT_IO] = "io",
    [WAIT_POLL] = "poll",           [WAIT_HELPER] = "helper",
};

struct snapshot {
    uint64_t id;
    char name[TASK_NAME_SIZE];
    int node;
    const char *doing;
    int frame_count;
    void *frames[MAX_FRAMES];
};

static struct task *live_task_at(uint32_t slot)
{
    struct task *task = pool_at(&btu_task_pool, slot);
    return task && (load_acquire(&task->state) & TASK_LIVE) ? task : NULL;
}

static int node_of(struct task *task)
{
    struct worker *worker = load_relaxed(&task->worker);
    if (worker && load_relaxed(&task->context.stack_pointer) != CONTEXT_UNSTARTED)
        return worker->group->node;
    if (load_relaxed(&task->node_policy))
        return load_relaxed(&task->home_node);
    return pool_header(&btu_task_pool, task)->node;
}

uint64_t btu_count_tasks_on(int node)
{
    uint64_t count = 0;
    for (uint32_t slot = 0, limit = btu_pool_slot_limit(&btu_task_pool); slot < limit; slot++) {
        struct task *task = live_task_at(slot);
        count += task && node_of(task) == node;
    }
    return count;
}

static OPAQUE void trace(void *argument)
{
    struct snapshot *snapshot = argument;
    snapshot->frame_count = backtrace(snapshot->frames, MAX_FRAMES);
}

/* False if the task has ended. */
static bool identify(uint32_t slot, struct snapshot *snapshot)
{
    struct task *task = live_task_at(slot);
    if (!task)
        return false;
    snapshot->id = (load_acquire(&task->state) & VERSION_MASK) | slot;
    if (!btu_task_hold(task, snapshot->id))
        return false;
    memcpy(snapshot->name, task->name, sizeof snapshot->name);
    snapshot->node = btu_runtime.topology->nodes[node_of(task)].id;
    task_release(task);
    return true;
}

/* With the workers held. */
static void inspect(struct snapshot *snapshot)
{
    struct task *task = task_of_id(snapshot->id);
    void *context = load_acquire(&task->context.stack_pointer);
    bool waits = context || load_relaxed(&task->thread_word);
    snapshot->doing = waits ? reason_names[load_relaxed(&task->wait_reason)] : "running";
    snapshot->frame_count = 0;
    if (!state_has(load_acquire(&task->state), snapshot->id, TASK_LIVE))
        snapshot->doing = "ended";
    else if (context == CONTEXT_UNSTARTED)
        snapshot->doing = "not started";
    else if (context)
        btu_context_call_as(context, trace, snapshot);
    else if (task == btu_task_self())
        trace(snapshot);
}

/* Fills `batch` from the slots at and after `*slot`. Returns how many. */
static int take_batch(uint32_t *slot, uint32_t limit, struct snapshot *batch)
{
    int taken = 0;
    for (; *slot < limit && taken < BATCH; ++*slot)
        taken += identify(*slot, &batch[taken]);
    btu_runtime_lock();
    for (int i = 0; i < runtime_worker_count(); i++)
        btu_biased_visit(&btu_runtime.workers[i]->queue.lock);
    for (int i = 0; i < taken; i++)
        inspect(&batch[i]);
    for (int i = 0; i < runtime_worker_count(); i++)
        btu_biased_end_visit(&btu_runtime.workers[i]->queue.lock);
    btu_runtime_unlock();
    return taken;
}

static int print(int fd, const struct snapshot *snapshot)
{
    if (dprintf(fd, "bthread %" PRIu64 " \"%s\" node %d: %s\n", snapshot->id, snapshot->name,
                snapshot->node, snapshot->doing) < 0)
        return errno;
    if (snapshot->frame_count > OWN_FRAMES)
        backtrace_symbols_fd(snapshot->frames + OWN_FRAMES, snapshot->frame_count - OWN_FRAMES, fd);
    return 0;
}

BTU_API int bthread_dump(int fd)
{
    if (fd < 0)
        return EBADF;
    if (load_acquire(&btu_runtime.phase) == RUNTIME_UNSTARTED)
        return 0;
    struct snapshot *batch = malloc(BATCH * sizeof *batch);
    if (!batch)
        return ENOMEM;
    trace(batch); /* its first call loads the unwinder, which must not happen with workers held */
    int error = 0;
    for (uint32_t slot = 0, limit = btu_pool_slot_limit(&btu_task_pool); slot < limit && !error;) {
        int count = take_batch(&slot, limit, batch);
        for (int i = 0; i < count && !error; i++)
            error = print(fd, &batch[i]);
    }
    free(batch);
    return error;
}
