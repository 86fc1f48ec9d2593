/* The rules that all blocking calls share: deadlines, interrupts, signals and object lifetime. */
#include "suite.h"

#include <bthread/butex.h>
#include <bthread/countdown_event.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

enum call {
    MUTEX_LOCK,
    READ_LOCK,
    WRITE_LOCK,
    SEM_WAIT,
    COUNTDOWN_WAIT,
    /* An interrupt ends the rest. */
    COND_WAIT,
    SEM_WAIT_N,
    BUTEX_WAIT,
    BUTEX_WAITV,
    CALLS
};

static const char *const call_names[CALLS] = {"mutex_lock", "rdlock",         "wrlock",
                                              "sem_wait",   "countdown_wait", "cond_wait",
                                              "sem_wait_n", "butex_wait",     "butex_waitv"};

union object {
    bthread_mutex_t mutex;
    bthread_rwlock_t rwlock;
    bthread_sem_t sem;
    bthread_countdown_t event;
    bthread_cond_t cond;
};

/* One call, and an object on which it blocks until `release`. */
struct scene {
    enum call call;
    enum kind kind;
    union object *object;
    atomic_int *butex;
    bthread_mutex_t cond_mutex;
    clockid_t clock;
    const struct timespec *abstime;
};

static void set_up(struct scene *scene, enum call call, enum kind kind)
{
    *scene = (struct scene){call, kind, calloc(1, sizeof(union object)), butex_create(),
                            .clock = CLOCK_REALTIME};
    CHECK(scene->object && scene->butex);
    *scene->butex = 0;
    if (call == MUTEX_LOCK)
        CHECK_OK(bthread_mutex_lock(&scene->object->mutex));
    else if (call == READ_LOCK)
        CHECK_OK(bthread_rwlock_wrlock(&scene->object->rwlock));
    else if (call == WRITE_LOCK)
        CHECK_OK(bthread_rwlock_rdlock(&scene->object->rwlock));
    else if (call == COUNTDOWN_WAIT)
        CHECK_OK(bthread_countdown_init(&scene->object->event, 1));
}

static void tear_down(struct scene *scene)
{
    if (scene->call == COND_WAIT)
        CHECK_OK(bthread_cond_destroy(&scene->object->cond));
    free(scene->object);
    butex_destroy(scene->butex);
}

static void release(struct scene *scene)
{
    union object *object = scene->object;
    atomic_int *butex = scene->butex;
    switch (scene->call) {
    case MUTEX_LOCK:
        CHECK_OK(bthread_mutex_unlock(&object->mutex));
        break;
    case READ_LOCK:
    case WRITE_LOCK:
        CHECK_OK(bthread_rwlock_unlock(&object->rwlock));
        break;
    case SEM_WAIT:
    case SEM_WAIT_N:
        CHECK_OK(bthread_sem_post_n(&object->sem, scene->call == SEM_WAIT ? 1 : 3));
        break;
    case COUNTDOWN_WAIT:
        CHECK_OK(bthread_countdown_signal(&object->event, 1));
        break;
    case COND_WAIT:
        CHECK_OK(bthread_cond_signal(&object->cond));
        break;
    default:
        *butex = 1;
        butex_wake(butex);
    }
}

static int wait_on_cond(struct scene *scene)
{
    bthread_cond_t *cond = &scene->object->cond;
    bthread_mutex_t *mutex = &scene->cond_mutex;
    CHECK_OK(bthread_mutex_lock(mutex));
    int error = scene->clock == CLOCK_REALTIME
                    ? bthread_cond_timedwait(cond, mutex, scene->abstime)
                    : bthread_cond_clockwait(cond, mutex, scene->clock, scene->abstime);
    CHECK_EQ(bthread_mutex_trylock(mutex), EBUSY);
    CHECK_OK(bthread_mutex_unlock(mutex));
    return error;
}

/* Uses the timed form for CLOCK_REALTIME and the clock form otherwise. Returns an errno value. */
static int make_call(void *arg)
{
    struct scene *scene = arg;
    union object *object = scene->object;
    clockid_t clock = scene->clock;
    const struct timespec *time = scene->abstime;
    bool timed = clock == CLOCK_REALTIME;
    switch (scene->call) {
    case MUTEX_LOCK:
        return timed ? bthread_mutex_timedlock(&object->mutex, time)
                     : bthread_mutex_clocklock(&object->mutex, clock, time);
    case READ_LOCK:
        return timed ? bthread_rwlock_timedrdlock(&object->rwlock, time)
                     : bthread_rwlock_clockrdlock(&object->rwlock, clock, time);
    case WRITE_LOCK:
        return timed ? bthread_rwlock_timedwrlock(&object->rwlock, time)
                     : bthread_rwlock_clockwrlock(&object->rwlock, clock, time);
    case SEM_WAIT:
        return timed ? bthread_sem_timedwait(&object->sem, time)
                     : bthread_sem_clockwait(&object->sem, clock, time);
    case COUNTDOWN_WAIT:
        return timed ? bthread_countdown_timedwait(&object->event, time)
                     : bthread_countdown_clockwait(&object->event, clock, time);
    case COND_WAIT:
        return wait_on_cond(scene);
    case SEM_WAIT_N:
        return bthread_sem_wait_n(&object->sem, 3, clock, time);
    case BUTEX_WAIT:
        return (timed ? butex_wait(scene->butex, 0, time)
                      : butex_clockwait(scene->butex, 0, clock, time)) == -1
                   ? errno
                   : 0;
    default:
        return butex_waitv(&(butex_waitv_t){scene->butex, 0}, 1, clock, time) == -1 ? errno : 0;
    }
}

static int queued(void *arg)
{
    struct scene *scene = arg;
    if (scene->call >= BUTEX_WAIT)
        return queued_on_butex(scene->butex);
    bool is_rwlock = scene->call == READ_LOCK || scene->call == WRITE_LOCK;
    return (is_rwlock ? queued_on_rwlock : queued_on)(scene->object);
}

static void for_each_call(enum kind kind, void (*body)(struct scene *))
{
    static char context[KINDS][CALLS][64];
    for (enum call call = 0; call < CALLS; call++) {
        snprintf(context[kind][call], sizeof context[0][0], "%s in %s", kind_name(kind),
                 call_names[call]);
        check_context(context[kind][call]);
        struct scene scene;
        set_up(&scene, call, kind);
        body(&scene);
        CHECK_EQ(queued(&scene), 0);
        tear_down(&scene);
    }
}

#define TEST_EACH_CALL(name)                                                                       \
    static void name(struct scene *scene);                                                         \
    TEST_EACH_KIND(waits, name)                                                                    \
    {                                                                                              \
        for_each_call(kind, name);                                                                 \
    }                                                                                              \
    static void name(struct scene *scene)

static int result_with(struct scene *scene, clockid_t clock, struct timespec abstime)
{
    scene->clock = clock;
    scene->abstime = &abstime;
    int result = call_as(scene->kind, make_call, scene);
    scene->abstime = NULL;
    return result;
}

TEST_EACH_CALL(time_out_and_never_early)
{
    for (int i = 0; i < 2; i++) {
        clockid_t clock = i ? CLOCK_MONOTONIC : CLOCK_REALTIME;
        struct timespec deadline = deadline_in_us(clock, 700);
        CHECK_EQ(result_with(scene, clock, deadline), ETIMEDOUT);
        CHECK(deadline_passed(clock, &deadline));
    }
}

TEST_EACH_CALL(past_deadlines_time_out)
{
    CHECK_EQ(result_with(scene, CLOCK_REALTIME, deadline_in_ms(CLOCK_REALTIME, -1)), ETIMEDOUT);
    CHECK_EQ(result_with(scene, CLOCK_MONOTONIC, (struct timespec){0, 0}), ETIMEDOUT);
    CHECK_EQ(result_with(scene, CLOCK_REALTIME, (struct timespec){LONG_MIN, 0}), ETIMEDOUT);
}

TEST_EACH_CALL(malformed_deadlines_are_einval)
{
    CHECK_EQ(result_with(scene, CLOCK_REALTIME, (struct timespec){LONG_MAX, -1}), EINVAL);
    CHECK_EQ(result_with(scene, CLOCK_MONOTONIC, (struct timespec){0, 1000000000}), EINVAL);
    CHECK_EQ(result_with(scene, CLOCK_THREAD_CPUTIME_ID, (struct timespec){1, 0}), EINVAL);
}

TEST_EACH_CALL(what_is_free_wins_over_the_deadline)
{
    if (scene->call == COND_WAIT)
        return;
    release(scene);
    CHECK_EQ(result_with(scene, CLOCK_REALTIME, (struct timespec){0, 0}),
             scene->call >= BUTEX_WAIT ? EWOULDBLOCK : 0);
}

TEST_EACH_CALL(huge_deadlines_wait_for_ever)
{
    /* Beyond time_t's range in nanoseconds, beyond the kernel's, and just inside it. */
    static const struct timespec huge[] = {
        {LONG_MAX, 999999999}, {18446744074, 0}, {9223372037, 0}, {9223372035, 0}};
    for (size_t i = 0; i < sizeof huge / sizeof huge[0]; i++) {
        struct scene round;
        struct party party;
        set_up(&round, scene->call, scene->kind);
        round.clock = i % 2 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
        round.abstime = &huge[i];
        party_block(&party, round.kind, make_call, &round, queued);
        nap_us(200);
        CHECK(!party.done);
        release(&round);
        CHECK_OK(party_join(&party));
        tear_down(&round);
    }
}

static bool take_pending_interrupt(void)
{
    atomic_int *butex = butex_create();
    *butex = 0;
    struct timespec soon;
    int error;
    /* A deadline that has passed on entry comes before the interrupt, and so tells nothing. */
    int64_t patience_us = 100;
    do {
        soon = deadline_in_us(CLOCK_REALTIME, patience_us *= 2);
        error = butex_wait(butex, 0, &soon) ? errno : 0;
    } while (error == ETIMEDOUT && patience_us < 2000000);
    butex_destroy(butex);
    return error == EINTR;
}

static int call_and_find_interrupt(void *scene)
{
    int error = make_call(scene);
    CHECK(take_pending_interrupt());
    return error;
}

static int result_of_interrupt(const struct scene *scene)
{
    return scene->call == COND_WAIT ? 0 : EINTR;
}

TEST_EACH_CALL(an_interrupt_ends_the_wait_or_stays_pending)
{
    if (scene->kind == PLAIN_PTHREAD)
        return;
    struct party party;
    bool ends = scene->call >= COND_WAIT;
    scene->abstime = &(struct timespec){LONG_MAX, 0};
    party_block(&party, scene->kind, ends ? make_call : call_and_find_interrupt, scene, queued);
    CHECK_OK(bthread_stop(party.id));
    if (!ends) {
        nap_us(500);
        CHECK(!party.done);
        release(scene);
    }
    CHECK_EQ(party_join(&party), ends ? result_of_interrupt(scene) : 0);
    scene->abstime = NULL;
}

static int call_with_interrupt_pending(void *arg)
{
    struct scene *scene = arg;
    CHECK_OK(bthread_interrupt(bthread_self()));
    scene->abstime = &(struct timespec){0, 0};
    CHECK_EQ(make_call(scene), ETIMEDOUT);
    scene->abstime = NULL;
    CHECK_EQ(make_call(scene), result_of_interrupt(scene));
    struct timespec soon = deadline_in_us(CLOCK_REALTIME, 500);
    scene->abstime = &soon;
    CHECK_EQ(make_call(scene), ETIMEDOUT);
    scene->abstime = NULL;
    return 0;
}

TEST_EACH_CALL(the_first_wait_that_would_block_uses_up_an_interrupt)
{
    if (scene->kind != PLAIN_PTHREAD && scene->call >= COND_WAIT)
        call_as(scene->kind, call_with_interrupt_pending, scene);
}

static atomic_int signals_seen;

static void count_signal(int number)
{
    (void)number;
    signals_seen++;
}

static void signal_the_waiter(struct scene *scene)
{
    struct party party;
    party_block(&party, PLAIN_PTHREAD, make_call, scene, queued);
    for (int i = 0; i < 3; i++) {
        nap_us(200);
        CHECK_OK(pthread_kill(party.thread, SIGUSR1));
    }
    nap_us(200);
    CHECK(!party.done);
    release(scene);
    CHECK_OK(party_join(&party));
}

TEST(waits, signals_do_not_end_them)
{
    CHECK_OK(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL));
    for_each_call(PLAIN_PTHREAD, signal_the_waiter);
    CHECK_GT(signals_seen, 0);
}

static int call_and_free(void *arg)
{
    struct scene *scene = arg;
    int error = make_call(scene);
    CHECK(error == 0 || error == EWOULDBLOCK);
    tear_down(scene);
    return 0;
}

TEST_EACH_CALL(the_waiter_may_free_the_object_at_once)
{
    rng_t rng = rng_stream(scene->call);
    for (int i = 0; i < 24; i++) {
        struct scene round;
        struct party party;
        set_up(&round, scene->call, scene->kind);
        if (round.call == COND_WAIT || i % 8 == 0) {
            party_block(&party, round.kind, call_and_free, &round, queued);
        } else {
            party_start(&party, round.kind, call_and_free, &round);
            spin_us((int64_t)rng_below(&rng, 60));
        }
        release(&round);
        party_join(&party);
    }
}
