/* bthread_exit: forced unwinding, which runs C++ destructors and C cleanup handlers. */
#include "sched/switch.h"

#include <bthread/bthread.h>
#include <stdlib.h>

static _Thread_local struct _Unwind_Exception stackless_exception;

/* glibc exports these without declaring them. pthread_exit and pthread_cancel honour their list. */
void _pthread_cleanup_push(struct _pthread_cleanup_buffer *record, void (*routine)(void *),
                           void *arg);
void _pthread_cleanup_pop(struct _pthread_cleanup_buffer *record, int execute);

static bool ends_as_pthread(const struct task *self)
{
    return self->kind == TASK_PLAIN_PTHREAD && !(self->care & CARE_FORKED);
}

BTU_API void bthread_cleanup_register(struct _pthread_cleanup_buffer *record,
                                      void (*routine)(void *), void *arg)
{
    struct task *self = btu_task_self();
    if (ends_as_pthread(self)) {
        _pthread_cleanup_push(record, routine, arg);
        return;
    }
    *record = (struct _pthread_cleanup_buffer){
        .__routine = routine, .__arg = arg, .__prev = self->cleanups};
    self->cleanups = record;
}

BTU_API void bthread_cleanup_unregister(struct _pthread_cleanup_buffer *record, int execute)
{
    struct task *self = btu_task_self();
    if (ends_as_pthread(self)) {
        _pthread_cleanup_pop(record, execute);
        return;
    }
    self->cleanups = record->__prev;
    if (execute)
        record->__routine(record->__arg);
}

static void run_cleanups_below(struct task *self, uintptr_t stack_address)
{
    while (self->cleanups && (uintptr_t)self->cleanups < stack_address)
        bthread_cleanup_unregister(self->cleanups, true);
}

static _Noreturn void finish_exit(struct task *self, void *result)
{
    run_cleanups_below(self, UINTPTR_MAX);
    if (self->care & CARE_FORKED)
        exit(0); /* as when it returns */
    btu_end_current_task(self, result);
}

/* Called before each frame's destructors run, which overwrite the frames below it. */
static _Unwind_Reason_Code at_each_frame(int version, _Unwind_Action actions,
                                         _Unwind_Exception_Class exception_class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *frame, void *result)
{
    (void)version, (void)exception_class, (void)exception;
    if (actions & _UA_END_OF_STACK)
        finish_exit(btu_task_self(), result);
    run_cleanups_below(btu_task_self(), _Unwind_GetCFA(frame));
    return _URC_NO_REASON;
}

/* As in brpc, a catch (...) that does not rethrow cancels the exit. */
static void on_caught(_Unwind_Reason_Code reason, struct _Unwind_Exception *exception)
{
    (void)reason, (void)exception;
}

BTU_API void bthread_exit(void *result)
{
    struct task *self = btu_task_self();
    if (ends_as_pthread(self))
        pthread_exit(result);
    struct _Unwind_Exception *exception =
        self->stack ? stack_usable_top(self->stack) : &stackless_exception;
    *exception = (struct _Unwind_Exception){.exception_cleanup = on_caught};
    _Unwind_ForcedUnwind(exception, at_each_frame, result);
    /* The unwinder could not read a frame, so the destructors beyond it cannot be run. */
    finish_exit(self, result);
}
