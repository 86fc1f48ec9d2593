#include "sched/fork.h"

#include "numa/trim.h"
#include "sched/callbacks.h"
#include "sched/monitor.h"
#include "sched/park.h"
#include "sched/ready.h"
#include "sched/runtime.h"
#include "sched/starved.h"

static void before_fork(void)
{
    btu_runtime_lock();
    btu_callbacks_before_fork();
    btu_memory_before_fork();
}

static void in_parent(void)
{
    btu_memory_after_fork();
    btu_callbacks_after_fork(false);
    btu_runtime_unlock();
}

static OPAQUE void leave_worker(void)
{
    struct worker *worker = btu_this_worker;
    if (!worker)
        return;
    struct task *forker = btu_task_self();
    btu_this_worker = NULL;
    struct task *thread = btu_task_self();
    forker->care |= CARE_FORKED;
    thread->care |= CARE_FORKED;
    thread->cleanups = forker->cleanups;
    thread->locals = forker->locals;
    forker->locals.keytable = NULL;
    btu_topology_unpin();
}

static void in_child(void)
{
    btu_memory_after_fork();
    leave_worker();
    btu_runtime_forget();
    btu_monitor_forget();
    btu_callbacks_after_fork(true);
    btu_forget_starved();
    btu_forget_unflushed();
    btu_counters_reset();
    btu_runtime_unlock();
}

void btu_fork_install_handlers(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}
