#include "suite.h"

static bthread_once_t once;
static bthread_sem_t may_finish;
static atomic_int starts;
static int finishes;

static void start_afresh(void)
{
    once = (bthread_once_t)BTHREAD_ONCE_INIT;
    starts = 0;
    finishes = 0;
}

static void finish_when_told(void)
{
    starts++;
    CHECK_OK(bthread_sem_wait(&may_finish));
    finishes++;
}

static int call_once(void *flag)
{
    CHECK_OK(bthread_once(flag, finish_when_told));
    return finishes;
}

TEST_EACH_KIND(once, others_wait_for_a_routine_that_parks)
{
    struct party runner, others[KINDS];
    start_afresh();
    party_start(&runner, kind, call_once, &once);
    WAIT_UNTIL(starts == 1);
    for (int i = 0; i < KINDS; i++)
        party_block(&others[i], i, call_once, &once, queued_on);
    CHECK_OK(bthread_sem_post(&may_finish));
    CHECK_EQ(party_join(&runner), 1);
    for (int i = 0; i < KINDS; i++)
        CHECK_EQ(party_join(&others[i]), 1);
    CHECK_EQ(call_as(kind, call_once, &once), 1);
    CHECK_EQ(starts, 1);
}

static void recurse(void)
{
    starts++;
    CHECK_EQ(bthread_once(&once, recurse), EDEADLK);
}

TEST_AS_EACH_KIND(once, misuse_is_an_error)
{
    start_afresh();
    CHECK_EQ(bthread_once(&once, NULL), EINVAL);
    CHECK_OK(bthread_once(&once, recurse));
    CHECK_EQ(starts, 1);
}

static void exit_when_told(void)
{
    starts++;
    CHECK_OK(bthread_sem_wait(&may_finish));
    bthread_exit(NULL);
}

static int call_and_exit(void *flag)
{
    bthread_once(flag, exit_when_told);
    FAIL("bthread_exit returned");
}

TEST_EACH_KIND(once, a_routine_that_exits_leaves_it_to_the_next_caller)
{
    struct party quitter, next;
    start_afresh();
    party_start(&quitter, kind, call_and_exit, &once);
    WAIT_UNTIL(starts == 1);
    party_block(&next, kind, call_once, &once, queued_on);
    CHECK_OK(bthread_sem_post_n(&may_finish, 2));
    party_join(&quitter);
    CHECK_EQ(party_join(&next), 1);
    CHECK_EQ(starts, 2);
}

static void run_in_the_child(void *flag)
{
    CHECK_OK(bthread_sem_post(&may_finish));
    CHECK_EQ(call_once(flag), 1);
}

TEST(once, a_forked_child_does_not_wait_for_its_parents_routine)
{
    struct party runner;
    party_start(&runner, PLAIN_PTHREAD, call_once, &once);
    WAIT_UNTIL(queued_on(&may_finish) == 1);
    CHECK_CHILD_OK(run_in_child(run_in_the_child, &once));
    CHECK_OK(bthread_sem_post(&may_finish));
    CHECK_EQ(party_join(&runner), 1);
}
