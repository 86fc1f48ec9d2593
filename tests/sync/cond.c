#include "suite.h"

#include "base/sanitizer.h"

#include <stdlib.h>
#include <string.h>

struct monitor {
    bthread_cond_t cond;
    bthread_mutex_t mutex;
    struct timespec deadline;
};

static int wait_once(void *arg)
{
    struct monitor *monitor = arg;
    CHECK_OK(bthread_mutex_lock(&monitor->mutex));
    int error = bthread_cond_wait(&monitor->cond, &monitor->mutex);
    CHECK_OK(bthread_mutex_unlock(&monitor->mutex));
    return error;
}

static int signal_one(void *cond)
{
    return bthread_cond_signal(cond);
}

static int signal_all(void *cond)
{
    return bthread_cond_broadcast(cond);
}

TEST_EACH_KIND(cond, signal_wakes_the_oldest_and_broadcast_the_rest)
{
    struct monitor monitor = {.cond = BTHREAD_COND_INITIALIZER};
    struct party parties[KINDS];
    CHECK_OK(bthread_cond_signal(&monitor.cond));
    for (int i = 0; i < KINDS; i++)
        party_block(&parties[i], (kind + i) % KINDS, wait_once, &monitor, queued_on);
    CHECK_OK(call_as(kind, signal_one, &monitor.cond));
    CHECK_OK(party_join(&parties[0]));
    CHECK_EQ(queued_on(&monitor.cond), 2);
    CHECK_OK(call_as(kind, signal_all, &monitor.cond));
    CHECK_OK(party_join(&parties[1]));
    CHECK_OK(party_join(&parties[2]));
}

TEST_AS_EACH_KIND(cond, is_not_tied_to_one_mutex)
{
    bthread_cond_t cond;
    bthread_mutex_t mutexes[2] = {0};
    CHECK_OK(bthread_cond_init(&cond, NULL));
    for (int i = 0; i < 2; i++) {
        struct timespec soon = deadline_in_us(CLOCK_REALTIME, 300);
        CHECK_OK(bthread_mutex_lock(&mutexes[i]));
        CHECK_EQ(bthread_cond_timedwait(&cond, &mutexes[i], &soon), ETIMEDOUT);
    }
    CHECK_OK(bthread_cond_destroy(&cond));
}

static int wait_until_deadline(void *arg)
{
    struct monitor *monitor = arg;
    CHECK_OK(bthread_mutex_lock(&monitor->mutex));
    int error = bthread_cond_timedwait(&monitor->cond, &monitor->mutex, &monitor->deadline);
    CHECK_OK(bthread_mutex_unlock(&monitor->mutex));
    return error;
}

TEST_EACH_KIND(cond, a_timely_broadcast_is_no_timeout_though_the_mutex_is_late)
{
    /* A busy machine can make the broadcast itself late; that round shows nothing. */
    bool timely = false;
    for (int64_t ms = 5; !timely; ms *= 2) {
        struct monitor monitor = {.deadline = deadline_in_ms(CLOCK_REALTIME, ms)};
        struct party party;
        party_start(&party, kind, wait_until_deadline, &monitor);
        WAIT_UNTIL(queued_on(&monitor.cond) == 1 || party.done);
        CHECK_OK(bthread_mutex_lock(&monitor.mutex));
        CHECK_OK(bthread_cond_broadcast(&monitor.cond));
        timely = !deadline_passed(CLOCK_REALTIME, &monitor.deadline);
        nap_us(ms * 1000 + 1000);
        CHECK_OK(bthread_mutex_unlock(&monitor.mutex));
        CHECK(party_join(&party) == 0 || !timely);
    }
}

static int wait_holding_twice(void *arg)
{
    struct monitor *monitor = arg;
    CHECK_EQ(bthread_cond_wait(&monitor->cond, &monitor->mutex), EPERM);
    CHECK_OK(bthread_mutex_lock(&monitor->mutex));
    CHECK_OK(wait_once(monitor));
    CHECK_OK(bthread_mutex_unlock(&monitor->mutex));
    CHECK_EQ(bthread_mutex_unlock(&monitor->mutex), EPERM);
    return 0;
}

TEST_EACH_KIND(cond, releases_and_restores_a_recursive_mutex)
{
    struct monitor monitor = {0};
    struct party party;
    CHECK_OK(bthread_mutex_init(&monitor.mutex,
                                &(bthread_mutexattr_t){.type = BTHREAD_MUTEX_RECURSIVE}));
    party_block(&party, kind, wait_holding_twice, &monitor, queued_on);
    CHECK_OK(bthread_mutex_lock(&monitor.mutex));
    CHECK_OK(bthread_cond_signal(&monitor.cond));
    CHECK_OK(bthread_mutex_unlock(&monitor.mutex));
    CHECK_OK(party_join(&party));
}

static struct {
    bthread_mutex_t mutex;
    bthread_cond_t *cond;
    atomic_int streams;
} doomed;

static int wait_while_it_exists(void *unused)
{
    (void)unused;
    rng_t rng = rng_stream((uint64_t)doomed.streams++);
    CHECK_OK(bthread_mutex_lock(&doomed.mutex));
    while (doomed.cond) {
        struct timespec soon = deadline_in_us(CLOCK_REALTIME, 20 + (int64_t)rng_below(&rng, 100));
        bthread_cond_timedwait(doomed.cond, &doomed.mutex, &soon);
    }
    return bthread_mutex_unlock(&doomed.mutex);
}

static int replace_it_again_and_again(void *unused)
{
    (void)unused;
    for (int left = 200; left >= 0; left--) {
        bthread_usleep(30);
        CHECK_OK(bthread_mutex_lock(&doomed.mutex));
        CHECK_OK(bthread_cond_broadcast(doomed.cond));
        CHECK_OK(bthread_cond_destroy(doomed.cond));
        CHECK_EQ(queued_on(doomed.cond), 0);
        free(doomed.cond);
        doomed.cond = left ? calloc(1, sizeof *doomed.cond) : NULL;
        CHECK_OK(bthread_mutex_unlock(&doomed.mutex));
    }
    return 0;
}

TEST_EACH_KIND(cond, may_be_freed_after_a_broadcast_while_waiters_time_out)
{
    struct party destroyer;
    doomed.cond = calloc(1, sizeof *doomed.cond);
    party_start(&destroyer, kind, replace_it_again_and_again, NULL);
    run_mixed(6, wait_while_it_exists, NULL);
    party_join(&destroyer);
}

/* Each waiter waits again after its first wake, as if that had been in vain. */
static int wait_twice(void *arg)
{
    struct monitor *monitor = arg;
    CHECK_OK(bthread_mutex_lock(&monitor->mutex));
    for (int i = 0; i < 2; i++)
        CHECK_OK(bthread_cond_wait(&monitor->cond, &monitor->mutex));
    return bthread_mutex_unlock(&monitor->mutex);
}

static int signal_a_burst_and_free(void *unused)
{
    (void)unused;
    enum { WAITERS = 40 };
    struct monitor *monitor = calloc(1, sizeof *monitor);
    struct party parties[WAITERS];
    for (int i = 0; i < WAITERS; i++)
        party_start(&parties[i], i % 8 == 7 ? PLAIN_PTHREAD : STACKED, wait_twice, monitor);
    for (int round = 0; round < 2; round++) {
        while (queued_on(&monitor->cond) < WAITERS)
            bthread_usleep(100);
        CHECK_OK(bthread_mutex_lock(&monitor->mutex));
        for (int i = 0; i < WAITERS; i++)
            CHECK_OK(bthread_cond_signal(&monitor->cond));
        CHECK_EQ(queued_on(&monitor->cond), 0);
        if (round == 1) {
            CHECK_OK(bthread_cond_destroy(&monitor->cond));
            memset(&monitor->cond, 0xff, sizeof monitor->cond);
        }
        CHECK_OK(bthread_mutex_unlock(&monitor->mutex));
    }
    for (int i = 0; i < WAITERS; i++)
        CHECK_OK(party_join(&parties[i]));
    free(monitor);
    return 0;
}

TEST(cond, each_signal_of_a_burst_arrives_after_vain_wakes_and_a_destroy)
{
    use_workers(1);
    call_as(STACKED, signal_a_burst_and_free, NULL);
}

enum { SLOTS = 5, ITEMS = 500, PAIRS = 3 };

static struct {
    bthread_mutex_t mutex;
    bthread_cond_t not_full, not_empty;
    int items[SLOTS], count;
    long sum;
    atomic_int roles;
} buffer;

static int produce_or_consume(void *unused)
{
    (void)unused;
    bool produces = buffer.roles++ % 2;
    for (int i = 1; i <= ITEMS; i++) {
        CHECK_OK(bthread_mutex_lock(&buffer.mutex));
        while (buffer.count == (produces ? SLOTS : 0))
            CHECK_OK(
                bthread_cond_wait(produces ? &buffer.not_full : &buffer.not_empty, &buffer.mutex));
        if (produces)
            buffer.items[buffer.count++] = i;
        else
            buffer.sum += buffer.items[--buffer.count];
        CHECK_OK(bthread_mutex_unlock(&buffer.mutex));
        CHECK_OK(bthread_cond_signal(produces ? &buffer.not_empty : &buffer.not_full));
    }
    return 0;
}

TEST(cond, a_bounded_buffer_between_all_kinds_loses_nothing)
{
    use_workers(WORKERS);
    run_mixed(2 * PAIRS, produce_or_consume, NULL);
    CHECK_EQ(buffer.sum, PAIRS * ITEMS * (ITEMS + 1) / 2);
}

/* ThreadSanitizer spends most of a megabyte on each fiber. */
enum { CROWD = BTU_TSAN ? 500 : 50000 };

static struct {
    bthread_mutex_t mutex;
    bthread_cond_t go, all_here;
    int waiting, woken;
} crowd;

static void *join_the_crowd(void *unused)
{
    CHECK_OK(bthread_mutex_lock(&crowd.mutex));
    if (++crowd.waiting == CROWD)
        CHECK_OK(bthread_cond_signal(&crowd.all_here));
    CHECK_OK(bthread_cond_wait(&crowd.go, &crowd.mutex));
    crowd.woken++;
    CHECK_OK(bthread_mutex_unlock(&crowd.mutex));
    return unused;
}

static int broadcast_to_the_crowd(void *unused)
{
    (void)unused;
    static bthread_t ids[CROWD];
    for (int i = 0; i < CROWD; i++)
        CHECK_OK(bthread_start_background(&ids[i], &BTHREAD_ATTR_SMALL, join_the_crowd, NULL));
    CHECK_OK(bthread_mutex_lock(&crowd.mutex));
    while (crowd.waiting < CROWD)
        CHECK_OK(bthread_cond_wait(&crowd.all_here, &crowd.mutex));
    CHECK_OK(bthread_cond_broadcast(&crowd.go));
    CHECK_OK(bthread_mutex_unlock(&crowd.mutex));
    for (int i = 0; i < CROWD; i++)
        CHECK_OK(bthread_join(ids[i], NULL));
    return crowd.woken;
}

/* Past the guard budget of an older kernel, an emulator takes minutes over their mprotect calls. */
Test(cond, a_broadcast_to_50000_on_one_worker, .timeout = 280)
{
    use_workers(1);
    CHECK_EQ(call_as(STACKED, broadcast_to_the_crowd, NULL), CROWD);
}

Test(cond, a_broadcast_to_50000_on_two_workers, .timeout = 280)
{
    use_workers(2);
    CHECK_EQ(call_as(STACKED, broadcast_to_the_crowd, NULL), CROWD);
}
