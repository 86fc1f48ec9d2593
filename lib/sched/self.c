/* What a thread can ask about itself. */
#include "sched/cpu_clock.h"
#include "sched/runtime.h"

#include <bthread/bthread.h>
#include <bthread/numa.h>
#include <bthread/unstable.h>

BTU_API int *bthread_errno_location(void)
{
    compiler_barrier(); /* keeps a compiler from inferring that the result never changes */
    return __errno_location();
}

BTU_API bthread_t bthread_self(void)
{
    struct task *task = current_task(btu_this_worker);
    return likely(task) ? task_id(task) : INVALID_BTHREAD;
}

BTU_API int bthread_equal(bthread_t a, bthread_t b)
{
    return a == b;
}

BTU_API bthread_tag_t bthread_self_tag(void)
{
    struct worker *worker = btu_this_worker;
    return worker ? worker->group->tag->id : BTHREAD_TAG_DEFAULT;
}

BTU_API int bthread_self_worker(void)
{
    struct worker *worker = btu_this_worker;
    return worker ? worker->index : -1;
}

BTU_API int bthread_self_node(void)
{
    struct worker *worker = btu_this_worker;
    return btu_topology()->nodes[worker ? worker->group->node : btu_topology_current()].id;
}

BTU_API int bthread_numa_nodes(int *nodes, int max)
{
    if (runtime_start() != 0)
        return 0;
    int count = 0;
    for (int node = 0; node < btu_runtime.topology->node_count; node++) {
        int workers = 0;
        for (int tag = 0; tag < btu_runtime.tag_count; tag++)
            workers += load_relaxed(&btu_runtime.tags[tag].groups[node]->worker_count);
        if (workers && nodes && count < max)
            nodes[count] = btu_runtime.topology->nodes[node].id;
        count += workers != 0;
    }
    return count;
}

BTU_API uint64_t bthread_cpu_clock_ns(void)
{
    struct task *self = btu_task_self();
    return self->kind == TASK_PLAIN_PTHREAD ? 0 : cpu_clock_read(self);
}

/* The hint is of no use here: a waker keeps running, so nothing displaces the caller. */
BTU_API int bthread_about_to_quit(void)
{
    return btu_task_self()->kind == TASK_PLAIN_PTHREAD ? EPERM : 0;
}

OPAQUE struct ring *btu_own_ring(void)
{
    struct worker *worker = btu_this_worker;
    struct task *task = current_task(worker);
    return task && task->kind == TASK_STACKED ? &worker->ring : NULL;
}

OPAQUE bool btu_others_are_ready(void)
{
    struct worker *worker = btu_this_worker;
    return worker && run_queue_count(&worker->queue, REACH_WORKER);
}
