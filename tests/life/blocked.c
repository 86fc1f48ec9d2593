/* Workers that bthreads hold in raw system calls, and the spares that stand in for them. */
#include "life/life.h"

#include <bthread/io.h>
#include <bthread/numa.h>
#include <criterion/criterion.h>
#include <semaphore.h>
#include <sys/resource.h>
#include <unistd.h>

TestSuite(blocked, .timeout = 120);

enum { BLOCKERS = 8, MANY_TICKS_US = 40000 };

struct blockade {
    bthread_attr_t attr;
    sem_t passes;
    _Atomic int entered;
    bthread_t ids[BLOCKERS];
};

static void *block(void *argument)
{
    struct blockade *blockade = argument;
    CHECK_EQ(bthread_self_tag(), blockade->attr.tag);
    if (blockade->attr.node_policy)
        CHECK_EQ(bthread_self_node(), blockade->attr.node);
    blockade->entered++;
    CHECK_OK(sem_wait(&blockade->passes));
    return NULL;
}

static void raise_blockade(struct blockade *blockade, int expected_to_enter)
{
    CHECK_OK(sem_init(&blockade->passes, 0, 0));
    blockade->entered = 0;
    start_each(blockade->ids, BLOCKERS, &blockade->attr, block, blockade);
    WAIT_UNTIL(blockade->entered >= expected_to_enter);
}

static void lift_blockade(struct blockade *blockade)
{
    for (int i = 0; i < BLOCKERS; i++)
        CHECK_OK(sem_post(&blockade->passes));
    join_each(blockade->ids, BLOCKERS);
}

Test(blocked, others_run_beside_eight_blocked_on_two_workers)
{
    configure("concurrency", "2");
    struct blockade blockade = {0};
    raise_blockade(&blockade, BLOCKERS);
    CHECK_OK(use_everything());
    CHECK_EQ(bthread_getconcurrency(), 2);
    lift_blockade(&blockade);
}

Test(blocked, spares_stop_at_the_cap)
{
    configure("concurrency", "2");
    configure("max_spares", "3");
    struct blockade blockade = {0};
    raise_blockade(&blockade, 2 + 3);
    nap_us(MANY_TICKS_US);
    CHECK_EQ(blockade.entered, 2 + 3);
    CHECK_EQ(statistic("spares"), 3);
    lift_blockade(&blockade);
}

static long sleeps_of_other_threads(void)
{
    struct rusage all, own;
    CHECK_OK(getrusage(RUSAGE_SELF, &all));
    CHECK_OK(getrusage(RUSAGE_THREAD, &own));
    return all.ru_nvcsw - own.ru_nvcsw;
}

static bool other_threads_stay_asleep(void)
{
    long before = sleeps_of_other_threads();
    nap_us(MANY_TICKS_US);
    return sleeps_of_other_threads() == before;
}

Test(blocked, spares_go_idle_and_serve_again)
{
    configure("concurrency", "2");
    configure("max_spares", "6");
    for (int round = 0; round < 2; round++) {
        struct blockade blockade = {0};
        raise_blockade(&blockade, BLOCKERS);
        lift_blockade(&blockade);
        WAIT_UNTIL(statistic("spares_on_duty") == 0);
        WAIT_UNTIL(other_threads_stay_asleep());
        CHECK_EQ(statistic("spares"), 6);
    }
}

Test(blocked, each_tag_has_spares_of_its_own)
{
    configure("concurrency", "2");
    configure("tags", "2");
    configure("max_spares", "2");
    struct blockade blockades[] = {{.attr.tag = 1}, {.attr.tag = 0}};
    raise_blockade(&blockades[0], 1 + 2);
    raise_blockade(&blockades[1], 1 + 2);
    CHECK_EQ(statistic("spares"), 2 * 2);
    lift_blockade(&blockades[0]);
    lift_blockade(&blockades[1]);
}

Test(blocked, bound_bthreads_get_spares_on_their_simulated_node)
{
    configure("topology", "0-1023;0-1023");
    configure("concurrency", "2");
    struct blockade blockade = {0};
    CHECK_OK(bthread_attr_setnode(&blockade.attr, 1, BTHREAD_NODE_BIND));
    raise_blockade(&blockade, BLOCKERS);
    lift_blockade(&blockade);
}

Test(blocked, stackless_waiters_outnumber_the_workers)
{
    configure("concurrency", "1");
    struct gate gate = {0};
    bthread_t ids[BLOCKERS];
    start_each(ids, BLOCKERS, &BTHREAD_ATTR_PTHREAD, wait_at_gate, &gate);
    WAIT_UNTIL(gate.arrived == BLOCKERS);
    CHECK_OK(bthread_sem_post_n(&gate.passes, BLOCKERS));
    join_each(ids, BLOCKERS);
}

static _Atomic int computing;
static _Atomic bool stop_computing;

static void *compute(void *unused)
{
    computing++;
    while (!load_relaxed(&stop_computing)) {
    }
    return unused;
}

/* There are more workers than this test's share of the CPUs, so some wait for one. */
Test(blocked, workers_that_compute_get_no_spares)
{
    enum { WORKERS = 4 };
    configure("concurrency", "4");
    bthread_t ids[WORKERS + 1];
    for (int i = 0; i < WORKERS; i++) {
        ids[i] = start(NULL, compute, NULL);
        WAIT_UNTIL(computing > i);
    }
    WAIT_UNTIL(statistic("spares_on_duty") == 0);
    ids[WORKERS] = start(NULL, compute, NULL);
    nap_us(MANY_TICKS_US);
    CHECK_EQ(computing, WORKERS);
    stop_computing = true;
    join_each(ids, WORKERS + 1);
}

static void *outlast_duty(void *gate)
{
    int worker = bthread_self_worker();
    CHECK_GT(worker, 0);
    wait_at_gate(gate);
    CHECK_OK(bthread_usleep(100));
    run(&(bthread_attr_t){.flags = BTHREAD_NOSIGNAL}, do_nothing, NULL);
    CHECK_OK(use_everything());
    CHECK_EQ(bthread_self_worker(), worker);
    return NULL;
}

Test(blocked, a_bthread_pinned_to_a_spare_outlasts_its_duty)
{
    configure("concurrency", "1");
    struct blockade blockade = {0};
    raise_blockade(&blockade, BLOCKERS);
    struct gate gate = {0};
    bthread_t id = start(&(bthread_attr_t){.flags = BTHREAD_PINNED}, outlast_duty, &gate);
    WAIT_UNTIL(gate.arrived);
    lift_blockade(&blockade);
    WAIT_UNTIL(statistic("spares_on_duty") == 0 && statistic("parked") == 1);
    CHECK_OK(bthread_sem_post(&gate.passes));
    CHECK_OK(bthread_join(id, NULL));
}

struct handover {
    int pipe[2];
    sem_t has_read;
    _Atomic bool is_blocking;
};

static void *read_then_post(void *argument)
{
    struct handover *handover = argument;
    char byte;
    CHECK_EQ(bthread_read(handover->pipe[0], &byte, 1), 1);
    CHECK_OK(bthread_usleep(100));
    CHECK_OK(sem_post(&handover->has_read));
    return NULL;
}

static void *block_on_reader(void *argument)
{
    struct handover *handover = argument;
    bthread_t reader;
    CHECK_OK(bthread_start_urgent(&reader, NULL, read_then_post, handover));
    handover->is_blocking = true;
    CHECK_OK(sem_wait(&handover->has_read));
    CHECK_OK(bthread_join(reader, NULL));
    return NULL;
}

Test(blocked, the_only_worker_may_block_on_a_bthread_in_its_ring)
{
    configure("concurrency", "1");
    struct handover handover = {0};
    CHECK_OK(pipe(handover.pipe));
    CHECK_OK(sem_init(&handover.has_read, 0, 0));
    bthread_t id = start(NULL, block_on_reader, &handover);
    WAIT_UNTIL(handover.is_blocking);
    CHECK_EQ(write(handover.pipe[1], "x", 1), 1);
    CHECK_OK(bthread_join(id, NULL));
}
