#include "base/spin.h"

#include <errno.h>
#include <sched.h>
#include <time.h>

enum { RELAX_STEPS = 200, YIELD_STEPS = RELAX_STEPS + 100, SLEEP_NS = 20000 };

OPAQUE void btu_spin_wait(unsigned *steps)
{
    if (*steps < RELAX_STEPS) {
        ++*steps;
        cpu_relax();
    } else if (*steps < YIELD_STEPS) {
        ++*steps;
        sched_yield();
    } else {
        /* A real-time thread never yields to an ordinary one. */
        int saved_errno = errno;
        nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
        errno = saved_errno;
    }
}

void btu_spin_lock_contended(struct spinlock *lock)
{
    unsigned steps = 0;
    do
        btu_spin_wait(&steps);
    while (load_relaxed(&lock->held) || !spin_trylock(lock));
}
