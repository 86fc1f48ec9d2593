/* Semaphores. The word's count is the free units. A post hands units straight to the oldest
 * waiters, and nobody takes any while others wait, so a large request is not passed over.
 *
 * Every call takes the queue's lock. That is no dearer than a lone CAS: the next call can read the
 * unlocking store sooner than it could the result of a locked instruction. */
#include "sync/waitq.h"

#include <bthread/bthread.h>

ASSERT_FITS(struct waitq, bthread_sem_t);

static struct waitq *queue_of(bthread_sem_t *sem)
{
    return (struct waitq *)sem;
}

static ALWAYS_INLINE void serve_and_unlock(struct waitq *queue, uint64_t word)
{
    struct wake_list wakes = {0};
    WAIT_LIST_FOR_EACH (waiter, &queue->list) {
        uint32_t units = waiter->amount;
        if (units > waitq_count(word))
            break;
        if (wait_list_wake(&queue->list, waiter, &wakes))
            word -= units * WAITQ_COUNT_ONE;
    }
    waitq_unlock_and_unpark(queue, word, &wakes);
}

static ALWAYS_INLINE int post(struct waitq *queue, size_t units)
{
    uint64_t word = waitq_lock(queue);
    if (unlikely(units > UINT32_MAX - waitq_count(word))) {
        waitq_unlock(queue, word);
        return EOVERFLOW;
    }
    serve_and_unlock(queue, word + units * WAITQ_COUNT_ONE);
    return 0;
}

/* With the queue locked, which it unlocks on true. */
static ALWAYS_INLINE bool take_if_free(struct waitq *queue, uint64_t word, uint32_t units)
{
    if ((word & WAITQ_WAITERS) || waitq_count(word) < units)
        return false;
    waitq_unlock(queue, word - units * WAITQ_COUNT_ONE);
    return true;
}

/* Those behind it may need fewer units than it did. */
static SLOW_PATH void leave(struct waitq *queue, struct waiter *waiter)
{
    if (!btu_waiter_start_leaving(waiter))
        return;
    uint64_t word = waitq_lock(queue);
    wait_list_remove(&queue->list, waiter);
    serve_and_unlock(queue, word);
}

static ALWAYS_INLINE int take(struct waitq *queue, uint32_t units, unsigned flags, clockid_t clock,
                              const struct timespec *abstime)
{
    uint64_t word = waitq_lock(queue);
    if (take_if_free(queue, word, units))
        return 0;
    struct deadline deadline;
    int error = deadline_from_timespec(&deadline, clock, abstime);
    if (unlikely(error)) {
        waitq_unlock(queue, word);
        return error;
    }
    struct waiter waiter = {.task = btu_task_self(), .amount = units};
    error =
        waitq_unlock_and_park(queue, word, &waiter, WAIT_AT_BACK, WAIT_SEMAPHORE, flags, deadline);
    if (unlikely(error))
        leave(queue, &waiter);
    return error;
}

BTU_API int bthread_sem_post(bthread_sem_t *sem)
{
    return post(queue_of(sem), 1);
}

BTU_API int bthread_sem_post_n(bthread_sem_t *sem, size_t n)
{
    return post(queue_of(sem), n);
}

BTU_API int bthread_sem_wait(bthread_sem_t *sem)
{
    return take(queue_of(sem), 1, 0, CLOCK_REALTIME, NULL);
}

BTU_API int bthread_sem_clockwait(bthread_sem_t *sem, clockid_t clock,
                                  const struct timespec *abstime)
{
    return take(queue_of(sem), 1, 0, clock, abstime);
}

BTU_API int bthread_sem_timedwait(bthread_sem_t *sem, const struct timespec *abstime)
{
    return bthread_sem_clockwait(sem, CLOCK_REALTIME, abstime);
}

BTU_API int bthread_sem_wait_n(bthread_sem_t *sem, size_t n, clockid_t clock,
                               const struct timespec *abstime)
{
    if (n > UINT32_MAX)
        return EINVAL;
    return n ? take(queue_of(sem), (uint32_t)n, PARK_INTERRUPTIBLE, clock, abstime) : 0;
}

BTU_API int bthread_sem_trywait(bthread_sem_t *sem)
{
    struct waitq *queue = queue_of(sem);
    if (waitq_count(load_relaxed(&queue->word)) == 0)
        return EAGAIN;
    uint64_t word = waitq_lock(queue);
    if (take_if_free(queue, word, 1))
        return 0;
    waitq_unlock(queue, word);
    return EAGAIN;
}

BTU_API int bthread_sem_init(bthread_sem_t *sem, unsigned value)
{
    *queue_of(sem) = (struct waitq){.word = waitq_with_count(0, value)};
    return 0;
}

BTU_API int bthread_sem_destroy(bthread_sem_t *sem)
{
    (void)sem;
    return 0;
}

BTU_API int bthread_sem_disable_csite(bthread_sem_t *sem)
{
    (void)sem;
    return 0;
}
