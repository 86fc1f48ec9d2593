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

static ALWAYS_INLINE bool is_suspended(const void *context)
{
    return (uintptr_t)context > (uintptr_t)CONTEXT_UNSTARTED;
}

/* Under the lock of the caller's run queue. */
static ALWAYS_INLINE struct turn take_context(struct task *task, void *context)
{
    store_relaxed(&task->context.stack_pointer, NULL);
    sanitizer_acquire(&task->context);
    return (struct turn){task, context};
}

/* Under the same lock. `task` may be NULL. */
static ALWAYS_INLINE struct turn take_turn(struct task *task)
{
    void *context = likely(task) ? load_acquire(&task->context.stack_pointer) : NULL;
    return is_suspended(context) ? take_context(task, context) : (struct turn){task, NULL};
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

/* Makes the turn current and says what to resume. Without a context, that is the scheduler's, which
 * takes over the task. */
static ALWAYS_INLINE struct resumption enter_turn(struct worker *worker, struct turn next)
{
    if (likely(next.context)) {
        become_current(worker, next.task);
        *worker->errno_address = next.task->saved_errno;
        return (struct resumption){next.context, next.task->outcome};
    }
    worker->handoff = next.task;
    store_relaxed(&worker->current, NULL);
    return (struct resumption){load_relaxed(&worker->scheduler.stack_pointer), 0};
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
struct resumption btu_run_tasks(void *task);

/* Suspends the caller into `from`; `self` is NULL for the scheduler. Returns the task's outcome. */
static ALWAYS_INLINE int transfer(struct worker *worker, struct task *self, struct turn next)
{
    struct context *from = self ? &self->context : &worker->scheduler;
    void *fake_stack = NULL;
    int outcome;
    RACE_POINT();
    if (!next.context && next.task && try_bind_stack(worker, next.task)) {
        void *top = stack_usable_top(next.task->stack);
        become_current(worker, next.task);
        fiber_create(next.task);
        sanitizer_release(from);
        fiber_depart(worker, next.task, &fake_stack);
        outcome = btu_context_start(from, top, btu_run_tasks, next.task);
    } else {
        struct resumption to = enter_turn(worker, next);
        sanitizer_release(from);
        fiber_depart(worker, next.context ? next.task : NULL, &fake_stack);
        outcome = btu_context_switch(from, to.context, to.value);
    }
    if (BTU_ASAN || BTU_TSAN)
        fiber_arrive(self ? task_worker(self) : worker, fake_stack);
    return outcome;
}

/* Every task that starts or resumes must find the C++ exception state empty. */
static ALWAYS_INLINE bool needs_care(const struct worker *worker, const struct task *self)
{
    return self->care | (uintptr_t)worker->exceptions->caught | worker->exceptions->uncaught;
}

int btu_switch_with_care(struct worker *worker, struct task *self, struct turn next);

/* Returns the outcome when `self` runs again, perhaps on another worker. */
static ALWAYS_INLINE int switch_to(struct worker *worker, struct task *self, struct turn next)
{
    self->saved_errno = *worker->errno_address;
    if (unlikely(needs_care(worker, self)))
        return btu_switch_with_care(worker, self, next);
    return transfer(worker, self, next);
}

/* pick_next for the common case, with no call in it and so no register to save: the lock is biased,
 * and the next task is an ordinary one that is suspended. If not, it changes nothing and returns no
 * context. With `requeue`, `self` takes that task's place at the back. */
static ALWAYS_INLINE struct turn try_pick_quickly(struct worker *worker, struct task *self,
                                                  bool requeue)
{
    struct run_queue *queue = &worker->queue;
    uint64_t switches = load_relaxed(&worker->switches) + 1;
    if (unlikely(switches >= load_relaxed(&worker->poll_at)) ||
        unlikely(needs_care(worker, self)) || unlikely(!biased_try_enter(&queue->lock)))
        return SCHEDULERS_TURN;
    struct turn next = SCHEDULERS_TURN;
    struct lane *lane = &queue->lanes[LANE_ORDINARY];
    struct list *head = lane_next_list(lane, switches % WOKEN_TURN_PERIOD == 0);
    if (likely(!load_relaxed(&queue->unusual)) && likely(!list_is_empty(head))) {
        struct task *task = task_of_link(head->next);
        void *context = load_acquire(&task->context.stack_pointer);
        if (likely(is_suspended(context))) {
            store_relaxed(&worker->switches, switches);
            lane_unlink_first(lane, head);
            if (requeue)
                list_push_back(&lane->woken, &self->link);
            else
                add_exclusive(&lane->count, -1U);
            next = take_context(task, context);
        }
    }
    biased_leave(&queue->lock);
    return next;
}

/* After try_pick_quickly has found a context. */
static ALWAYS_INLINE int switch_quickly(struct worker *worker, struct task *self, struct turn next)
{
    self->saved_errno = *worker->errno_address;
    return transfer(worker, self, next);
}

/* From the scheduler's context; returns when the worker is back there. */
void btu_run_from_scheduler(struct worker *worker, struct task *task);

/* Ends the calling task, from any depth of its stack. */
_Noreturn void btu_end_current_task(struct task *self, void *result);

#endif
