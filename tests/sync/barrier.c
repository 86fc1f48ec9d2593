#include "suite.h"

#include <stdlib.h>

static int arrive(void *barrier)
{
    return bthread_barrier_wait(barrier);
}

TEST_EACH_KIND(barrier, misuse_is_an_error)
{
    bthread_barrier_t barrier = {0};
    struct party party;
    CHECK_EQ(call_as(kind, arrive, &barrier), EINVAL);
    CHECK_EQ(bthread_barrier_init(&barrier, NULL, 0), EINVAL);
    CHECK_OK(bthread_barrier_init(&barrier, NULL, 2));
    party_block(&party, kind, arrive, &barrier, queued_on);
    CHECK_EQ(bthread_barrier_destroy(&barrier), EBUSY);
    CHECK_EQ(call_as(kind, arrive, &barrier), BTHREAD_BARRIER_SERIAL_THREAD);
    CHECK_OK(party_join(&party));
    CHECK_OK(bthread_barrier_destroy(&barrier));
}

enum { PARTIES = 6, ROUNDS = 100 };

static struct {
    bthread_barrier_t lasting, *disposable[ROUNDS];
    atomic_int arrivals, serials;
} meeting;

static int meet(void *unused)
{
    (void)unused;
    for (int round = 0; round < ROUNDS; round++) {
        meeting.arrivals++;
        meeting.serials += arrive(&meeting.lasting) == BTHREAD_BARRIER_SERIAL_THREAD;
        CHECK_EQ(meeting.arrivals, (round + 1) * PARTIES);
        if (arrive(meeting.disposable[round]) == BTHREAD_BARRIER_SERIAL_THREAD) {
            CHECK_OK(bthread_barrier_destroy(meeting.disposable[round]));
            free(meeting.disposable[round]);
        }
    }
    return 0;
}

TEST(barrier, keeps_all_kinds_in_step_and_may_be_freed_at_once)
{
    use_workers(WORKERS);
    CHECK_OK(bthread_barrier_init(&meeting.lasting, NULL, PARTIES));
    for (int round = 0; round < ROUNDS; round++) {
        meeting.disposable[round] = malloc(sizeof(bthread_barrier_t));
        CHECK_OK(bthread_barrier_init(meeting.disposable[round], NULL, PARTIES));
    }
    run_mixed(PARTIES, meet, NULL);
    CHECK_EQ(meeting.serials, ROUNDS);
}
