/* The lock behind both the mutex and the rwlock: a mutex is one that nobody takes shared.
 *
 * Unlocking does not pass the lock on, as its new holder would not be running. It frees the lock
 * and wakes one writer to compete for it; until that one has won or queued again, no other is
 * woken. Whoever finds the lock taken tries again after 1, 2, 4 and 8 us, so long as the holder may
 * be running, and then parks. Between tries it leaves the cache line alone.
 *
 * bit            meaning
 * HELD           taken exclusively; the word's count is the number of shared holders
 * WAITERS        writers are queued, in `queue`
 * READERS_WAIT   readers are queued, in `readers`
 * WOKEN          a woken writer is on its way
 * barges         how often the oldest writer has been passed over; it carries into RESERVED
 * RESERVED       only the woken writer may take the lock
 *
 * A queued or woken writer keeps new readers out. Queued readers are woken when no writer is left,
 * or are given the lock once they too have been passed over often enough.
 *
 * Invariant: if the lock is free and a writer is queued, then WOKEN is set, or a queued waiter is
 * leaving and will restore this. The barriers are the wait queue's.
 */
#ifndef BTU_SYNC_LOCK_H
#define BTU_SYNC_LOCK_H

#include "sync/waitq.h"

#define LOCK_READERS_WAIT WAITQ_THREAD_FLAG(0)
#define LOCK_WOKEN WAITQ_THREAD_FLAG(1)
#define LOCK_BARGE_ONE WAITQ_THREAD_FLAG(2)
#define LOCK_RESERVED WAITQ_THREAD_FLAG(16) /* after 16,384 barges */
#define LOCK_HELD WAITQ_OBJECT_FLAG(0)
#define LOCK_CHECKED WAITQ_OBJECT_FLAG(1) /* a mutex that knows its owner: no fast paths */
#define LOCK_PREFERS_READERS WAITQ_OBJECT_FLAG(2)

#define LOCK_TAKEN (LOCK_HELD | WAITQ_COUNT_BITS)
#define LOCK_WRITERS (WAITQ_WAITERS | LOCK_WOKEN)
#define LOCK_READERS_MAX INT32_MAX

struct lock {
    struct waitq queue;
    _Atomic uint64_t holder; /* a hint for spinning: the id of whoever took it last */
    struct wait_list readers;
};

/* Each returns 0 or an errno value. The deadline is looked at only if the lock cannot be had. */
int btu_lock_exclusive(struct lock *lock, enum wait_reason reason, clockid_t clock,
                       const struct timespec *abstime);
int btu_lock_shared(struct lock *lock, clockid_t clock, const struct timespec *abstime);
int btu_lock_try_exclusive(struct lock *lock);
int btu_lock_try_shared(struct lock *lock);
/* Releases either mode; false if it was not taken. */
bool btu_lock_release(struct lock *lock);

static ALWAYS_INLINE void lock_note_holder(struct lock *lock)
{
    store_relaxed(&lock->holder, task_id(btu_task_self()));
}

/* The word after a writer other than the woken one has taken the lock. */
static ALWAYS_INLINE uint64_t lock_barged(uint64_t word)
{
    return word + LOCK_HELD + (word & LOCK_WOKEN) * (LOCK_BARGE_ONE / LOCK_WOKEN);
}

static ALWAYS_INLINE bool lock_needs_wake(uint64_t word)
{
    return (word & LOCK_WRITERS) == WAITQ_WAITERS;
}

/* The fast paths: one CAS, or false to ask for the full call. */

static ALWAYS_INLINE bool lock_exclusive_fast(struct lock *lock)
{
    uint64_t word = load_relaxed(&lock->queue.word);
    if (unlikely(word & (WAITQ_LOCKED | LOCK_TAKEN | LOCK_RESERVED | LOCK_CHECKED)) ||
        unlikely(!waitq_change(&lock->queue, word, lock_barged(word))))
        return false;
    lock_note_holder(lock);
    return true;
}

static ALWAYS_INLINE bool lock_shared_fast(struct lock *lock)
{
    uint64_t word = load_relaxed(&lock->queue.word);
    if (unlikely(word & (WAITQ_LOCKED | LOCK_HELD | LOCK_WRITERS)) ||
        unlikely(waitq_count(word) >= LOCK_READERS_MAX) ||
        unlikely(!waitq_change(&lock->queue, word, word + WAITQ_COUNT_ONE)))
        return false;
    lock_note_holder(lock);
    return true;
}

static ALWAYS_INLINE bool lock_release_exclusive_fast(struct lock *lock, uint64_t word)
{
    return (word & (WAITQ_LOCKED | LOCK_HELD | LOCK_READERS_WAIT | LOCK_CHECKED)) == LOCK_HELD &&
           !lock_needs_wake(word) && waitq_change(&lock->queue, word, word - LOCK_HELD);
}

static ALWAYS_INLINE bool lock_release_shared_fast(struct lock *lock, uint64_t word)
{
    return !(word & WAITQ_LOCKED) && waitq_count(word) > (lock_needs_wake(word) ? 1 : 0) &&
           waitq_change(&lock->queue, word, word - WAITQ_COUNT_ONE);
}

#endif
