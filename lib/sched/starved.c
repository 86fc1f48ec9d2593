#include "sched/starved.h"

#include "sched/ready.h"

static struct spinlock lock;
static struct list starved = LIST_INITIALIZER(starved);
static _Atomic uint32_t starved_by_class[STACK_CLASSES];

bool btu_stack_is_available(struct worker *worker, const struct task *task)
{
    struct stack *stack = stack_get(&worker->stack_cache, task->stack_class);
    /* Not stack_put, which would let another worker have a stack that the cache may not keep. */
    if (stack)
        stack_bin_push(&worker->stack_cache.bins[task->stack_class], stack);
    return stack != NULL;
}

SLOW_PATH bool btu_stacks_are_short(const struct task *task)
{
    return task->kind == TASK_STACKED && load_relaxed(&starved_by_class[task->stack_class]);
}

static void enlist(struct task *task)
{
    spin_lock(&lock);
    list_push_back(&starved, &task->link);
    spin_unlock(&lock);
}

void btu_wait_for_stack(struct task *task)
{
    atomic_fetch_add(&starved_by_class[task->stack_class], 1);
    bool is_first = atomic_fetch_add(&btu_runtime.starved_count, 1) == 0;
    enlist(task);
    if (is_first) /* a sleeper may have stacks in its cache */
        btu_lot_wake_everyone();
}

void btu_retry_starved(struct worker *worker)
{
    spin_lock(&lock);
    struct task *task = list_is_empty(&starved) ? NULL : task_of_link(starved.next);
    if (task)
        list_remove(&task->link);
    spin_unlock(&lock);
    if (!task)
        return;
    struct stack *stack = stack_get(&worker->stack_cache, task->stack_class);
    if (stack)
        stack_put(&worker->stack_cache, stack);
    /* The task may be another worker's to run, or need the room that other sizes take. */
    btu_stack_cache_drain(&worker->stack_cache);
    if (stack) {
        atomic_fetch_sub(&starved_by_class[task->stack_class], 1);
        atomic_fetch_sub(&btu_runtime.starved_count, 1);
        make_ready(worker, task, QUEUE_FRONT, true);
    } else {
        enlist(task);
    }
}

void btu_forget_starved(void)
{
    spin_unlock(&lock);
    list_init(&starved);
    store_relaxed(&btu_runtime.starved_count, 0);
    for (int size_class = 0; size_class < STACK_CLASSES; size_class++)
        store_relaxed(&starved_by_class[size_class], 0);
}
