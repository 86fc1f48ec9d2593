/* Steps on objects that all actors share. The plain counters let ThreadSanitizer check ordering. */
#include "stress.h"

#include <bthread/butex.h>

enum { MUTEX_TYPES = 3, UNITS = 5, SEATS = 2, WORDS = 4 };

static struct guarded {
    bthread_mutex_t mutex;
    struct actor *inside;
} guarded[MUTEX_TYPES];

static bool try_or_wait(struct actor *actor, bthread_mutex_t *mutex)
{
    if (below(actor, 4) == 0)
        return bthread_mutex_trylock(mutex) == 0;
    struct limit limit = random_limit(actor);
    return succeeded(bthread_mutex_clocklock(mutex, limit.clock, time_of(&limit)), &limit);
}

static void use_mutex(struct actor *actor)
{
    int type = below(actor, MUTEX_TYPES);
    bthread_mutex_t *mutex = &guarded[type].mutex;
    if (!try_or_wait(actor, mutex))
        return;
    CHECK(!guarded[type].inside);
    guarded[type].inside = actor;
    dawdle(&actor->rng);
    CHECK_EQ(bthread_mutex_trylock(mutex), type == BTHREAD_MUTEX_RECURSIVE ? 0 : EBUSY);
    if (type == BTHREAD_MUTEX_RECURSIVE)
        CHECK_OK(bthread_mutex_unlock(mutex));
    CHECK(guarded[type].inside == actor);
    guarded[type].inside = NULL;
    CHECK_OK(bthread_mutex_unlock(mutex));
}

static bthread_rwlock_t rwlock;
static unsigned long version; /* odd while a writer is inside */

static void use_rwlock(struct actor *actor)
{
    bool writes = below(actor, 3) == 0;
    struct limit limit = random_limit(actor);
    if (below(actor, 4) == 0) {
        if ((writes ? bthread_rwlock_trywrlock : bthread_rwlock_tryrdlock)(&rwlock))
            return;
    } else if (!succeeded((writes ? bthread_rwlock_clockwrlock : bthread_rwlock_clockrdlock)(
                              &rwlock, limit.clock, time_of(&limit)),
                          &limit)) {
        return;
    }
    CHECK_EQ(version % 2, 0);
    unsigned long before = writes ? ++version : version;
    dawdle(&actor->rng);
    CHECK_EQ(version, before);
    if (writes)
        version++;
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
}

static bthread_sem_t sem;
static atomic_int units_in_use;

static void use_semaphore(struct actor *actor)
{
    int units = 1 + below(actor, 3);
    struct limit limit = random_limit(actor);
    int error = units == 1 ? bthread_sem_clockwait(&sem, limit.clock, time_of(&limit))
                           : bthread_sem_wait_n(&sem, (size_t)units, limit.clock, time_of(&limit));
    if ((error == EINTR && units > 1) || !succeeded(error, &limit))
        return;
    CHECK_LE(atomic_fetch_add(&units_in_use, units) + units, UNITS);
    dawdle(&actor->rng);
    units_in_use -= units;
    CHECK_OK(bthread_sem_post_n(&sem, (size_t)units));
}

static struct {
    bthread_mutex_t mutex;
    bthread_cond_t vacated;
    int taken;
} seats;

static void use_cond(struct actor *actor)
{
    struct limit limit = random_limit(actor);
    bool seated = true;
    CHECK_OK(bthread_mutex_lock(&seats.mutex));
    while (seated && seats.taken == SEATS)
        seated = succeeded(
            bthread_cond_clockwait(&seats.vacated, &seats.mutex, limit.clock, time_of(&limit)),
            &limit);
    seats.taken += seated;
    CHECK_LE(seats.taken, SEATS);
    CHECK_OK(bthread_mutex_unlock(&seats.mutex));
    if (!seated)
        return;
    dawdle(&actor->rng);
    CHECK_OK(bthread_mutex_lock(&seats.mutex));
    seats.taken--;
    CHECK_OK(bthread_mutex_unlock(&seats.mutex));
    CHECK_OK((below(actor, 8) ? bthread_cond_signal : bthread_cond_broadcast)(&seats.vacated));
}

static atomic_int *words[WORDS];
static atomic_long wakes_sent, wakes_received;

static void wait_on_butexes(struct actor *actor)
{
    butex_waitv_t some[WORDS];
    int count = 1 + below(actor, WORDS);
    for (int i = 0; i < count; i++) {
        atomic_int *word = words[below(actor, WORDS)];
        some[i] = (butex_waitv_t){word, *word};
    }
    struct limit limit = random_limit(actor);
    limit.is_set = true; /* nobody has promised a wake */
    int index = count == 1
                    ? butex_clockwait(some[0].butex, some[0].expected, limit.clock, &limit.time)
                    : butex_waitv(some, (size_t)count, limit.clock, &limit.time);
    CHECK_LT(index, count);
    if (index >= 0)
        wakes_received++;
    else if (errno != EINTR && errno != EWOULDBLOCK)
        CHECK(!succeeded(errno, &limit));
}

static void wake_butexes(struct actor *actor)
{
    atomic_int *word = words[below(actor, WORDS)];
    ++*word;
    int choice = below(actor, 4);
    if (choice == 0)
        wakes_sent += butex_requeue(word, words[below(actor, WORDS)]);
    else if (choice == 1)
        wakes_sent += butex_wake_except(word, bthread_self());
    else
        wakes_sent += butex_wake_n(word, (size_t)below(actor, 3));
}

static void use_butexes(struct actor *actor)
{
    (below(actor, 2) ? wait_on_butexes : wake_butexes)(actor);
}

static void set_up(void)
{
    for (int type = 0; type < MUTEX_TYPES; type++)
        CHECK_OK(bthread_mutex_init(&guarded[type].mutex, &(bthread_mutexattr_t){.type = type}));
    CHECK_OK(bthread_sem_init(&sem, UNITS));
    for (int i = 0; i < WORDS; i++) {
        words[i] = butex_create();
        CHECK(words[i]);
        *words[i] = 0;
    }
}

static void check_at_end(void)
{
    for (int type = 0; type < MUTEX_TYPES; type++)
        CHECK_OK(bthread_mutex_trylock(&guarded[type].mutex));
    CHECK_OK(bthread_rwlock_trywrlock(&rwlock));
    for (int i = 0; i <= UNITS; i++)
        CHECK_EQ(bthread_sem_trywait(&sem), i < UNITS ? 0 : EAGAIN);
    CHECK_EQ(seats.taken, 0);
    CHECK_EQ(wakes_received, wakes_sent);
}

static const struct step steps[] = {{"mutex", use_mutex},   {"rwlock", use_rwlock},
                                    {"sem", use_semaphore}, {"cond", use_cond},
                                    {"butex", use_butexes}, {0}};

const struct step_group lock_steps = {steps, set_up, check_at_end};
