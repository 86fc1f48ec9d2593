/* Steps in which an actor waits for one helper, and frees the object as soon as it wakes. Nothing
 * else touches the object, so a lost wake is a hang rather than a delay. */
#include "stress.h"

#include <bthread/butex.h>
#include <bthread/countdown_event.h>
#include <stdlib.h>

enum means { BY_SEM, BY_MUTEX, BY_RWLOCK, BY_COUNTDOWN, BY_BARRIER, BY_COND, BY_BUTEX, MEANS };

struct handoff {
    enum means means;
    rng_t rng;
    uint64_t message;
    bthread_sem_t sem;
    bthread_mutex_t mutex;
    bthread_rwlock_t rwlock;
    bthread_countdown_t event;
    bthread_barrier_t barrier;
    bthread_cond_t cond;
    bool signalled;
    atomic_int *butex;
};

#define MESSAGE UINT64_C(0x600d600d600d600d)

static int give(void *arg)
{
    struct handoff *handoff = arg;
    atomic_int *butex = handoff->butex;
    dawdle(&handoff->rng);
    handoff->message = MESSAGE;
    switch (handoff->means) {
    case BY_SEM:
        return bthread_sem_post(&handoff->sem);
    case BY_MUTEX:
        return bthread_mutex_unlock(&handoff->mutex);
    case BY_RWLOCK:
        return bthread_rwlock_unlock(&handoff->rwlock);
    case BY_COUNTDOWN:
        return bthread_countdown_signal(&handoff->event, 1);
    case BY_BARRIER:
        return bthread_barrier_wait(&handoff->barrier) > 0;
    case BY_COND:
        CHECK_OK(bthread_mutex_lock(&handoff->mutex));
        handoff->signalled = true;
        CHECK_OK(bthread_cond_signal(&handoff->cond));
        return bthread_mutex_unlock(&handoff->mutex);
    default:
        *butex = 1;
        butex_wake_all(butex); /* by now it may be another step's, which must put up with that */
        return 0;
    }
}

static bool receive_by_cond(struct handoff *handoff, const struct limit *limit)
{
    CHECK_OK(bthread_mutex_lock(&handoff->mutex));
    if (!handoff->signalled)
        succeeded(
            bthread_cond_clockwait(&handoff->cond, &handoff->mutex, limit->clock, time_of(limit)),
            limit);
    bool signalled = handoff->signalled;
    CHECK_OK(bthread_mutex_unlock(&handoff->mutex));
    return signalled;
}

static bool receive(struct actor *actor, struct handoff *handoff)
{
    struct limit limit = random_limit(actor);
    const struct timespec *time = time_of(&limit);
    switch (handoff->means) {
    case BY_SEM:
        return succeeded(bthread_sem_clockwait(&handoff->sem, limit.clock, time), &limit);
    case BY_MUTEX:
        return succeeded(bthread_mutex_clocklock(&handoff->mutex, limit.clock, time), &limit);
    case BY_RWLOCK:
        return succeeded((below(actor, 2)
                              ? bthread_rwlock_clockrdlock
                              : bthread_rwlock_clockwrlock)(&handoff->rwlock, limit.clock, time),
                         &limit);
    case BY_COUNTDOWN:
        return succeeded(bthread_countdown_clockwait(&handoff->event, limit.clock, time), &limit);
    case BY_BARRIER:
        CHECK_LE(bthread_barrier_wait(&handoff->barrier), 0);
        return true;
    case BY_COND:
        return receive_by_cond(handoff, &limit);
    default:
        butex_clockwait(handoff->butex, 0, limit.clock, time);
        return *handoff->butex;
    }
}

static void hand_off(struct actor *actor)
{
    struct handoff *handoff = calloc(1, sizeof *handoff);
    CHECK(handoff);
    handoff->means = below(actor, MEANS);
    handoff->rng.state = rng_next(&actor->rng);
    handoff->butex = butex_create();
    CHECK(handoff->butex);
    *handoff->butex = 0;
    if (handoff->means == BY_MUTEX)
        CHECK_OK(bthread_mutex_lock(&handoff->mutex));
    CHECK_OK(bthread_rwlock_wrlock(&handoff->rwlock));
    CHECK_OK(bthread_countdown_init(&handoff->event, 1));
    CHECK_OK(bthread_barrier_init(&handoff->barrier, NULL, 2));

    struct party helper;
    party_start(&helper, random_kind(actor), give, handoff);
    while (!receive(actor, handoff))
        dawdle(&actor->rng);
    CHECK_EQ(handoff->message, MESSAGE);
    CHECK_OK(bthread_cond_destroy(&handoff->cond));
    butex_destroy(handoff->butex);
    free(handoff);
    CHECK_OK(party_join(&helper));
}

/* A routine gets no argument, so there is one flag, which is renewed under a lock. */
static struct {
    bthread_rwlock_t renewal;
    bthread_once_t flag;
    int runs;
} once;

static void run_once(void)
{
    bthread_yield();
    once.runs++;
}

static void use_once(struct actor *actor)
{
    if (below(actor, 4) == 0) {
        CHECK_OK(bthread_rwlock_wrlock(&once.renewal));
        once.flag = (bthread_once_t)BTHREAD_ONCE_INIT;
        once.runs = 0;
    } else {
        CHECK_OK(bthread_rwlock_rdlock(&once.renewal));
        CHECK_OK(bthread_once(&once.flag, run_once));
        CHECK_EQ(once.runs, 1);
    }
    CHECK_OK(bthread_rwlock_unlock(&once.renewal));
}

static const struct step steps[] = {{"handoff", hand_off}, {"once", use_once}, {0}};

const struct step_group handoff_steps = {steps, NULL, NULL};
