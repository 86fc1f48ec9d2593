#include "base/biased_lock.h"

#include "base/futex.h"
#include "base/spin.h"

/* A revocation costs about as much as this many atomic acquisitions. */
enum { USES_BEFORE_BIAS = 256 };

#define ANSWER_PATIENCE (2 * MICROSECOND)
#define TRY_PATIENCE (20 * MICROSECOND)

static bool move(struct biased_lock *lock, uint32_t from, uint32_t to)
{
    return atomic_compare_exchange_strong(&lock->state, &from, to);
}

void btu_biased_lock_atomically(struct biased_lock *lock)
{
    for (unsigned steps = 0;; btu_spin_wait(&steps)) {
        uint32_t state = load_relaxed(&lock->state);
        if (state == BIASED_FREE && move(lock, BIASED_FREE, BIASED_HELD))
            return;
        if (state == BIASED_REVOKING)
            move(lock, BIASED_REVOKING, BIASED_HELD);
        /* A visitor that gave up has put the bias back. */
        if (state == BIASED_TO_OWNER && biased_try_enter(lock))
            return;
    }
}

void btu_biased_unlock_atomically(struct biased_lock *lock)
{
    uint32_t state = BIASED_FREE;
    if (unlikely(++lock->unvisited_uses == USES_BEFORE_BIAS)) {
        lock->unvisited_uses = 0;
        if (btu_membarrier_is_available())
            state = BIASED_TO_OWNER;
    }
    store_release(&lock->state, state);
}

void btu_biased_lock_unbias(struct biased_lock *lock)
{
    if (!move(lock, BIASED_TO_OWNER, BIASED_FREE))
        move(lock, BIASED_REVOKING, BIASED_HELD);
}

/* The caller has stored REVOKING. Returns whether it holds the lock. */
static bool revoke_bias(struct biased_lock *lock, uint64_t patience)
{
    uint64_t start = monotonic_ns();
    do {
        if (load_acquire(&lock->state) == BIASED_HELD)
            return true;
        cpu_relax();
    } while (monotonic_ns() - start < ANSWER_PATIENCE);

    btu_membarrier();
    RACE_POINT();
    start = monotonic_ns();
    for (unsigned steps = 0; load_acquire(&lock->owner_inside); btu_spin_wait(&steps)) {
        if (load_acquire(&lock->state) == BIASED_HELD)
            return true;
        if (monotonic_ns() - start > patience)
            return !move(lock, BIASED_REVOKING, BIASED_TO_OWNER);
    }
    move(lock, BIASED_REVOKING, BIASED_HELD);
    return true;
}

static bool visit_within(struct biased_lock *lock, uint64_t patience)
{
    uint64_t start = 0;
    for (unsigned steps = 0;; btu_spin_wait(&steps)) {
        uint32_t state = load_relaxed(&lock->state);
        if (state == BIASED_FREE && move(lock, BIASED_FREE, BIASED_HELD))
            return true;
        if (state == BIASED_TO_OWNER && move(lock, BIASED_TO_OWNER, BIASED_REVOKING))
            return revoke_bias(lock, patience);
        if (!start)
            start = monotonic_ns();
        else if (monotonic_ns() - start > patience)
            return false;
    }
}

void btu_biased_visit(struct biased_lock *lock)
{
    visit_within(lock, NEVER);
}

bool btu_biased_try_visit(struct biased_lock *lock)
{
    return visit_within(lock, TRY_PATIENCE);
}

void btu_biased_end_visit(struct biased_lock *lock)
{
    lock->unvisited_uses = 0;
    store_release(&lock->state, BIASED_FREE);
}

void btu_biased_lock_synchronize(struct biased_lock *lock)
{
    /* From FREE, the next holder comes in by a sequentially consistent CAS. */
    if (atomic_load(&lock->state) == BIASED_FREE)
        return;
    btu_biased_visit(lock);
    btu_biased_end_visit(lock);
}
