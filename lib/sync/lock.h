/* The lock behind both the mutex and the rwlock: a mutex is one that nobody takes shared.
 *
 * Unlocking does not pass the lock on, as its new holder would not be running. It frees the lock
 * and wakes one writer to compete for it; until that one has won or queued again, no other is
 * woken. Whoever finds the lock taken tries again after 1, 2, 4 and 8 us, so long as the holder is
 * seen running, and then parks. Between tries it leaves the cache line alone.
 *
 * bit            meaning
 * HELD           taken exclusively; the word's count is the number of shared holders
 * WAITERS        writers are queued, in `queue`
 * READERS_WAIT   readers are queued, in `readers`
 * WOKEN          a woken writer is on its way
 * barges         how often the oldest writer has been passed over; it carries into RESERVED
 * RESERVED       only the woken writer may take the lock
 * AWAITED        the same, for as long as that writer spins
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
#define LOCK_AWAITED WAITQ_THREAD_FLAG(17)
#define LOCK_HELD WAITQ_OBJECT_FLAG(0)
#define LOCK_CHECKED WAITQ_OBJECT_FLAG(1) /* a mutex that knows its owner: no fast paths */
#define LOCK_PREFERS_READERS WAITQ_OBJECT_FLAG(2)

#define LOCK_TAKEN (LOCK_HELD | WAITQ_COUNT_BITS)
#define LOCK_PROMISED (LOCK_RESERVED | LOCK_AWAITED)
#define LOCK_WRITERS (WAITQ_WAITERS | LOCK_WOKEN)
#define LOCK_READERS_MAX INT32_MAX

struct lock {
    struct waitq queue;
    _Atomic uint64_t holder; /* a hint for spinning: the id of whoever took it last */
    struct wait_list readers;
    _Atomic uint32_t guess; /* a hint for the fast paths: the word's low half, less LOCK_HELD */
};

/* Each returns 0 or an errno value. The deadline is looked at only if the lock cannot be had. */
int btu_lock_exclusive(struct lock *lock, enum wait_reason reason, clockid_t clock,
                       const struct timespec *abstime);
int btu_lock_shared(struct lock *lock, clockid_t clock, const struct timespec *abstime);
int btu_lock_try_exclusive(struct lock *lock);
int btu_lock_try_shared(struct lock *lock);
/* Releases either mode; false if it was not taken. */
bool btu_lock_release(struct lock *lock);
/* After a CAS lost to another core: lets that one keep the cache line for a while. */
void btu_lock_step_aside(void);

static ALWAYS_INLINE void lock_note_holder(struct lock *lock)
{
    store_relaxed(&lock->holder, task_id(btu_task_self()));
}

static ALWAYS_INLINE void lock_note_taken(struct lock *lock, uint64_t word)
{
    store_relaxed(&lock->guess, (uint32_t)(word & ~LOCK_HELD));
    lock_note_holder(lock);
}

/* The word after a writer other than the woken one has taken the lock. */
static ALWAYS_INLINE uint64_t lock_barged(uint64_t word)
{
    return word + LOCK_HELD + (word & LOCK_WOKEN) * (LOCK_BARGE_ONE / LOCK_WOKEN);
}

/* The fast paths; false asks for the full call. Loading a word that a locked instruction has just
 * written takes almost as long as another one, so they start from a guess and let the CAS check. */

static ALWAYS_INLINE bool lock_exclusive_fast(struct lock *lock)
{
    uint64_t word = load_relaxed(&lock->guess);
    if (likely(!word && waitq_change(&lock->queue, &word, LOCK_HELD))) {
        lock_note_holder(lock);
        return true;
    }
    do {
        if (word & (WAITQ_LOCKED | LOCK_TAKEN | LOCK_PROMISED | LOCK_CHECKED))
            return false;
    } while (!waitq_change(&lock->queue, &word, lock_barged(word)));
    lock_note_taken(lock, lock_barged(word));
    return true;
}

/* Readers do not guess, as others of them change the count all the time. */
static ALWAYS_INLINE bool lock_shared_fast(struct lock *lock)
{
    uint64_t word = load_relaxed(&lock->queue.word);
    if (unlikely(word & (WAITQ_LOCKED | LOCK_HELD | LOCK_WRITERS)) ||
        unlikely(waitq_count(word) >= LOCK_READERS_MAX))
        return false;
    if (unlikely(!waitq_change(&lock->queue, &word, word + WAITQ_COUNT_ONE))) {
        btu_lock_step_aside();
        return false;
    }
    lock_note_holder(lock);
    return true;
}

/* Releases either mode. `hold` is the likelier: LOCK_HELD or WAITQ_COUNT_ONE. */
static ALWAYS_INLINE bool lock_release_fast(struct lock *lock, uint64_t hold)
{
    uint64_t guess = load_relaxed(&lock->guess), word = hold;
    if (unlikely(guess))
        word += guess;
    else if (likely(waitq_change(&lock->queue, &word, 0)))
        return true;
    do {
        if ((word & (WAITQ_LOCKED | LOCK_CHECKED | LOCK_READERS_WAIT)) || !(word & LOCK_TAKEN) ||
            (word & LOCK_WRITERS) == WAITQ_WAITERS)
            return false;
        hold = word & LOCK_HELD ? LOCK_HELD : WAITQ_COUNT_ONE;
    } while (!waitq_change(&lock->queue, &word, word - hold));
    return true;
}

#endif
