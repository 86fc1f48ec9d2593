/* A lock that one thread, its owner, takes with plain stores. Any other thread is a visitor.
 *
 * state      meaning                                 leaves by
 * FREE       an ordinary spinlock, not held          anyone's CAS to HELD
 * HELD       an ordinary spinlock, held              the holder's store of FREE; the owner stores
 *                                                    BIASED once visitors have stayed away
 * BIASED     the owner holds it iff `owner_inside`   a visitor's CAS to REVOKING
 * REVOKING   that visitor waits for the lock         a CAS to HELD, on the visitor's behalf
 *
 * The owner stores `owner_inside`, then loads `state`, with no barrier between. The visitor stores
 * `state`, then needs one of two proofs that the owner is out and will stay out:
 *  - the owner, finding REVOKING on its way in, makes the CAS to HELD itself; or
 *  - after a membarrier, which stands in for the owner's missing barrier, `owner_inside` is false.
 * Without membarrier the lock is never BIASED. A zeroed lock is FREE.
 */
#ifndef BTU_BASE_BIASED_LOCK_H
#define BTU_BASE_BIASED_LOCK_H

#include "base/compiler.h"
#include "base/race.h"

enum biased_state { BIASED_FREE, BIASED_HELD, BIASED_TO_OWNER, BIASED_REVOKING };

struct biased_lock {
    _Atomic uint32_t state;
    _Atomic bool owner_inside;
    uint16_t unvisited_uses; /* under the lock */
};

void btu_biased_lock_atomically(struct biased_lock *lock);
void btu_biased_unlock_atomically(struct biased_lock *lock);

/* The owner's plain-store entry alone. Pairs with biased_leave. */
static ALWAYS_INLINE bool biased_try_enter(struct biased_lock *lock)
{
    store_relaxed(&lock->owner_inside, true);
    compiler_barrier();
    RACE_POINT();
    if (likely(load_acquire(&lock->state) == BIASED_TO_OWNER))
        return true;
    store_release(&lock->owner_inside, false);
    return false;
}

static ALWAYS_INLINE void biased_leave(struct biased_lock *lock)
{
    store_release(&lock->owner_inside, false);
}

static ALWAYS_INLINE void biased_lock(struct biased_lock *lock)
{
    if (unlikely(!biased_try_enter(lock)))
        btu_biased_lock_atomically(lock);
}

static ALWAYS_INLINE void biased_unlock(struct biased_lock *lock)
{
    if (likely(load_relaxed(&lock->owner_inside)))
        biased_leave(lock);
    else
        btu_biased_unlock_atomically(lock);
}

/* The owner gives up its bias before it sleeps, as it could not answer visitors then. */
void btu_biased_lock_unbias(struct biased_lock *lock);

void btu_biased_visit(struct biased_lock *lock);
/* Gives up when the lock is held for more than a few microseconds. */
bool btu_biased_try_visit(struct biased_lock *lock);
void btu_biased_end_visit(struct biased_lock *lock);

/* Returns once all that was done under the lock is visible to the caller, and the caller's earlier
 * sequentially consistent writes are visible to all later holders. Writes nothing if it can. */
void btu_biased_lock_synchronize(struct biased_lock *lock);

#endif
