/* errno for code that may change OS thread. */
#ifndef BTHREAD_URING_ERRNO_H
#define BTHREAD_URING_ERRNO_H

#include <errno.h>

#include <bthread/linkage.h>

/* A sleep was ended by bthread_stop. */
BTHREAD_CONSTANT(int, ESTOP, -20);

BTHREAD_BEGIN_DECLS

/* libc declares its own lookup const, which lets the compiler reuse the address after the caller
 * has moved to another worker. This one must never be declared const or pure. */
int *bthread_errno_location(void) BTHREAD_LINK(bthread_errno_location);

/* strerror, which also knows ESTOP. */
const char *berror(int error) BTHREAD_LINK(berror);

BTHREAD_END_DECLS

/* `errno = call_that_parks();` may still take the address first: keep the result in a variable. */
#undef errno
#define errno (*bthread_errno_location())

#ifdef __cplusplus
BTHREAD_BEGIN_NAMESPACE

inline const char *berror()
{
    return ::berror(errno);
}

BTHREAD_END_NAMESPACE
#endif

#endif
