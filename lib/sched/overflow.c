#include "sched/overflow.h"

#include "sched/thread.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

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

/* The handler has been reset, so the fault comes again and ends the process. */
static void on_fault(int signal, siginfo_t *info, void *context)
{
    (void)context;
    const struct worker *worker = btu_this_worker;
    if (info->si_code > 0 && worker) {
        const struct task *task = task_guarded_by(info->si_addr);
        const struct task *current = load_relaxed(&worker->current);
        uintptr_t depth = (uintptr_t)worker->stack_base - (uintptr_t)info->si_addr;
        if (task)
            report(task, btu_stack_class_size(task->stack_class));
        else if (current && depth <= THREAD_GUARD_SIZE)
            report(current, worker->stack_size);
    }
    if (info->si_code <= 0 || info->si_code == SI_KERNEL)
        raise(signal);
}

void btu_overflow_install(void)
{
    struct sigaction action;
    if (sigaction(SIGSEGV, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_sigaction = on_fault,
                                .sa_flags = (int)(SA_SIGINFO | SA_ONSTACK | SA_RESETHAND)};
    sigaction(SIGSEGV, &action, NULL);
}

void btu_overflow_prepare_thread(struct worker *worker)
{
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
