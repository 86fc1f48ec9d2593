/* bthread_exit: forced unwinding, which runs C++ destructors and C cleanup handlers. */
#include "sched/switch.h"

#include <bthread/bthread.h>

static _Thread_local struct _Unwind_Exception stackless_exception;

static _Unwind_Reason_Code at_each_frame(int version, _Unwind_Action actions,
                                         _Unwind_Exception_Class exception_class,
                                         struct _Unwind_Exception *exception,
                                         struct _Unwind_Context *frame, void *result)
{
    (void)version, (void)exception_class, (void)exception, (void)frame;
    if (actions & _UA_END_OF_STACK)
        btu_end_current_task(btu_task_self(), result);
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
    if (self->kind == TASK_PLAIN_PTHREAD)
        pthread_exit(result);
    struct _Unwind_Exception *exception =
        self->stack ? stack_usable_top(self->stack) : &stackless_exception;
    *exception = (struct _Unwind_Exception){.exception_cleanup = on_caught};
    _Unwind_ForcedUnwind(exception, at_each_frame, result);
    /* The unwinder could not read a frame, so the handlers beyond it cannot be run. */
    btu_end_current_task(self, result);
}
