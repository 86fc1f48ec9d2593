#include "queued.h"

#include "sync/butex.h"
#include "sync/lock.h"

static int length_of(const struct wait_list *list)
{
    int length = 0;
    WAIT_LIST_FOR_EACH (waiter, list)
        length++;
    return length;
}

int queued_on(void *object)
{
    struct waitq *queue = object;
    uint64_t word = waitq_lock(queue);
    int count = length_of(&queue->list);
    waitq_unlock(queue, word);
    return count;
}

int queued_on_rwlock(void *rwlock)
{
    struct lock *lock = rwlock;
    uint64_t word = waitq_lock(&lock->queue);
    int count = length_of(&lock->queue.list) + length_of(&lock->readers);
    waitq_unlock(&lock->queue, word);
    return count;
}

int queued_on_butex(void *butex)
{
    return queued_on(&((struct butex *)butex)->queue);
}
