/* Tells the sanitizers about switches. Empty in a normal build. A NULL task means the worker's own
 * stack and fiber. */
#ifndef BTU_SCHED_FIBER_H
#define BTU_SCHED_FIBER_H

#include "base/sanitizer.h"
#include "sched/types.h"

/* LeakSanitizer looks only at the stacks that threads are on. Where the process has it, this makes
 * its check at exit see the suspended ones too. */
void btu_show_stacks_to_leak_check(void);

/* Making a ThreadSanitizer fiber takes most of a millisecond, so each thread keeps some. */
void *btu_fiber_get(void);
bool btu_fiber_put(void *fiber);

static inline void fiber_create(struct task *task)
{
#if BTU_TSAN
    task->sanitizer_fiber = btu_fiber_get();
#endif
    (void)task;
}

/* Where AddressSanitizer keeps the running task's variables, if it looks for use after return. */
static inline void note_fake_stack(struct task *task)
{
#if BTU_ASAN
    if (task)
        task->sanitizer_fiber = __asan_get_current_fake_stack();
#endif
    (void)task;
}

/* The next fiber_arrive on this worker destroys it. */
static inline void fiber_retire(struct worker *worker, struct task *task)
{
    if (BTU_TSAN)
        worker->dead_fiber = task->sanitizer_fiber;
}

/* For one whose calls have all returned: after bthread_exit, its record of them is stale. */
static inline void fiber_recycle(struct worker *worker)
{
#if BTU_TSAN
    if (btu_fiber_put(worker->dead_fiber))
        worker->dead_fiber = NULL;
#endif
    (void)worker;
}

/* The task inherits the stack, and so the fiber, of the one just retired. */
static inline void fiber_revive(struct worker *worker, struct task *task)
{
    if (BTU_TSAN) {
        task->sanitizer_fiber = worker->dead_fiber;
        worker->dead_fiber = NULL;
    }
    note_fake_stack(task);
}

/* The last step before the switch. `fake_stack` is NULL if the caller never comes back. */
static ALWAYS_INLINE void fiber_depart(struct worker *worker, struct task *next, void **fake_stack)
{
#if BTU_ASAN
    if (next)
        __sanitizer_start_switch_fiber(fake_stack, next->stack->base,
                                       (size_t)((char *)next->stack->top - next->stack->base));
    else
        __sanitizer_start_switch_fiber(fake_stack, worker->stack_base, worker->stack_size);
#elif BTU_TSAN
    __tsan_switch_to_fiber(next ? next->sanitizer_fiber : worker->sanitizer_fiber, 0);
#endif
    (void)worker, (void)next, (void)fake_stack;
}

static ALWAYS_INLINE void fiber_arrive(struct worker *worker, void *fake_stack)
{
#if BTU_ASAN
    __sanitizer_finish_switch_fiber(fake_stack, NULL, NULL);
    note_fake_stack(load_relaxed(&worker->current));
#elif BTU_TSAN
    if (worker->dead_fiber)
        __tsan_destroy_fiber(worker->dead_fiber);
    worker->dead_fiber = NULL;
#endif
    (void)worker, (void)fake_stack;
}

static inline void fiber_adopt_thread(struct worker *worker)
{
#if BTU_TSAN
    worker->sanitizer_fiber = __tsan_get_current_fiber();
#endif
    (void)worker;
    btu_show_stacks_to_leak_check();
}

#endif
