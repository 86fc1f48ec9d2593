/* Nothing starves, and no queue fills. A starved task shows as a timeout. */
#include "sched/helpers.h"

#include <stdlib.h>

enum { PARENTS = 10, CHILDREN = 10000 };

static _Atomic long finished, stop, hogs;

static void *start_many(void *unused)
{
    bthread_t *children = calloc(CHILDREN, sizeof *children);
    CHECK(children);
    for (int i = 0; i < CHILDREN; i++)
        children[i] = start(increment, &finished);
    bthread_yield();
    for (int i = 0; i < CHILDREN; i++)
        join(children[i]);
    free(children);
    return unused;
}

static void flood(int workers)
{
    use_workers(workers);
    bthread_t parents[PARENTS];
    for (int i = 0; i < PARENTS; i++)
        parents[i] = start(start_many, NULL);
    for (int i = 0; i < PARENTS; i++)
        join(parents[i]);
    CHECK_EQ(finished, (long)PARENTS * CHILDREN);
}

Test(fairness, queues_take_a_flood_on_one_worker, .timeout = 60)
{
    flood(1);
}

Test(fairness, queues_take_a_flood_on_two_workers, .timeout = 60)
{
    flood(2);
}

/* Hogs: each keeps its worker supplied with ready tasks until `stop`. */

static void *spawn_chain(void *unused)
{
    if (stop)
        hogs--;
    else
        start(spawn_chain, NULL);
    return unused;
}

static void *slow_spawn_chain(void *unused)
{
    spin_us(1200);
    if (stop)
        hogs--;
    else
        start(slow_spawn_chain, NULL);
    return unused;
}

static void *urgent_loop(void *unused)
{
    for (bthread_t id = 0; !stop;)
        CHECK_OK(bthread_start_urgent(&id, NULL, increment, &finished));
    hogs--;
    return unused;
}

static void *urgent_chain(void *unused)
{
    bthread_t id = 0;
    if (stop)
        hogs--;
    else
        CHECK_OK(bthread_start_urgent(&id, &BTHREAD_ATTR_SMALL, urgent_chain, NULL));
    return unused;
}

static void *yield_loop(void *unused)
{
    while (!stop)
        bthread_yield();
    hogs--;
    return unused;
}

static bthread_sem_t ping, pong;

static void *answer(void *unused)
{
    while (bthread_sem_wait(&ping) == 0 && stop != 2)
        CHECK_OK(bthread_sem_post(&pong));
    return unused;
}

static void *waking_pair(void *unused)
{
    bthread_t partner = start(answer, NULL);
    while (!stop) {
        CHECK_OK(bthread_sem_post(&ping));
        CHECK_OK(bthread_sem_wait(&pong));
    }
    stop = 2;
    CHECK_OK(bthread_sem_post(&ping));
    join(partner);
    hogs--;
    return unused;
}

/* Needs a first turn, a turn after yielding, its timer and a turn after that. */
static void *victim(void *turns)
{
    bthread_yield();
    CHECK_OK(bthread_usleep(200));
    return increment(turns);
}

static _Atomic long victims_done;
static void *(*hog)(void *);

static void *bury_victims(void *unused)
{
    start(victim, &victims_done);
    start_flagged(BTHREAD_PINNED, victim, &victims_done);
    start_flagged(BTHREAD_LOW_PRIORITY, victim, &victims_done);
    start(hog, NULL);
    return unused;
}

static void outlast(void *(*which)(void *))
{
    use_workers(1);
    hog = which;
    hogs = 1;
    run(bury_victims, NULL);
    run(victim, &victims_done);
    WAIT_UNTIL(victims_done == 4);
    stop = 1;
    WAIT_UNTIL(hogs == 0);
}

#define TEST_HOG(name)                                                                             \
    Test(fairness, others_run_beside_a_##name, .timeout = 60)                                      \
    {                                                                                              \
        outlast(name);                                                                             \
    }
TEST_HOG(spawn_chain)
TEST_HOG(slow_spawn_chain)
TEST_HOG(urgent_loop)
TEST_HOG(urgent_chain)
TEST_HOG(yield_loop)
TEST_HOG(waking_pair)

static _Atomic long normal_turns, low_turns;

static void *count_turns(void *turns)
{
    while (low_turns < 20) {
        increment(turns);
        spin_us(20);
        bthread_yield();
    }
    return NULL;
}

static void *compete(void *unused)
{
    bthread_t low = start_flagged(BTHREAD_LOW_PRIORITY, count_turns, &low_turns);
    count_turns(&normal_turns);
    join(low);
    return unused;
}

Test(fairness, low_priority_gets_the_smaller_share, .timeout = 60)
{
    use_workers(1);
    run(compete, NULL);
    CHECK_GT(normal_turns, 2 * low_turns);
}

Test(fairness, low_priority_runs_when_alone, .timeout = 60)
{
    use_workers(2);
    join(start_flagged(BTHREAD_LOW_PRIORITY, count_turns, &low_turns));
    CHECK_EQ(low_turns, 20);
}

static _Atomic long alive, most_alive;

static void *fork_join(void *depth_pointer)
{
    long now_alive = ++alive;
    if (now_alive > most_alive)
        most_alive = now_alive;
    int depth = *(int *)depth_pointer - 1;
    bthread_t children[4];
    for (int i = 0; depth >= 0 && i < 4; i++)
        children[i] = start(fork_join, &depth);
    for (int i = 0; depth >= 0 && i < 4; i++)
        join(children[i]);
    alive--;
    return increment(&finished);
}

Test(fairness, a_fork_join_tree_stays_narrow, .timeout = 60)
{
    use_workers(2);
    int depth = 7;
    run(fork_join, &depth);
    CHECK_EQ(finished, 21845);
    CHECK_LT(most_alive, 5461 / 2); /* breadth first, all 5,461 inner nodes would be alive */
}
