#include "sync/waitq.h"

#include "base/spin.h"

#include <pthread.h>

#define LEAVING ((uintptr_t)1)

uint64_t btu_waitq_fork_mark;

static void mark_child(void)
{
    btu_waitq_fork_mark = (btu_waitq_fork_mark + WAITQ_FORK_ONE) & WAITQ_FORK_BITS;
}

/* Early, so that it runs before the program's own child handlers unlock what they hold. */
__attribute__((constructor(101))) static void watch_for_forks(void)
{
    pthread_atfork(NULL, NULL, mark_child);
}

uint64_t btu_waitq_lock_contended(struct waitq *queue)
{
    for (unsigned steps = 0;; btu_spin_wait(&steps)) {
        uint64_t word = load_relaxed(&queue->word);
        if ((word & WAITQ_FORK_BITS) != btu_waitq_fork_mark) {
            uint64_t fresh = (word & ~(WAITQ_THREAD_BITS | WAITQ_FORK_BITS)) | btu_waitq_fork_mark;
            if (waitq_change(queue, &word, fresh | WAITQ_LOCKED)) {
                queue->list.first = NULL;
                return fresh;
            }
        } else if (!(word & WAITQ_LOCKED) && waitq_change(queue, &word, word | WAITQ_LOCKED)) {
            return word;
        }
    }
}

void btu_wait_list_move(struct wait_list *from, struct waiter *waiter, struct wait_list *to)
{
    /* A waiter without a home may return at once, so its links are read first. */
    bool was_first = waiter == from->first;
    struct waiter *prev = waiter->prev, *next = waiter->next;
    uintptr_t home = (uintptr_t)from;
    RACE_POINT();
    if (!atomic_compare_exchange_strong(&waiter->home, &home, (uintptr_t)to))
        return;
    wait_list_close_gap(from, was_first, prev, next);
    if (to)
        wait_list_link(to, waiter, WAIT_AT_BACK);
}

struct wait_list *btu_waiter_start_leaving(struct waiter *waiter)
{
    RACE_POINT();
    uintptr_t home = atomic_fetch_add(&waiter->home, LEAVING);
    RACE_POINT();
    return (struct wait_list *)home;
}

void btu_waitq_leave(struct waiter *waiter)
{
    struct wait_list *list = btu_waiter_start_leaving(waiter);
    if (!list)
        return;
    struct waitq *queue = container_of(list, struct waitq, list);
    uint64_t word = waitq_lock(queue);
    wait_list_remove(list, waiter);
    waitq_unlock(queue, word);
}

void btu_waitq_drain(struct waitq *queue)
{
    /* Whoever stays linked is leaving, and so is on a CPU. */
    for (unsigned steps = 0; load_acquire(&queue->word) & (WAITQ_LOCKED | WAITQ_WAITERS);
         btu_spin_wait(&steps))
        waitq_wake_and_unlock(queue, waitq_lock(queue), WAKE_ALL);
}
