#include "suite.h"

static int read_lock(void *rwlock)
{
    return bthread_rwlock_rdlock(rwlock);
}

static int write_lock(void *rwlock)
{
    return bthread_rwlock_wrlock(rwlock);
}

TEST_AS_EACH_KIND(rwlock, shares_or_excludes)
{
    bthread_rwlock_t rwlock = BTHREAD_RWLOCK_INITIALIZER;
    CHECK_EQ(bthread_rwlock_unlock(&rwlock), EINVAL);
    CHECK_OK(bthread_rwlock_rdlock(&rwlock));
    CHECK_OK(bthread_rwlock_tryrdlock(&rwlock));
    for (int i = 0; i < 2; i++) {
        CHECK_EQ(bthread_rwlock_trywrlock(&rwlock), EBUSY);
        CHECK_OK(bthread_rwlock_unlock(&rwlock));
    }
    CHECK_OK(bthread_rwlock_trywrlock(&rwlock));
    CHECK_EQ(bthread_rwlock_trywrlock(&rwlock), EBUSY);
    CHECK_EQ(bthread_rwlock_tryrdlock(&rwlock), EBUSY);
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
    CHECK_EQ(bthread_rwlock_unlock(&rwlock), EINVAL);
    CHECK_OK(bthread_rwlock_destroy(&rwlock));
}

TEST(rwlock, refuses_too_many_readers)
{
    /* The high half of the first word counts them; locking so often would take half a minute. */
    bthread_rwlock_t rwlock = {{(uint64_t)(INT32_MAX - 1) << 32}};
    CHECK_OK(bthread_rwlock_rdlock(&rwlock));
    CHECK_EQ(bthread_rwlock_rdlock(&rwlock), EAGAIN);
    CHECK_EQ(bthread_rwlock_tryrdlock(&rwlock), EAGAIN);
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
    CHECK_OK(bthread_rwlock_tryrdlock(&rwlock));
}

TEST_EACH_KIND(rwlock, waiting_writers_go_before_readers)
{
    bthread_rwlock_t rwlock;
    struct party writers[2], reader;
    CHECK_OK(bthread_rwlock_init(&rwlock, &(bthread_rwlockattr_t){0}));
    CHECK_OK(bthread_rwlock_rdlock(&rwlock));
    party_block(&writers[0], kind, write_lock, &rwlock, queued_on_rwlock);
    CHECK_EQ(bthread_rwlock_tryrdlock(&rwlock), EBUSY);
    party_block(&reader, kind, read_lock, &rwlock, queued_on_rwlock);
    party_block(&writers[1], kind, write_lock, &rwlock, queued_on_rwlock);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(bthread_rwlock_unlock(&rwlock));
        CHECK_OK(party_join(&writers[i]));
    }
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
    CHECK_OK(party_join(&reader));
}

static int write_lock_briefly(void *rwlock)
{
    struct timespec deadline = deadline_in_ms(CLOCK_REALTIME, 10);
    return bthread_rwlock_timedwrlock(rwlock, &deadline);
}

TEST_EACH_KIND(rwlock, the_last_writer_to_give_up_releases_the_readers)
{
    bthread_rwlock_t rwlock = BTHREAD_RWLOCK_INITIALIZER;
    struct party writer;
    CHECK_OK(bthread_rwlock_rdlock(&rwlock));
    party_start(&writer, kind, write_lock_briefly, &rwlock);
    WAIT_UNTIL(queued_on_rwlock(&rwlock) == 1 || writer.done);
    run_mixed(KINDS, read_lock, &rwlock);
    CHECK_EQ(party_join(&writer), ETIMEDOUT);
}

TEST_EACH_KIND(rwlock, can_prefer_readers)
{
    bthread_rwlockattr_t attr;
    int preference = -1;
    CHECK_OK(bthread_rwlockattr_init(&attr));
    CHECK_EQ(bthread_rwlockattr_setkind_np(&attr, 3), EINVAL);
    CHECK_OK(bthread_rwlockattr_getkind_np(&attr, &preference));
    CHECK_EQ(preference, PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    CHECK_OK(bthread_rwlockattr_setkind_np(&attr, PTHREAD_RWLOCK_PREFER_READER_NP));
    CHECK_OK(bthread_rwlockattr_getkind_np(&attr, &preference));
    CHECK_EQ(preference, PTHREAD_RWLOCK_PREFER_READER_NP);

    bthread_rwlock_t rwlock;
    struct party writer, reader;
    CHECK_OK(bthread_rwlock_init(&rwlock, &attr));
    CHECK_OK(bthread_rwlockattr_destroy(&attr));
    CHECK_OK(bthread_rwlock_wrlock(&rwlock));
    party_block(&writer, kind, write_lock, &rwlock, queued_on_rwlock);
    party_block(&reader, kind, read_lock, &rwlock, queued_on_rwlock);
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
    CHECK_OK(party_join(&reader));
    CHECK_OK(call_as(kind, read_lock, &rwlock));
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
    CHECK_OK(bthread_rwlock_unlock(&rwlock));
    CHECK_OK(party_join(&writer));
}

static struct {
    bthread_rwlock_t rwlock;
    atomic_bool over;
    long first, second;
} shared;

/* Several of these leave no moment at which none holds or wants the lock. */
static int keep_it_busy(void *writes)
{
    while (!shared.over) {
        CHECK_OK((writes ? write_lock : read_lock)(&shared.rwlock));
        bthread_usleep(20);
        CHECK_OK(bthread_rwlock_unlock(&shared.rwlock));
    }
    return 0;
}

TEST_EACH_KIND(rwlock, neither_side_starves)
{
    for (int writers = 0; writers < 2; writers++) {
        struct party crowd[4];
        shared.over = false;
        for (int i = 0; i < 4; i++)
            party_start(&crowd[i], STACKED, keep_it_busy, writers ? &shared : NULL);
        nap_us(1000);
        CHECK_OK(call_as(kind, writers ? read_lock : write_lock, &shared.rwlock));
        shared.over = true;
        CHECK_OK(bthread_rwlock_unlock(&shared.rwlock));
        for (int i = 0; i < 4; i++)
            party_join(&crowd[i]);
    }
}

enum { PARTIES = 9, ROUNDS = 2000, READS_PER_WRITE = 4 };

static int read_and_write(void *unused)
{
    (void)unused;
    for (int i = 0; i < ROUNDS; i++) {
        bool writes = i % READS_PER_WRITE == 0;
        CHECK_OK((writes ? write_lock : read_lock)(&shared.rwlock));
        if (writes)
            shared.first++;
        if (i % 251 == 0)
            bthread_usleep(10);
        if (writes)
            shared.second++;
        CHECK_EQ(shared.first, shared.second);
        CHECK_OK(bthread_rwlock_unlock(&shared.rwlock));
    }
    return 0;
}

TEST(rwlock, readers_of_all_kinds_see_whole_writes)
{
    use_workers(WORKERS);
    run_mixed(PARTIES, read_and_write, NULL);
    CHECK_EQ(shared.first, PARTIES * ROUNDS / READS_PER_WRITE);
}
