/* Countdown events. The word's count, read as signed, is the event's. */
#include "sync/waitq.h"

#include <bthread/countdown_event.h>
#include <limits.h>

ASSERT_FITS(struct waitq, bthread_countdown_t);

static struct waitq *queue_of(bthread_countdown_t *event)
{
    return (struct waitq *)event;
}

static int count_of(uint64_t word)
{
    return (int32_t)waitq_count(word);
}

static uint64_t with_count(uint64_t word, int count)
{
    return waitq_with_count(word, (uint32_t)count);
}

BTU_API int bthread_countdown_init(bthread_countdown_t *event, int count)
{
    if (count < 0)
        return EINVAL;
    *queue_of(event) = (struct waitq){.word = with_count(0, count)};
    return 0;
}

BTU_API int bthread_countdown_destroy(bthread_countdown_t *event)
{
    uint64_t word = load_acquire(&queue_of(event)->word);
    if (count_of(word) > 0 && (word & WAITQ_WAITERS))
        return EBUSY;
    btu_waitq_drain(queue_of(event));
    return 0;
}

BTU_API int bthread_countdown_add(bthread_countdown_t *event, int n)
{
    if (n < 0)
        return EINVAL;
    uint64_t word = waitq_lock(queue_of(event));
    int count;
    bool overflows = __builtin_add_overflow(count_of(word), n, &count);
    waitq_unlock(queue_of(event), overflows ? word : with_count(word, count));
    return overflows ? EOVERFLOW : 0;
}

BTU_API int bthread_countdown_reset(bthread_countdown_t *event, int count)
{
    if (count < 0)
        return EINVAL;
    waitq_unlock(queue_of(event), with_count(waitq_lock(queue_of(event)), count));
    return 0;
}

BTU_API int bthread_countdown_signal(bthread_countdown_t *event, int n)
{
    if (n < 0)
        return EINVAL;
    struct waitq *queue = queue_of(event);
    uint64_t word = waitq_lock(queue);
    int count;
    if (__builtin_sub_overflow(count_of(word), n, &count))
        count = INT_MIN;
    if (count > 0)
        waitq_unlock(queue, with_count(word, count));
    else
        waitq_wake_and_unlock(queue, with_count(word, count), WAKE_ALL);
    return 0;
}

BTU_API int bthread_countdown_clockwait(bthread_countdown_t *event, clockid_t clock,
                                        const struct timespec *abstime)
{
    struct waitq *queue = queue_of(event);
    uint64_t word = load_acquire(&queue->word);
    if (!(word & WAITQ_LOCKED) && count_of(word) <= 0)
        return 0;
    struct deadline deadline;
    int error = deadline_from_timespec(&deadline, clock, abstime);
    word = waitq_lock(queue);
    if (count_of(word) > 0 && !error)
        return waitq_unlock_and_wait(queue, word, WAIT_AT_BACK, WAIT_COUNTDOWN, 0, deadline);
    waitq_unlock(queue, word);
    return count_of(word) > 0 ? error : 0;
}

BTU_API int bthread_countdown_timedwait(bthread_countdown_t *event, const struct timespec *abstime)
{
    return bthread_countdown_clockwait(event, CLOCK_REALTIME, abstime);
}

BTU_API int bthread_countdown_wait(bthread_countdown_t *event)
{
    return bthread_countdown_clockwait(event, CLOCK_REALTIME, NULL);
}
