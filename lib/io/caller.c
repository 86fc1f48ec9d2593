/* The calling thread's settings, and bthread_run_blocking. */
#include "io/disk.h"
#include "io/result.h"
#include "sched/task.h"
#include "uring/backend.h"

#include <bthread/bthread.h>
#include <bthread/io.h>

BTU_API int bthread_io_deadline(clockid_t clock, const struct timespec *abstime)
{
    struct deadline deadline = NO_DEADLINE;
    if (abstime && deadline_from_timespec(&deadline, clock, abstime) != 0)
        return (int)libc_result(-EINVAL);
    btu_set_io_deadline(deadline);
    btu_task_self()->locals.has_io_deadline = abstime != NULL;
    return 0;
}

BTU_API int bthread_io_getdeadline(clockid_t *clock, struct timespec *abstime)
{
    if (!btu_task_self()->locals.has_io_deadline)
        return (int)libc_result(-ENOENT);
    struct deadline deadline = btu_io_deadline();
    if (clock)
        *clock = deadline.clock;
    if (abstime)
        *abstime = timespec_from_ns(deadline.ns);
    return 0;
}

BTU_API int bthread_io_priority(int ioprio)
{
    int error = ioprio < 0 || ioprio > UINT16_MAX ? EINVAL : btu_check_io_priority(ioprio);
    if (!error)
        btu_task_self()->locals.io_priority = (uint16_t)ioprio;
    return (int)libc_result(-error);
}

BTU_API const char *bthread_io_backend(void)
{
    btu_ring_backend_init();
    return btu_ring_backend_is_io_uring() ? "io_uring" : "threads";
}

BTU_API int bthread_run_blocking(void *(*fn)(void *), void *arg, void **result)
{
    if (!fn)
        return EINVAL;
    struct call call = CALL(CALL_FUNCTION, {.function = fn}, {.pointer = arg});
    long unused;
    int error = 0;
    /* A plain pthread would only block beside the helper; and it may be a helper itself. */
    if (btu_task_self()->kind == TASK_PLAIN_PTHREAD)
        call.arg[1].pointer = fn(arg);
    else
        error = btu_unbounded_call(&call, &unused);
    if (!error && result)
        *result = call.arg[1].pointer;
    return error;
}
