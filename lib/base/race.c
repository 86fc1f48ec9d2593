#include "base/race.h"

#include "base/clock.h"

#ifdef BTU_RACE_POINTS
#include <sched.h>
#include <stdlib.h>

static _Atomic unsigned threads_seeded;
static _Thread_local unsigned short random_state[3];
static _Thread_local bool seeded;

static long next_random(void)
{
    if (!seeded) {
        const char *text = getenv("BTHREAD_TEST_SEED");
        unsigned long long seed = text ? strtoull(text, NULL, 0) : 0;
        random_state[0] = (unsigned short)seed;
        random_state[1] = (unsigned short)(seed >> 16);
        random_state[2] = (unsigned short)atomic_fetch_add(&threads_seeded, 1);
        seeded = true;
    }
    return nrand48(random_state);
}

/* Mostly nothing, so that threads still meet; sometimes long enough for a park and a wake. */
OPAQUE void btu_race_point(void)
{
    long draw = next_random() % 4096;
    if (draw >= 128)
        return;
    if (draw < 4)
        sched_yield();
    uint64_t longest = draw < 8 ? 100 * MICROSECOND : 2 * MICROSECOND;
    uint64_t until = monotonic_ns() + (uint64_t)next_random() % longest;
    while (monotonic_ns() < until) {
    }
}
#endif
