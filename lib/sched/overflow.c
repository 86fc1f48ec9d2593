#include "sched/overflow.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <unistd.h>

enum {
    REACH_BELOW_POINTER = 1024, /* the red zone, or a store that also lowers the stack pointer */
    SMALLEST_SIGNAL_FRAME = 4096,
};

static size_t signal_frame_size;
/* Unlike btu_this_worker, it outlasts a fork, whose child goes on with the bthread's stack. */
static _Thread_local const struct worker *own_worker;

static void report(const struct task *task, size_t stack_size)
{
    /* With these conversions, snprintf takes no lock and allocates nothing. */
    char line[160];
    int length = snprintf(line, sizeof line,
                          "bthread-uring: stack overflow in bthread %" PRIu64
                          " \"%s\": its stack is %zu bytes (%zu KiB)\n",
                          task_id(task), task->name, stack_size, stack_size / 1024);
    ssize_t written = write(STDERR_FILENO, line, (size_t)length);
    (void)written;
}

/* In the middle of a switch, the worker's current task is not the one whose stack it is on. */
static const struct task *task_guarded_by(const void *address)
{
    for (uint32_t slot = 0, limit = btu_pool_slot_limit(&btu_task_pool); slot < limit; slot++) {
        const struct task *task = pool_at(&btu_task_pool, slot);
        if (task && (load_relaxed(&task->state) & TASK_LIVE) &&
            !load_relaxed(&task->context.stack_pointer) && task->stack &&
            btu_stack_guard_hit(task->stack, address))
            return task;
    }
    return NULL;
}

static uintptr_t stack_pointer_of(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RSP];
#else
    return context->uc_mcontext.sp;
#endif
}

/* Either a frame reaches below the stack, perhaps past the guard, or a signal's found no room. */
static bool has_run_out(const char *stack_base, const siginfo_t *info, uintptr_t stack_pointer)
{
    uintptr_t base = (uintptr_t)stack_base, address = (uintptr_t)info->si_addr;
    if (info->si_code == SI_KERNEL)
        return stack_pointer - base < signal_frame_size;
    return address < base && address + REACH_BELOW_POINTER >= stack_pointer;
}

static void report_if_overflow(const struct worker *worker, const siginfo_t *info,
                               uintptr_t stack_pointer)
{
    const struct task *current = load_relaxed(&worker->current);
    const struct task *task = task_guarded_by(info->si_addr);
    if (!task && current &&
        has_run_out(current->stack ? current->stack->base : worker->stack_base, info,
                    stack_pointer))
        task = current;
    if (task)
        report(task, task->stack ? task->stack->size : worker->stack_size);
}

/* On return the fault comes again, and ends the process. SA_RESETHAND would not do: a handler that
 * the program installed later may be the caller. */
static void on_fault(int number, siginfo_t *info, void *context)
{
    if (info->si_code > 0 && own_worker)
        report_if_overflow(own_worker, info, stack_pointer_of(context));
    signal(number, SIG_DFL);
    if (info->si_code <= 0 || info->si_code == SI_KERNEL)
        raise(number);
}

void btu_overflow_install(void)
{
    struct sigaction action;
    if (sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    signal_frame_size =
        max_u64(getauxval(AT_MINSIGSTKSZ), SMALLEST_SIGNAL_FRAME) + REACH_BELOW_POINTER;
    action = (struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    sigaction(SIGSEGV, &action, NULL);
}

void btu_overflow_prepare_thread(struct worker *worker)
{
    own_worker = worker;
    pthread_attr_t attr;
    if (pthread_getattr_np(pthread_self(), &attr) == 0) {
        void *base = NULL;
        pthread_attr_getstack(&attr, &base, &worker->stack_size);
        worker->stack_base = base;
        pthread_attr_destroy(&attr);
    }
    stack_t present;
    if (sigaltstack(NULL, &present) == 0 && (present.ss_flags & SS_DISABLE))
        sigaltstack(&(stack_t){.ss_sp = worker->signal_stack, .ss_size = SIGNAL_STACK_SIZE}, NULL);
}
