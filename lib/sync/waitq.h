/* The wait queue under every blocking object. It lies inside the object, and zero is valid.
 *
 * One word holds the object's state and the queue's spinlock. While WAITQ_LOCKED is set, only its
 * holder may change the word: everyone else uses a CAS that expects the bit clear. So a call that
 * needs no queue is one CAS, and one that does is a CAS that locks (acquire) and a plain store that
 * unlocks and publishes the new state (release). That CAS or store is the call's last touch of the
 * object, and tasks are unparked after it, so whoever goes on may free the object at once.
 *
 * Waiters live on their own stacks. A waiter that a waker claims is unlinked by that waker. One
 * whose wait ended otherwise (timeout, interrupt, another queue) settles it on `home`:
 *
 * home             meaning                           leaves by
 * list             linked there                      a waker's CAS to 0 or to another list, or the
 *                                                    waiter's setting of LEAVING
 * 0                a waker has unlinked it           final: it never touches the object again
 * list | LEAVING   it is running towards the lock    its own unlinking; wakers pass over it
 *
 * The word also names the process that last locked it, by its depth of forks. A child that finds
 * its parent's mark forgets the waiters and the lock's holder, whose threads it does not have.
 */
#ifndef BTU_SYNC_WAITQ_H
#define BTU_SYNC_WAITQ_H

#include "base/race.h"
#include "sched/park.h"

#define WAITQ_LOCKED UINT64_C(1)
#define WAITQ_WAITERS UINT64_C(2)
#define WAITQ_THREAD_BITS UINT64_C(0x000fffff) /* what speaks of threads, and so a fork clears */
#define WAITQ_THREAD_FLAG(n) (UINT64_C(4) << (n))
#define WAITQ_OBJECT_FLAG(n) (UINT64_C(1) << (20 + (n))) /* four of them */
#define WAITQ_FORK_ONE (UINT64_C(1) << 24)
#define WAITQ_FORK_BITS (0xff * WAITQ_FORK_ONE)
#define WAITQ_COUNT_ONE (UINT64_C(1) << 32) /* the high half is the object's count */
#define WAITQ_COUNT_BITS (UINT32_MAX * WAITQ_COUNT_ONE)

/* For a fixed-size public type whose storage holds a private one. */
#define ASSERT_FITS(private_type, public_type)                                                     \
    _Static_assert(sizeof(private_type) <= sizeof(public_type) &&                                  \
                       _Alignof(private_type) <= _Alignof(public_type),                            \
                   #public_type " is too small")

struct waiter {
    struct waiter *next; /* NULL in the last */
    struct waiter *prev; /* the last, in the first */
    struct task *task;
    _Atomic uintptr_t home;
    uint32_t amount; /* the object's to use */
    int16_t token;   /* what the park returns if this waiter is woken */
};

struct wait_list {
    struct waiter *first;
};

struct waitq {
    _Atomic uint64_t word;
    struct wait_list list;
};

enum wait_place { WAIT_AT_BACK, WAIT_IN_FRONT };

extern BTU_HIDDEN uint64_t btu_waitq_fork_mark;

static inline uint32_t waitq_count(uint64_t word)
{
    return (uint32_t)(word / WAITQ_COUNT_ONE);
}

static inline uint64_t waitq_with_count(uint64_t word, uint32_t count)
{
    return (word & ~WAITQ_COUNT_BITS) | count * WAITQ_COUNT_ONE;
}

/* Changes the state without the queue. `*word`, which must not have WAITQ_LOCKED, is what the
 * caller expects; on false it is what was found. */
static ALWAYS_INLINE bool waitq_change(struct waitq *queue, uint64_t *word, uint64_t next)
{
    return atomic_compare_exchange_strong_explicit(&queue->word, word, next, memory_order_acq_rel,
                                                   memory_order_relaxed);
}

uint64_t btu_waitq_lock_contended(struct waitq *queue);

/* Returns the word, less WAITQ_LOCKED. */
static ALWAYS_INLINE uint64_t waitq_lock(struct waitq *queue)
{
    uint64_t word = load_relaxed(&queue->word);
    if (likely((word & (WAITQ_LOCKED | WAITQ_FORK_BITS)) == btu_waitq_fork_mark &&
               waitq_change(queue, &word, word | WAITQ_LOCKED)))
        return word;
    return btu_waitq_lock_contended(queue);
}

static ALWAYS_INLINE uint64_t waitq_with_waiters(const struct waitq *queue, uint64_t word)
{
    return queue->list.first ? word | WAITQ_WAITERS : word & ~WAITQ_WAITERS;
}

static ALWAYS_INLINE void waitq_unlock(struct waitq *queue, uint64_t word)
{
    word = waitq_with_waiters(queue, word);
    RACE_POINT();
    store_release(&queue->word, word);
    RACE_POINT();
}

static ALWAYS_INLINE void waitq_unlock_and_unpark(struct waitq *queue, uint64_t word,
                                                  struct wake_list *wakes)
{
    waitq_unlock(queue, word);
    if (!wakes->first)
        return;
    if (wakes->first == wakes->last)
        btu_unpark(container_of(wakes->first, struct task, link));
    else
        btu_unpark_all(wakes, true);
}

/* All the wait_list calls need the lock. */

static ALWAYS_INLINE void wait_list_link(struct wait_list *list, struct waiter *waiter,
                                         enum wait_place place)
{
    struct waiter *first = list->first;
    waiter->next = place == WAIT_IN_FRONT ? first : NULL;
    waiter->prev = first ? first->prev : waiter;
    if (first)
        first->prev = waiter;
    if (first && place == WAIT_AT_BACK)
        waiter->prev->next = waiter;
    else
        list->first = waiter;
}

static ALWAYS_INLINE void wait_list_add(struct wait_list *list, struct waiter *waiter,
                                        enum wait_place place)
{
    store_relaxed(&waiter->home, (uintptr_t)list);
    wait_list_link(list, waiter, place);
}

/* Closes the gap between a waiter's neighbours, without touching the waiter. */
static ALWAYS_INLINE void wait_list_close_gap(struct wait_list *list, bool was_first,
                                              struct waiter *prev, struct waiter *next)
{
    if (was_first)
        list->first = next;
    else
        prev->next = next;
    if (next)
        next->prev = prev;
    else if (!was_first)
        list->first->prev = prev;
}

static ALWAYS_INLINE void wait_list_remove(struct wait_list *list, struct waiter *waiter)
{
    wait_list_close_gap(list, waiter == list->first, waiter->prev, waiter->next);
}

/* Moves a waiter to the back of `to`, or to nowhere if that is NULL, unless it is leaving. */
void btu_wait_list_move(struct wait_list *from, struct waiter *waiter, struct wait_list *to);

/* On true the waiter is unlinked, and the caller must unpark it. On false its wait had ended
 * already, no wake is spent, and the waiter may be gone. */
static ALWAYS_INLINE bool wait_list_claim(struct wait_list *list, struct waiter *waiter)
{
    if (unlikely(!park_claim(waiter->task, waiter->token))) {
        btu_wait_list_move(list, waiter, NULL);
        return false;
    }
    wait_list_remove(list, waiter);
    return true;
}

static ALWAYS_INLINE bool wait_list_wake(struct wait_list *list, struct waiter *waiter,
                                         struct wake_list *wakes)
{
    if (!wait_list_claim(list, waiter))
        return false;
    wake_list_add(wakes, waiter->task);
    return true;
}

/* Oldest first. The body may wake or move `each`. */
#define WAIT_LIST_FOR_EACH(each, list)                                                             \
    for (struct waiter * (each) = (list)->first, *each##_after;                                    \
         (each) && (each##_after = (each)->next, true); (each) = each##_after)

#define WAKE_ALL SIZE_MAX

/* Wakes up to `limit` waiters, at least 1, and returns how many. */
static ALWAYS_INLINE size_t wait_list_wake_n(struct wait_list *list, size_t limit,
                                             struct wake_list *wakes)
{
    size_t woken = 0;
    WAIT_LIST_FOR_EACH (waiter, list) {
        if (wait_list_wake(list, waiter, wakes) && ++woken == limit)
            break;
    }
    return woken;
}

/* The same with the queue locked, which it unlocks. */
static ALWAYS_INLINE size_t waitq_wake_and_unlock(struct waitq *queue, uint64_t word, size_t limit)
{
    struct wake_list wakes = {0};
    size_t woken = wait_list_wake_n(&queue->list, limit, &wakes);
    waitq_unlock_and_unpark(queue, word, &wakes);
    return woken;
}

/* For a waiter that no waker claimed. Returns NULL if it has been unlinked, else the list from
 * which it must remove itself without parking on the way. */
struct wait_list *btu_waiter_start_leaving(struct waiter *waiter);

/* All of leaving, for an object whose state does not depend on who waits. */
void btu_waitq_leave(struct waiter *waiter);

/* Wakes everyone, and returns once no waiter will touch the queue again. */
void btu_waitq_drain(struct waitq *queue);

/* Returns the waker's token, PARK_TIMED_OUT or PARK_INTERRUPTED. */
static ALWAYS_INLINE int waiter_park(struct waiter *waiter, enum wait_reason reason,
                                     struct deadline deadline)
{
    return deadline.ns == NEVER ? btu_park(waiter->task, reason)
                                : btu_park_until(waiter->task, reason, deadline);
}

static inline int error_of_outcome(int outcome)
{
    return outcome == PARK_TIMED_OUT ? ETIMEDOUT : EINTR;
}

/* Queues the caller, unlocks and parks. Returns 0 once woken, or else ETIMEDOUT or EINTR, with the
 * waiter yet to leave if `waiter->home` is set. A passed deadline leaves an interrupt pending. */
static ALWAYS_INLINE int waitq_unlock_and_park(struct waitq *queue, uint64_t word,
                                               struct waiter *waiter, enum wait_place place,
                                               enum wait_reason reason, unsigned flags,
                                               struct deadline deadline)
{
    if (unlikely(deadline_has_passed(deadline))) {
        waitq_unlock(queue, word);
        return ETIMEDOUT;
    }
    if (unlikely(!park_prepare(waiter->task, flags | park_flags_for(deadline)))) {
        waitq_unlock(queue, word);
        return EINTR;
    }
    wait_list_add(&queue->list, waiter, place);
    waitq_unlock(queue, word);
    int outcome = waiter_park(waiter, reason, deadline);
    return likely(outcome >= 0) ? 0 : error_of_outcome(outcome);
}

/* The same, leaving included, for an object whose state does not depend on who waits. */
static ALWAYS_INLINE int waitq_unlock_and_wait(struct waitq *queue, uint64_t word,
                                               enum wait_place place, enum wait_reason reason,
                                               unsigned flags, struct deadline deadline)
{
    struct waiter waiter = {.task = btu_task_self()};
    int error = waitq_unlock_and_park(queue, word, &waiter, place, reason, flags, deadline);
    if (unlikely(error))
        btu_waitq_leave(&waiter);
    return error;
}

#endif
