/* Wakes that race with timeouts and interrupts: each wake is used once, or not at all. */
#include "suite.h"

#include <bthread/butex.h>

enum { WAITERS = 6, WAKES = 1500, WORDS = 3 };

static struct {
    atomic_int *words[WORDS];
    bthread_sem_t sem;
    bthread_mutex_t mutex;
    bthread_rwlock_t rwlock;
    atomic_bool over;
    atomic_int streams;
    atomic_long sent, received[WORDS], failed;
    long guarded;
} race;

static struct timespec soon(rng_t *rng)
{
    return deadline_in_us(CLOCK_MONOTONIC, (int64_t)rng_below(rng, 120));
}

/* Calls `wake` among interrupts until it is time to stop, and until some waits have failed. */
static void run_race(int (*waiter)(void *), void (*wake)(rng_t *))
{
    use_workers(WORKERS);
    struct party parties[WAITERS];
    rng_t rng = rng_stream(WAITERS);
    for (int i = 0; i < WAITERS; i++)
        party_start(&parties[i], i % KINDS, waiter, NULL);
    for (int i = 0; i < WAKES || !race.sent || !race.failed; i++) {
        struct party *victim = &parties[rng_below(&rng, WAITERS)];
        if (victim->kind != PLAIN_PTHREAD && i % 2)
            CHECK_OK(bthread_interrupt(victim->id));
        wake(&rng);
        if (i % 16 == 0)
            nap_us(50);
        spin_us((int64_t)rng_below(&rng, 20));
    }
    race.over = true;
    for (int i = 0; i < WAITERS; i++)
        party_join(&parties[i]);
}

static int wait_on_butexes(void *unused)
{
    (void)unused;
    rng_t rng = rng_stream((uint64_t)race.streams++);
    butex_waitv_t all[WORDS];
    for (int i = 0; i < WORDS; i++)
        all[i] = (butex_waitv_t){race.words[i], 0};
    while (!race.over) {
        struct timespec deadline = soon(&rng);
        int index = (int)rng_below(&rng, WORDS + 1);
        if (index == WORDS)
            index = butex_waitv(all, WORDS, CLOCK_MONOTONIC, &deadline);
        else if (butex_clockwait(race.words[index], 0, CLOCK_MONOTONIC, &deadline))
            index = -1;
        CHECK(index >= 0 || errno == ETIMEDOUT || errno == EINTR);
        ++*(index < 0 ? &race.failed : &race.received[index]);
    }
    return 0;
}

static long sent_on[WORDS];

static void wake_a_butex(rng_t *rng)
{
    uint64_t index = rng_below(rng, WORDS);
    int woken = butex_wake_n(race.words[index], rng_below(rng, 3));
    sent_on[index] += woken;
    race.sent += woken;
}

static void create_words(void)
{
    for (int i = 0; i < WORDS; i++) {
        race.words[i] = butex_create();
        *race.words[i] = 0;
    }
}

TEST(races, each_butex_wake_is_reported_by_one_waiter)
{
    create_words();
    run_race(wait_on_butexes, wake_a_butex);
    for (int i = 0; i < WORDS; i++) {
        CHECK_EQ(race.received[i], sent_on[i]);
        CHECK_EQ(queued_on_butex(race.words[i]), 0);
    }
}

static void requeue_a_butex(rng_t *rng)
{
    void *from = race.words[rng_below(rng, WORDS)];
    race.sent += butex_requeue(from, race.words[rng_below(rng, WORDS)]);
}

TEST(races, requeued_waiters_leave_the_right_queue)
{
    create_words();
    run_race(wait_on_butexes, requeue_a_butex);
    long received = 0;
    for (int i = 0; i < WORDS; i++) {
        received += race.received[i];
        CHECK_EQ(queued_on_butex(race.words[i]), 0);
    }
    CHECK_EQ(received, race.sent);
}

static int take_units(void *unused)
{
    (void)unused;
    rng_t rng = rng_stream((uint64_t)race.streams++);
    while (!race.over) {
        struct timespec deadline = soon(&rng);
        long units = 1 + (long)rng_below(&rng, 3);
        int error = bthread_sem_wait_n(&race.sem, (size_t)units, CLOCK_MONOTONIC, &deadline);
        CHECK(error == 0 || error == ETIMEDOUT || error == EINTR);
        if (error)
            race.failed++;
        else
            race.received[0] += units;
    }
    return 0;
}

static void post_a_unit(rng_t *rng)
{
    (void)rng;
    CHECK_OK(bthread_sem_post(&race.sem));
    race.sent++;
}

TEST(races, no_semaphore_unit_is_lost_or_doubled)
{
    run_race(take_units, post_a_unit);
    long left = 0;
    while (bthread_sem_trywait(&race.sem) == 0)
        left++;
    CHECK_EQ(race.received[0] + left, race.sent);
}

static void hold_for_a_while(rng_t *rng)
{
    long before = race.guarded;
    spin_us((int64_t)rng_below(rng, 30));
    race.guarded = before + 1;
    race.sent++;
}

static int lock_with_deadlines(void *unused)
{
    (void)unused;
    rng_t rng = rng_stream((uint64_t)race.streams++);
    while (!race.over) {
        struct timespec deadline = soon(&rng);
        int error = bthread_mutex_clocklock(&race.mutex, CLOCK_MONOTONIC, &deadline);
        if (error) {
            CHECK_EQ(error, ETIMEDOUT);
            race.failed++;
            continue;
        }
        hold_for_a_while(&rng);
        CHECK_OK(bthread_mutex_unlock(&race.mutex));
        bthread_usleep(20);
    }
    return 0;
}

/* It has no deadline, so a wake that a timeout swallowed would leave it parked. */
static void lock_patiently(rng_t *rng)
{
    if (rng_below(rng, 4))
        return;
    CHECK_OK(bthread_mutex_lock(&race.mutex));
    hold_for_a_while(rng);
    CHECK_OK(bthread_mutex_unlock(&race.mutex));
}

TEST(races, a_mutex_timeout_strands_nobody)
{
    run_race(lock_with_deadlines, lock_patiently);
    CHECK_EQ(race.guarded, race.sent);
    CHECK_OK(bthread_mutex_trylock(&race.mutex));
}

static void use_rwlock(rng_t *rng, const struct timespec *deadline)
{
    bool writes = rng_below(rng, 2);
    int error = (writes ? bthread_rwlock_clockwrlock
                        : bthread_rwlock_clockrdlock)(&race.rwlock, CLOCK_MONOTONIC, deadline);
    if (error) {
        CHECK_EQ(error, ETIMEDOUT);
        race.failed++;
        return;
    }
    if (writes)
        hold_for_a_while(rng);
    else
        spin_us((int64_t)rng_below(rng, 30));
    CHECK_EQ(race.guarded, race.sent);
    CHECK_OK(bthread_rwlock_unlock(&race.rwlock));
}

static int use_rwlock_with_deadlines(void *unused)
{
    (void)unused;
    rng_t rng = rng_stream((uint64_t)race.streams++);
    while (!race.over) {
        struct timespec deadline = soon(&rng);
        use_rwlock(&rng, &deadline);
        bthread_usleep(20);
    }
    return 0;
}

static void use_rwlock_patiently(rng_t *rng)
{
    if (!rng_below(rng, 4))
        use_rwlock(rng, NULL);
}

TEST(races, an_rwlock_timeout_strands_nobody)
{
    run_race(use_rwlock_with_deadlines, use_rwlock_patiently);
    CHECK_OK(bthread_rwlock_trywrlock(&race.rwlock));
}
