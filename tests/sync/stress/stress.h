/* The stress test. Actors of every kind of caller take random steps; each step checks its own
 * invariants, and must put up with an interrupt at any time. */
#ifndef TESTS_SYNC_STRESS_STRESS_H
#define TESTS_SYNC_STRESS_STRESS_H

#include "../party.h"

enum { ACTORS = 24 };

struct actor {
    struct party party;
    int index;
    rng_t rng;
    atomic_ulong steps_taken;
    const char *_Atomic step;
};

struct step {
    const char *name;
    void (*take)(struct actor *);
};

/* Steps that share objects. The list ends with a NULL name. */
struct step_group {
    const struct step *steps;
    void (*set_up)(void);
    void (*check_at_end)(void);
};

extern const struct step_group lock_steps, handoff_steps, thread_steps, io_steps;

static inline int below(struct actor *actor, int bound)
{
    return (int)rng_below(&actor->rng, (uint64_t)bound);
}

/* A deadline from just past to 200 us ahead on either clock, or none. */
struct limit {
    clockid_t clock;
    struct timespec time;
    bool is_set;
};

struct limit random_limit(struct actor *actor);

static inline const struct timespec *time_of(const struct limit *limit)
{
    return limit->is_set ? &limit->time : NULL;
}

/* Checks that a wait succeeded, or else timed out no earlier than it should. */
bool succeeded(int error, const struct limit *limit);

/* Goes straight on, spins, yields or sleeps. */
void dawdle(rng_t *rng);

/* Mostly STACKED, as the others cost a thread. */
enum kind random_kind(struct actor *actor);

void interrupt_an_actor(struct actor *actor);

#endif
