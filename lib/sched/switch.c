#include "sched/switch.h"

#include "sched/cpu_clock.h"
#include "sched/lifetime.h"
#include "sched/starved.h"

#include <bthread/types.h>
#include <stdlib.h>
#include <string.h>

static void (*_Atomic release_keytable)(struct locals *);

void btu_set_keytable_releaser(void (*release)(struct locals *))
{
    store_release(&release_keytable, release);
}

/* Nothing tells when a mapping is freed, and another bthread may be the one to free it. Meanwhile
 * only these few frames use the stack, and the open guard below it has room for them. */
static void yield_until_guarded(struct task *self)
{
    for (unsigned steps = 0; !btu_stack_guard(self->stack);) {
        btu_spin_wait(&steps);
        struct worker *worker = task_worker(self);
        worker->yielder = self;
        transfer(worker, self, SCHEDULERS_TURN);
    }
}

static void switching_in(struct task *self)
{
    if (self->care & CARE_FLOATING_GUARD)
        yield_until_guarded(self);
    if (self->care & CARE_CPU_CLOCK)
        cpu_clock_resume(self);
}

static void switching_out(struct task *self)
{
    if (self->care & CARE_CPU_CLOCK)
        cpu_clock_pause(self);
    if (self->care & CARE_FLOATING_GUARD)
        btu_stack_unguard(self->stack);
}

SLOW_PATH int btu_switch_with_care(struct worker *worker, struct task *self, struct turn next)
{
    struct exception_state exceptions = *worker->exceptions;
    *worker->exceptions = (struct exception_state){0};
    switching_out(self);
    int outcome = transfer(worker, self, next);
    switching_in(self);
    *task_worker(self)->exceptions = exceptions;
    *task_worker(self)->errno_address = self->saved_errno;
    return outcome;
}

static SLOW_PATH void begin_with_care(struct task *self)
{
    if (self->flags & BTHREAD_PINNED)
        self->lane = (uint8_t)(self->lane - task_reach(self) + REACH_WORKER);
    if (self->stack && self->stack->floating_guard)
        self->care |= CARE_FLOATING_GUARD;
    switching_in(self);
}

static ALWAYS_INLINE void begin(struct task *self, const struct stack *stack)
{
    store_relaxed(&self->context.stack_pointer, NULL);
    memset(&self->locals, 0, offsetof(struct locals, keytable_pool));
    if (unlikely((self->flags & BTHREAD_PINNED) || (stack && stack->floating_guard)))
        begin_with_care(self);
}

static SLOW_PATH void end_with_care(struct task *self)
{
    /* As when a process's last thread returns. The worker around it is the parent's. */
    if (self->care & CARE_FORKED)
        exit(0);
    switching_out(self);
}

/* Returns the worker, on which the task has ceased to exist. */
static ALWAYS_INLINE struct worker *end(struct task *self, void *result)
{
    if (unlikely(self->locals.keytable))
        load_acquire (&release_keytable)(&self->locals);
    if (unlikely(self->care))
        end_with_care(self);
    struct worker *worker = task_worker(self);
    if (self->stack)
        fiber_retire(worker, self);
    task_end(worker, self, result);
    return worker;
}

/* How a stack is left for good. */
struct departure {
    struct worker *worker;
    struct task *next;
    struct resumption resumption;
    bool changes_stack;
};

static ALWAYS_INLINE struct departure leave_stack(struct worker *worker, struct stack *stack,
                                                  struct turn next)
{
    if (likely(stack))
        stack_put(&worker->stack_cache, stack);
    return (struct departure){worker, next.context ? next.task : NULL, enter_turn(worker, next),
                              stack != NULL};
}

static ALWAYS_INLINE bool can_inherit_stack(struct worker *worker, struct turn next,
                                            const struct stack *stack)
{
    return stack->home == worker->stack_cache.node && !next.context && next.task &&
           load_relaxed(&next.task->context.stack_pointer) == CONTEXT_UNSTARTED &&
           next.task->kind == TASK_STACKED && next.task->stack_class == stack->size_class;
}

static SANITIZED_APART struct departure run_on_this_stack(struct task *task)
{
    struct stack *stack = task->stack;
    if (stack)
        fiber_arrive(task_worker(task), NULL);
    for (;;) {
        begin(task, stack);
        struct worker *worker = end(task, task->function(task->argument));
        if (unlikely(!stack))
            return leave_stack(worker, NULL, SCHEDULERS_TURN);
        struct turn next = pick_next(worker);
        if (!can_inherit_stack(worker, next, stack)) {
            fiber_recycle(worker);
            return leave_stack(worker, stack, next);
        }
        task = next.task;
        task->stack = stack;
        fiber_revive(worker, task);
        become_current(worker, task);
        btu_context_reset_float();
    }
}

UNSANITIZED struct resumption btu_run_tasks(void *task)
{
    struct departure departure = run_on_this_stack(task);
    if (departure.changes_stack)
        fiber_depart(departure.worker, departure.next, NULL);
    return departure.resumption;
}

static SLOW_PATH struct departure end_early(struct task *self, void *result)
{
    struct stack *stack = self->stack;
    *task_worker(self)->exceptions = (struct exception_state){0};
    return leave_stack(end(self, result), stack, SCHEDULERS_TURN);
}

UNSANITIZED void btu_end_current_task(struct task *self, void *result)
{
    struct departure departure = end_early(self, result);
    if (departure.changes_stack)
        fiber_depart(departure.worker, NULL, NULL);
    btu_context_resume(departure.resumption);
}

static void run_stackless(struct worker *worker, struct task *task)
{
    task->stack = NULL;
    become_current(worker, task);
    btu_context_start(&worker->scheduler, NULL, btu_run_tasks, task);
}

void btu_run_from_scheduler(struct worker *worker, struct task *task)
{
    for (unsigned steps = 0; !load_acquire(&task->context.stack_pointer);)
        btu_spin_wait(&steps);
    biased_lock(&worker->queue.lock);
    struct turn next = take_turn(task);
    biased_unlock(&worker->queue.lock);

    if (task->kind == TASK_STACKLESS)
        run_stackless(worker, task);
    else if (next.context || btu_stack_is_available(worker, task))
        transfer(worker, NULL, next);
    else
        btu_wait_for_stack(task);
}
