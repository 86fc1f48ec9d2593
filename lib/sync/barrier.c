/* Barriers. The word's count is the threads that have arrived in this round. */
#include "sync/waitq.h"

#include <bthread/bthread.h>

struct barrier {
    struct waitq queue;
    unsigned parties;
};

ASSERT_FITS(struct barrier, bthread_barrier_t);

static struct barrier *barrier_of(bthread_barrier_t *barrier)
{
    return (struct barrier *)barrier;
}

BTU_API int bthread_barrier_init(bthread_barrier_t *barrier, const bthread_barrierattr_t *attr,
                                 unsigned count)
{
    (void)attr;
    if (count == 0)
        return EINVAL;
    *barrier_of(barrier) = (struct barrier){.parties = count};
    return 0;
}

BTU_API int bthread_barrier_destroy(bthread_barrier_t *barrier)
{
    /* A finished round has left nothing behind: its last arrival unlinked all the others. */
    return waitq_count(load_acquire(&barrier_of(barrier)->queue.word)) ? EBUSY : 0;
}

BTU_API int bthread_barrier_wait(bthread_barrier_t *barrier)
{
    struct waitq *queue = &barrier_of(barrier)->queue;
    unsigned parties = barrier_of(barrier)->parties;
    if (parties == 0)
        return EINVAL;
    uint64_t word = waitq_lock(queue) + WAITQ_COUNT_ONE;
    if (waitq_count(word) < parties)
        return waitq_unlock_and_wait(queue, word, WAIT_AT_BACK, WAIT_BARRIER, 0, NO_DEADLINE);
    waitq_wake_and_unlock(queue, waitq_with_count(word, 0), WAKE_ALL);
    return BTHREAD_BARRIER_SERIAL_THREAD;
}
