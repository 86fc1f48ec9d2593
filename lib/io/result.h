/* Inside lib/io a result is the kernel's, -errno on failure. It becomes libc's on the way out. */
#ifndef BTU_IO_RESULT_H
#define BTU_IO_RESULT_H

#include "sched/locals.h"

#include <bthread/errno.h>

static inline long libc_result(long result)
{
    btu_yield_if_overdue(); /* a loop of calls that never have to park must not keep its worker */
    if (likely(result >= 0))
        return result;
    errno = (int)-result;
    return -1;
}

#endif
