/* Condition variables: a bare wait queue. A waiter is queued before it releases the mutex, so a
 * signal that follows the release finds it. Once woken it does not touch the queue again. */
#include "sync/mutex.h"

#include <bthread/condition_variable.h>

ASSERT_FITS(struct waitq, bthread_cond_t);

static struct waitq *queue_of(bthread_cond_t *cond)
{
    return (struct waitq *)cond;
}

static ALWAYS_INLINE int wait_until(struct waitq *queue, struct mutex *mutex,
                                    struct deadline deadline)
{
    struct waiter waiter = {.task = btu_task_self()};
    uint32_t extra_holds = 0;
    if (unlikely(mutex_is_checked(mutex))) {
        if (!mutex_is_owned_by(mutex, waiter.task))
            return EPERM;
        extra_holds = mutex->extra_holds;
        mutex->extra_holds = 0;
    }

    /* Even a wait that ends at once releases the mutex, so that a loop of them lets others in. */
    int outcome = deadline_has_passed(deadline) ? PARK_TIMED_OUT : PARK_INTERRUPTED;
    if (likely(outcome != PARK_TIMED_OUT &&
               park_prepare(waiter.task, PARK_INTERRUPTIBLE | park_flags_for(deadline)))) {
        uint64_t word = waitq_lock(queue);
        wait_list_add(&queue->list, &waiter, WAIT_AT_BACK);
        waitq_unlock(queue, word);
        mutex_unlock(mutex);
        outcome = waiter_park(&waiter, WAIT_COND, deadline);
        if (unlikely(outcome < 0))
            btu_waitq_leave(&waiter);
    } else {
        mutex_unlock(mutex);
    }

    mutex_lock(mutex, CLOCK_REALTIME, NULL);
    if (unlikely(extra_holds))
        mutex->extra_holds = extra_holds;
    return outcome == PARK_TIMED_OUT ? ETIMEDOUT : 0;
}

BTU_API int bthread_cond_wait(bthread_cond_t *cond, bthread_mutex_t *mutex)
{
    return wait_until(queue_of(cond), mutex_of(mutex), NO_DEADLINE);
}

BTU_API int bthread_cond_clockwait(bthread_cond_t *cond, bthread_mutex_t *mutex, clockid_t clock,
                                   const struct timespec *abstime)
{
    struct deadline deadline;
    int error = deadline_from_timespec(&deadline, clock, abstime);
    return error ? error : wait_until(queue_of(cond), mutex_of(mutex), deadline);
}

BTU_API int bthread_cond_timedwait(bthread_cond_t *cond, bthread_mutex_t *mutex,
                                   const struct timespec *abstime)
{
    return bthread_cond_clockwait(cond, mutex, CLOCK_REALTIME, abstime);
}

static ALWAYS_INLINE int wake(struct waitq *queue, size_t limit)
{
    if (load_acquire(&queue->word) & WAITQ_WAITERS)
        waitq_wake_and_unlock(queue, waitq_lock(queue), limit);
    return 0;
}

BTU_API int bthread_cond_signal(bthread_cond_t *cond)
{
    return wake(queue_of(cond), 1);
}

BTU_API int bthread_cond_broadcast(bthread_cond_t *cond)
{
    return wake(queue_of(cond), WAKE_ALL);
}

BTU_API int bthread_cond_init(bthread_cond_t *cond, const bthread_condattr_t *attr)
{
    (void)attr;
    *queue_of(cond) = (struct waitq){0};
    return 0;
}

BTU_API int bthread_cond_destroy(bthread_cond_t *cond)
{
    btu_waitq_drain(queue_of(cond));
    return 0;
}
