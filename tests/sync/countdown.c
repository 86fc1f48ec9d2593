#include "suite.h"

#include <bthread/countdown_event.h>
#include <limits.h>

static int wait_for(void *event)
{
    return bthread_countdown_wait(event);
}

static int signal_one(void *event)
{
    return bthread_countdown_signal(event, 1);
}

static bool is_open(bthread_countdown_t *event)
{
    return bthread_countdown_timedwait(event, &(struct timespec){0}) == 0;
}

TEST_AS_EACH_KIND(countdown, counts)
{
    bthread_countdown_t event = {0};
    CHECK(is_open(&event));
    CHECK_OK(bthread_countdown_add(&event, 3));
    CHECK_OK(bthread_countdown_signal(&event, 2));
    CHECK(!is_open(&event));
    CHECK_OK(bthread_countdown_signal(&event, 2));
    CHECK_OK(bthread_countdown_add(&event, 1));
    CHECK(is_open(&event));
    CHECK_OK(bthread_countdown_reset(&event, 1));
    CHECK(!is_open(&event));
    CHECK_OK(bthread_countdown_destroy(&event));
}

TEST_AS_EACH_KIND(countdown, refuses_negatives_and_does_not_wrap)
{
    bthread_countdown_t event;
    CHECK_OK(bthread_countdown_init(&event, 1));
    CHECK_EQ(bthread_countdown_init(&event, -1), EINVAL);
    CHECK_EQ(bthread_countdown_add(&event, -1), EINVAL);
    CHECK_EQ(bthread_countdown_reset(&event, -1), EINVAL);
    CHECK_EQ(bthread_countdown_signal(&event, -1), EINVAL);
    CHECK_EQ(bthread_countdown_add(&event, INT_MAX), EOVERFLOW);
    CHECK(!is_open(&event));
    for (int i = 0; i < 3; i++) {
        CHECK_OK(bthread_countdown_signal(&event, i ? INT_MAX : 1));
        CHECK(is_open(&event));
    }
}

TEST_EACH_KIND(countdown, only_a_signal_that_reaches_zero_wakes)
{
    bthread_countdown_t event;
    struct party parties[KINDS];
    CHECK_OK(bthread_countdown_init(&event, 2));
    for (int i = 0; i < KINDS; i++)
        party_block(&parties[i], i, wait_for, &event, queued_on);
    CHECK_OK(call_as(kind, signal_one, &event));
    CHECK_EQ(bthread_countdown_destroy(&event), EBUSY);
    CHECK_OK(bthread_countdown_reset(&event, 0));
    CHECK_EQ(queued_on(&event), KINDS);
    CHECK_OK(call_as(kind, signal_one, &event));
    for (int i = 0; i < KINDS; i++)
        CHECK_OK(party_join(&parties[i]));
}
