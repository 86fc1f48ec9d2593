/* Condition variables. Calls return 0 or an errno value. */
#ifndef BTHREAD_URING_CONDITION_VARIABLE_H
#define BTHREAD_URING_CONDITION_VARIABLE_H

#include <bthread/mutex.h>

BTHREAD_BEGIN_DECLS

int bthread_cond_init(bthread_cond_t *__restrict cond, const bthread_condattr_t *__restrict attr)
    BTHREAD_LINK(bthread_cond_init);
int bthread_cond_destroy(bthread_cond_t *cond) BTHREAD_LINK(bthread_cond_destroy);
int bthread_cond_signal(bthread_cond_t *cond) BTHREAD_LINK(bthread_cond_signal);
int bthread_cond_broadcast(bthread_cond_t *cond) BTHREAD_LINK(bthread_cond_broadcast);
/* May return without a signal; an interrupt shows as such a return. */
int bthread_cond_wait(bthread_cond_t *__restrict cond, bthread_mutex_t *__restrict mutex)
    BTHREAD_LINK(bthread_cond_wait);
/* ETIMEDOUT at abstime, which is on CLOCK_REALTIME, with the mutex held again. */
int bthread_cond_timedwait(bthread_cond_t *__restrict cond, bthread_mutex_t *__restrict mutex,
                           const struct timespec *__restrict abstime)
    BTHREAD_LINK(bthread_cond_timedwait);
int bthread_cond_clockwait(bthread_cond_t *cond, bthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *abstime) BTHREAD_LINK(bthread_cond_clockwait);

BTHREAD_END_DECLS

#endif
