/* Busy waits, for things that another running thread is about to finish. */
#ifndef BTU_BASE_SPIN_H
#define BTU_BASE_SPIN_H

#include "base/clock.h"

static inline void cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#else
    compiler_barrier();
#endif
}

static inline void relax_until(uint64_t monotonic_end)
{
    while (monotonic_ns() < monotonic_end)
        cpu_relax();
}

/* One step of a wait; `*steps` starts at 0. Long waits give up the CPU, which the other thread may
 * be waiting for. Keeps errno. */
void btu_spin_wait(unsigned *steps);

/* Zero is unlocked. Never held across a park. */
struct spinlock {
    _Atomic uint32_t held;
};

void btu_spin_lock_contended(struct spinlock *lock);

static inline bool spin_trylock(struct spinlock *lock)
{
    return !atomic_exchange_explicit(&lock->held, 1, memory_order_acquire);
}

static inline void spin_lock(struct spinlock *lock)
{
    if (unlikely(!spin_trylock(lock)))
        btu_spin_lock_contended(lock);
}

static inline void spin_unlock(struct spinlock *lock)
{
    store_release(&lock->held, 0);
}

#endif
