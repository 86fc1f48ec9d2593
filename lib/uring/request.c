#include "uring/request.h"

#include <errno.h>
#include <unistd.h>

enum { IOPRIO_OF_THREAD = 1 };

/* Opaque, and never switches: so libc's own errno is safe here. */
OPAQUE long btu_call(const struct call *call)
{
    const union argument *arg = call->arg;
    int saved_errno = errno;
    long result = syscall(call->number, arg[0].number, arg[1].number, arg[2].number, arg[3].number,
                          arg[4].number, arg[5].number);
    if (result == -1) {
        result = -errno;
        errno = saved_errno;
    }
    return result;
}

static long get_io_priority(void)
{
    return btu_call(&CALL(SYS_ioprio_get, {IOPRIO_OF_THREAD}));
}

static long set_io_priority(long io_priority)
{
    return btu_call(&CALL(SYS_ioprio_set, {IOPRIO_OF_THREAD}, {0}, {io_priority}));
}

long btu_call_at_priority(const struct call *call, int io_priority)
{
    if (likely(!io_priority))
        return btu_call(call);
    long previous = get_io_priority();
    bool changed = previous >= 0 && set_io_priority(io_priority) == 0;
    long result = btu_call(call);
    if (changed)
        set_io_priority(previous);
    return result;
}

int btu_check_io_priority(int io_priority)
{
    long previous = get_io_priority();
    long result = previous < 0 ? previous : set_io_priority(io_priority);
    if (result == 0)
        set_io_priority(previous);
    return (int)-result;
}
