#include "suite.h"

static int lock_and_unlock(void *mutex)
{
    CHECK_OK(bthread_mutex_lock(mutex));
    return bthread_mutex_unlock(mutex);
}

static int try_and_unlock(void *mutex)
{
    int error = bthread_mutex_trylock(mutex);
    return error ? error : bthread_mutex_unlock(mutex);
}

static int just_lock(void *mutex)
{
    return bthread_mutex_lock(mutex);
}

static int just_unlock(void *mutex)
{
    return bthread_mutex_unlock(mutex);
}

static void init_with_type(bthread_mutex_t *mutex, int type)
{
    bthread_mutexattr_t attr;
    CHECK_OK(bthread_mutexattr_init(&attr));
    CHECK_OK(bthread_mutexattr_settype(&attr, type));
    CHECK_OK(bthread_mutex_init(mutex, &attr));
    CHECK_OK(bthread_mutexattr_destroy(&attr));
}

TEST(mutex, attributes)
{
    bthread_mutexattr_t attr;
    int type = -1;
    CHECK_OK(bthread_mutexattr_init(&attr));
    CHECK(attr.enable_csite);
    CHECK_OK(bthread_mutexattr_disable_csite(&attr));
    CHECK(!attr.enable_csite);
    CHECK_EQ(bthread_mutexattr_settype(&attr, 3), EINVAL);
    CHECK_OK(bthread_mutexattr_gettype(&attr, &type));
    CHECK_EQ(type, BTHREAD_MUTEX_NORMAL);
    attr.type = -1;
    CHECK_EQ(bthread_mutex_init(&(bthread_mutex_t){0}, &attr), EINVAL);
}

TEST_AS_EACH_KIND(mutex, the_normal_type_has_no_owner)
{
    bthread_mutex_t mutex = BTHREAD_MUTEX_INITIALIZER;
    CHECK_OK(bthread_mutex_unlock(&mutex));
    CHECK_OK(bthread_mutex_lock(&mutex));
    CHECK_EQ(bthread_mutex_trylock(&mutex), EBUSY);
    CHECK_OK(call_as(PLAIN_PTHREAD, just_unlock, &mutex));
    CHECK_OK(bthread_mutex_lock_contended(&mutex));
    CHECK_OK(bthread_mutex_destroy(&mutex));
    CHECK_OK(bthread_mutex_init(&mutex, NULL));
    CHECK_OK(bthread_mutex_trylock(&mutex));
}

TEST_AS_EACH_KIND(mutex, recursive)
{
    bthread_mutex_t mutex;
    init_with_type(&mutex, BTHREAD_MUTEX_RECURSIVE);
    CHECK_OK(bthread_mutex_lock(&mutex));
    bthread_yield();
    CHECK_OK(bthread_mutex_trylock(&mutex));
    CHECK_OK(bthread_mutex_timedlock(&mutex, &(struct timespec){0}));
    for (enum kind other = 0; other < KINDS; other++) {
        CHECK_EQ(call_as(other, try_and_unlock, &mutex), EBUSY);
        CHECK_EQ(call_as(other, just_unlock, &mutex), EPERM);
        CHECK_OK(bthread_mutex_unlock(&mutex));
    }
    CHECK_EQ(bthread_mutex_unlock(&mutex), EPERM);
    CHECK_OK(call_as(STACKED, try_and_unlock, &mutex));
}

TEST_AS_EACH_KIND(mutex, error_checking)
{
    bthread_mutex_t mutex;
    init_with_type(&mutex, BTHREAD_MUTEX_ERRORCHECK);
    CHECK_EQ(bthread_mutex_unlock(&mutex), EPERM);
    CHECK_OK(bthread_mutex_lock(&mutex));
    CHECK_EQ(bthread_mutex_lock(&mutex), EDEADLK);
    CHECK_EQ(bthread_mutex_trylock(&mutex), EBUSY);
    for (enum kind other = 0; other < KINDS; other++)
        CHECK_EQ(call_as(other, just_unlock, &mutex), EPERM);
    CHECK_OK(bthread_mutex_unlock(&mutex));
}

static int outlive_the_owner(void *mutex)
{
    CHECK_OK(call_as(STACKED, just_lock, mutex));
    for (int i = 0; i < 8; i++)
        CHECK_EQ(call_as(STACKED, try_and_unlock, mutex), EBUSY);
    return 0;
}

TEST(mutex, a_new_bthread_does_not_inherit_an_ended_owners_hold)
{
    bthread_mutex_t mutex;
    use_workers(1);
    init_with_type(&mutex, BTHREAD_MUTEX_RECURSIVE);
    call_as(STACKED, outlive_the_owner, &mutex);
}

struct guarded {
    bthread_mutex_t mutex;
    long count;
    atomic_bool got_in;
};

enum { PARTIES = 9, ROUNDS = 2000 };

static int count_up(void *arg)
{
    struct guarded *guarded = arg;
    for (int i = 0; i < ROUNDS; i++) {
        CHECK_OK(bthread_mutex_lock(&guarded->mutex));
        long count = guarded->count;
        if (i % 256 == 0)
            bthread_usleep(10);
        guarded->count = count + 1;
        CHECK_OK(bthread_mutex_unlock(&guarded->mutex));
    }
    return 0;
}

TEST(mutex, excludes_all_kinds_at_once)
{
    use_workers(WORKERS);
    for (int type = BTHREAD_MUTEX_NORMAL; type <= BTHREAD_MUTEX_ERRORCHECK; type++) {
        struct guarded guarded = {0};
        init_with_type(&guarded.mutex, type);
        run_mixed(PARTIES, count_up, &guarded);
        CHECK_EQ(guarded.count, PARTIES * ROUNDS);
    }
}

TEST_EACH_KIND(mutex, waiters_go_in_order)
{
    bthread_mutex_t mutex = BTHREAD_MUTEX_INITIALIZER;
    struct party parties[KINDS];
    CHECK_OK(bthread_mutex_lock(&mutex));
    for (int i = 0; i < KINDS; i++)
        party_block(&parties[i], (kind + i) % KINDS, just_lock, &mutex, queued_on);
    for (int i = 0; i < KINDS; i++) {
        CHECK_OK(call_as(kind, just_unlock, &mutex));
        CHECK_OK(party_join(&parties[i]));
    }
}

static int get_in(void *arg)
{
    struct guarded *guarded = arg;
    CHECK_OK(bthread_mutex_lock(&guarded->mutex));
    guarded->got_in = true;
    return bthread_mutex_unlock(&guarded->mutex);
}

TEST_EACH_KIND(mutex, a_waiter_loses_only_a_few_wakes)
{
    struct guarded guarded = {0};
    struct party party;
    CHECK_OK(bthread_mutex_lock(&guarded.mutex));
    party_block(&party, kind, get_in, &guarded, queued_on);
    for (int wakes = 0; !guarded.got_in; wakes++) {
        CHECK_LE(wakes, 5);
        WAIT_UNTIL(queued_on(&guarded.mutex) == 1);
        CHECK_OK(bthread_mutex_unlock(&guarded.mutex));
        CHECK_OK(bthread_mutex_lock(&guarded.mutex));
    }
    CHECK_OK(party_join(&party));
}

static int hog(void *arg)
{
    struct guarded *guarded = arg;
    struct party victim;
    CHECK_OK(bthread_mutex_lock(&guarded->mutex));
    party_start(&victim, STACKED, get_in, guarded);
    while (queued_on(&guarded->mutex) == 0)
        bthread_yield();
    for (int barges = 0; !guarded->got_in; barges++) {
        CHECK_LE(barges, 20000);
        CHECK_OK(bthread_mutex_unlock(&guarded->mutex));
        CHECK_OK(bthread_mutex_lock(&guarded->mutex));
    }
    return party_join(&victim);
}

TEST(mutex, a_hog_that_never_yields_lets_a_waiter_in)
{
    use_workers(1);
    CHECK_OK(call_as(STACKED, hog, &(struct guarded){0}));
}

static int unlock_and_keep_running(void *arg)
{
    struct guarded *guarded = arg;
    struct party waiter;
    CHECK_OK(bthread_mutex_lock(&guarded->mutex));
    party_start(&waiter, STACKED, get_in, guarded);
    while (queued_on(&guarded->mutex) == 0)
        bthread_yield();
    CHECK_OK(bthread_mutex_unlock(&guarded->mutex));
    CHECK(!guarded->got_in);
    return party_join(&waiter);
}

TEST(mutex, the_waker_keeps_running)
{
    use_workers(1);
    CHECK_OK(call_as(STACKED, unlock_and_keep_running, &(struct guarded){0}));
}

static void unlock_in_child(void *mutex)
{
    CHECK_OK(bthread_mutex_unlock(mutex));
    CHECK_EQ(queued_on(mutex), 0);
    for (int i = 0; i < 40000; i++)
        CHECK_OK(try_and_unlock(mutex));
}

TEST_EACH_KIND(mutex, a_forked_child_forgets_the_parents_waiters)
{
    bthread_mutex_t mutex = BTHREAD_MUTEX_INITIALIZER;
    struct party party;
    CHECK_OK(bthread_mutex_lock(&mutex));
    party_block(&party, kind, lock_and_unlock, &mutex, queued_on);
    CHECK_CHILD_OK(run_in_child(unlock_in_child, &mutex));
    CHECK_OK(bthread_mutex_unlock(&mutex));
    CHECK_OK(party_join(&party));
}
