#include "support/support.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static uint64_t seed;

static void choose_seed(void)
{
    const char *given = getenv("BTHREAD_TEST_SEED");
    if (given && *given) {
        char *end;
        seed = strtoull(given, &end, 0);
        if (*end)
            FAIL("BTHREAD_TEST_SEED must be a number, not '%s'", given);
    } else {
        seed = (uint64_t)now_ns();
    }

    char line[48];
    snprintf(line, sizeof line, "BTHREAD_TEST_SEED=%" PRIu64 "\n", seed);
    fputs(line, stderr);
}

/* SplitMix64. */
uint64_t rng_next(rng_t *rng)
{
    uint64_t bits = rng->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

uint64_t rng_below(rng_t *rng, uint64_t bound)
{
    return rng_next(rng) % bound;
}

rng_t rng_stream(uint64_t stream)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_seed);

    rng_t scrambler = {stream};
    return (rng_t){seed ^ rng_next(&scrambler)};
}
