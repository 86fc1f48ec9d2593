/* Condition variables: a bare wait queue. A waiter is queued before it releases the mutex, so a
 * signal that follows the release finds it. Once woken it does not touch the queue again.
 *
 * Signals often wake more waiters than there is work for: the first takes it all, and the others
 * only wait again. After such a vain wake the next few signals go through a relay, which spaces the
 * waiters out so that each finds work. The word's count is how many signals that still applies to.
 */
#include "sync/mutex.h"
#include "sync/relay.h"

#include <bthread/condition_variable.h>

enum { RELAYED_SIGNALS = 16 };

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
        if (load_relaxed(&mutex->just_waited))
            word = waitq_with_count(word, RELAYED_SIGNALS);
        wait_list_add(&queue->list, &waiter, WAIT_AT_BACK);
        waitq_unlock(queue, word);
        mutex_unlock(mutex);
        outcome = waiter_park(&waiter, WAIT_COND, deadline);
        if (unlikely(outcome < 0))
            btu_waitq_leave(&waiter);
        else if (waiter.amount == RELAY_RUNNER)
            btu_relay_pass_on(queue);
    } else {
        mutex_unlock(mutex);
    }

    mutex_lock(mutex, CLOCK_REALTIME, NULL);
    store_relaxed(&mutex->just_waited, outcome >= 0);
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

static bool has_waiters(struct waitq *queue)
{
    return load_acquire(&queue->word) & WAITQ_WAITERS;
}

static OPAQUE void wake_one(struct waitq *queue)
{
    uint64_t word = waitq_lock(queue);
    WAIT_LIST_FOR_EACH (waiter, &queue->list) {
        if (!wait_list_claim(&queue->list, waiter))
            continue;
        bool relays = waitq_count(word) != 0;
        waitq_unlock(queue, word - relays * WAITQ_COUNT_ONE);
        if (relays)
            btu_relay_wake(queue, waiter);
        else
            btu_unpark(waiter->task);
        return;
    }
    waitq_unlock(queue, word);
}

BTU_API int bthread_cond_signal(bthread_cond_t *cond)
{
    if (has_waiters(queue_of(cond)))
        wake_one(queue_of(cond));
    return 0;
}

BTU_API int bthread_cond_broadcast(bthread_cond_t *cond)
{
    struct waitq *queue = queue_of(cond);
    if (has_waiters(queue))
        waitq_wake_and_unlock(queue, waitq_lock(queue), WAKE_ALL);
    return 0;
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
