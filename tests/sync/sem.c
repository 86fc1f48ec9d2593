#include "suite.h"

#include <limits.h>

static int take_one(void *sem)
{
    return bthread_sem_wait(sem);
}

static int take_five(void *sem)
{
    return bthread_sem_wait_n(sem, 5, CLOCK_MONOTONIC, NULL);
}

static int post_one(void *sem)
{
    return bthread_sem_post(sem);
}

TEST_AS_EACH_KIND(sem, counts)
{
    bthread_sem_t sem;
    CHECK_OK(bthread_sem_init(&sem, 2));
    CHECK_OK(bthread_sem_disable_csite(&sem));
    CHECK_OK(bthread_sem_wait(&sem));
    CHECK_OK(bthread_sem_trywait(&sem));
    CHECK_OK(bthread_sem_post_n(&sem, 0));
    CHECK_EQ(bthread_sem_trywait(&sem), EAGAIN);
    CHECK_OK(bthread_sem_wait_n(&sem, 0, CLOCK_MONOTONIC, NULL));
    CHECK_OK(bthread_sem_post_n(&sem, 5));
    CHECK_OK(take_five(&sem));
    CHECK_EQ(bthread_sem_trywait(&sem), EAGAIN);
    CHECK_OK(bthread_sem_destroy(&sem));
}

TEST_AS_EACH_KIND(sem, does_not_wrap)
{
    bthread_sem_t sem;
    CHECK_OK(bthread_sem_init(&sem, UINT_MAX - 1));
    CHECK_EQ(bthread_sem_post_n(&sem, 2), EOVERFLOW);
    CHECK_OK(bthread_sem_post(&sem));
    CHECK_EQ(bthread_sem_post(&sem), EOVERFLOW);
    CHECK_EQ(bthread_sem_wait_n(&sem, (size_t)UINT_MAX + 1, CLOCK_MONOTONIC, NULL), EINVAL);
    CHECK_OK(bthread_sem_wait_n(&sem, UINT_MAX, CLOCK_MONOTONIC, NULL));
    CHECK_EQ(bthread_sem_post_n(&sem, (size_t)UINT_MAX + 2), EOVERFLOW);
    CHECK_EQ(bthread_sem_trywait(&sem), EAGAIN);
}

TEST_EACH_KIND(sem, a_post_wakes_only_the_oldest)
{
    bthread_sem_t sem = {0};
    struct party parties[KINDS];
    for (int i = 0; i < KINDS; i++)
        party_block(&parties[i], (kind + i) % KINDS, take_one, &sem, queued_on);
    CHECK_OK(call_as(kind, post_one, &sem));
    CHECK_OK(party_join(&parties[0]));
    CHECK_EQ(queued_on(&sem), 2);
    CHECK_OK(bthread_sem_post_n(&sem, 3));
    CHECK_OK(party_join(&parties[1]));
    CHECK_OK(party_join(&parties[2]));
    CHECK_OK(bthread_sem_trywait(&sem));
    CHECK_EQ(bthread_sem_trywait(&sem), EAGAIN);
}

TEST_EACH_KIND(sem, a_large_request_is_not_passed_over)
{
    bthread_sem_t sem;
    struct party large, small;
    CHECK_OK(bthread_sem_init(&sem, 3));
    party_block(&large, kind, take_five, &sem, queued_on);
    party_block(&small, kind, take_one, &sem, queued_on);
    CHECK_OK(bthread_sem_post(&sem));
    CHECK_EQ(bthread_sem_trywait(&sem), EAGAIN);
    CHECK_OK(bthread_sem_post(&sem));
    CHECK_OK(party_join(&large));
    CHECK_EQ(queued_on(&sem), 1);
    CHECK_OK(bthread_sem_post(&sem));
    CHECK_OK(party_join(&small));
}

TEST_EACH_KIND(sem, a_request_that_gives_up_lets_smaller_ones_through)
{
    bthread_sem_t sem;
    struct party large, small;
    CHECK_OK(bthread_sem_init(&sem, 3));
    party_block(&large, STACKED, take_five, &sem, queued_on);
    party_block(&small, kind, take_one, &sem, queued_on);
    CHECK_OK(bthread_interrupt(large.id));
    CHECK_EQ(party_join(&large), EINTR);
    CHECK_OK(party_join(&small));
    CHECK_OK(bthread_sem_wait_n(&sem, 2, CLOCK_MONOTONIC, &(struct timespec){0}));
}
