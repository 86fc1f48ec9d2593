/* Going from one task straight to the next.
 *
 * A task can be made ready before its registers are saved. Whoever picks it then finds its context
 * NULL, and hands it to the scheduler's context, which waits for it off every task's stack. A
 * suspended context is taken only under a run queue's lock, so holding them all keeps it still. */
#ifndef BTU_SCHED_SWITCH_H
#define BTU_SCHED_SWITCH_H

#include "sched/fiber.h"

#include <unwind.h>

struct turn {
    struct task *task; /* NULL: go to the scheduler's context */
    void *context;     /* NULL: it has not started, or is still leaving another worker */
};

#define SCHEDULERS_TURN ((struct turn){NULL, NULL})

/* Under the lock of the caller's run queue. `task` may be NULL. */
static ALWAYS_INLINE struct turn take_turn(struct task *task)
{
    void *context = likely(task) ? load_acquire(&task->context.stack_pointer) : NULL;
    if ((uintptr_t)context <= (uintptr_t)CONTEXT_UNSTARTED)
        return (struct turn){task, NULL};
    store_relaxed(&task->context.stack_pointer, NULL);
    sanitizer_acquire(&task->context);
    return (struct turn){task, context};
}

/* Counts a switch. Returns 0 if the worker must poll first. */
static ALWAYS_INLINE uint64_t count_switch(struct worker *worker)
{
    uint64_t switches = load_relaxed(&worker->switches) + 1;
    store_relaxed(&worker->switches, switches);
    return likely(switches < load_relaxed(&worker->poll_at)) ? switches : 0;
}

static ALWAYS_INLINE struct turn pick_next(struct worker *worker)
{
    uint64_t switches = count_switch(worker);
    if (unlikely(!switches))
        return SCHEDULERS_TURN;
    biased_lock(&worker->queue.lock);
    struct turn next = take_turn(run_queue_pop(&worker->queue, switches % WOKEN_TURN_PERIOD == 0));
    biased_unlock(&worker->queue.lock);
    return next;
}

static ALWAYS_INLINE void become_current(struct worker *worker, struct task *task)
{
    store_relaxed(&task->worker, worker);
    store_relaxed(&worker->current, task);
}

/* Makes the turn current and returns the context to resume. Without a context, that is the
 * scheduler's, which takes over the task. */
static ALWAYS_INLINE void *enter_turn(struct worker *worker, struct turn next)
{
    if (likely(next.context)) {
        become_current(worker, next.task);
        return next.context;
    }
    worker->handoff = next.task;
    store_relaxed(&worker->current, NULL);
    return load_relaxed(&worker->scheduler.stack_pointer);
}

/* For a task without a context: gives it a stack, if it has not started and one is to be had. */
static ALWAYS_INLINE bool try_bind_stack(struct worker *worker, struct task *task)
{
    if (load_relaxed(&task->context.stack_pointer) != CONTEXT_UNSTARTED ||
        unlikely(task->kind != TASK_STACKED))
        return false;
    task->stack = stack_get(&worker->stack_cache, task->stack_class);
    return likely(task->stack != NULL);
}

/* Above this lies the exception object of bthread_exit, which must outlive every frame. */
static inline void *stack_usable_top(const struct stack *stack)
{
    return (struct _Unwind_Exception *)stack->top - 1;
}

/* The entry of every stack: runs the task, and those after it that can use the same stack. */
void *btu_run_tasks(void *task);

/* Suspends the caller into `from`. Returns the argument for fiber_arrive. */
static ALWAYS_INLINE void *transfer(struct worker *worker, struct context *from, struct turn next)
{
    void *fake_stack = NULL;
    RACE_POINT();
    if (!next.context && next.task && try_bind_stack(worker, next.task)) {
        void *top = stack_usable_top(next.task->stack);
        become_current(worker, next.task);
        fiber_create(next.task);
        sanitizer_release(from);
        fiber_depart(worker, next.task, &fake_stack);
        btu_context_start(from, top, btu_run_tasks, next.task);
    } else {
        void *context = enter_turn(worker, next);
        sanitizer_release(from);
        fiber_depart(worker, next.context ? next.task : NULL, &fake_stack);
        btu_context_switch(from, context);
    }
    return fake_stack;
}

void btu_switch_with_care(struct worker *worker, struct task *self, struct turn next);

/* Returns when `self` runs again, perhaps on another worker. Every task that starts or resumes
 * finds the C++ exception state empty. */
static ALWAYS_INLINE void switch_to(struct worker *worker, struct task *self, struct turn next)
{
    int saved_errno = *worker->errno_address;
    const struct exception_state *exceptions = worker->exceptions;
    if (unlikely(self->care | (uintptr_t)exceptions->caught | exceptions->uncaught)) {
        btu_switch_with_care(worker, self, next);
    } else {
        void *fake_stack = transfer(worker, &self->context, next);
        fiber_arrive(task_worker(self), fake_stack);
    }
    *task_worker(self)->errno_address = saved_errno;
}

/* From the scheduler's context; returns when the worker is back there. */
void btu_run_from_scheduler(struct worker *worker, struct task *task);

/* Ends the calling task, from any depth of its stack. */
_Noreturn void btu_end_current_task(struct task *self, void *result);

#endif
