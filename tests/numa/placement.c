/* Where bthreads run. On a machine with several nodes, the kernel confirms it. */
#include "base/sanitizer.h"
#include "numa/common.h"
#include "numa/topology.h"

#include <bthread/bthread.h>
#include <bthread/butex.h>
#include <bthread/io.h>
#include <bthread/numa.h>
#include <bthread/stats.h>
#include <bthread/unstable.h>

#include <criterion/criterion.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static int nodes[MAX_NODES];

static void start_runtime(int workers_a_node)
{
    use_several_nodes();
    char count[16];
    (void)snprintf(count, sizeof count, "%d", workers_a_node * btu_topology()->node_count);
    CHECK_OK(bthread_configure("concurrency", count));
    CHECK_GE(bthread_numa_nodes(nodes, MAX_NODES), 2);
}

static void check_on(int node)
{
    CHECK_EQ(bthread_self_node(), node);
    unsigned cpu;
    unsigned kernels_node;
    CHECK_OK(getcpu(&cpu, &kernels_node));
    CHECK(CPU_ISSET(cpu, &btu_topology()->nodes[btu_topology_index(node)].cpus));
    if (!btu_topology()->simulated)
        CHECK_EQ(kernels_node, node);
}

static uint64_t counter(const char *name)
{
    uint64_t value;
    CHECK_OK(bthread_stat(name, BTHREAD_NODE_ANY, &value));
    return value;
}

TestSuite(placement, .timeout = 60);

struct place {
    int node; /* bound there, unless BTHREAD_NODE_ANY */
    bthread_tag_t tag;
};

static bthread_t start_at(struct place place, void *(*function)(void *), void *argument)
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    attr.tag = place.tag;
    if (place.node != BTHREAD_NODE_ANY)
        CHECK_OK(bthread_attr_setnode(&attr, place.node, BTHREAD_NODE_BIND));
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, &attr, function, argument));
    return id;
}

static void check_at(struct place place)
{
    CHECK_EQ(bthread_self_tag(), place.tag);
    if (place.node != BTHREAD_NODE_ANY)
        check_on(place.node);
}

/* A bthread, and a partner in another place that wakes it by one route after another. */
enum { WAKE_ROUNDS = 12 };

struct pair {
    struct place home, abroad;
    bthread_t sleeper;
    bthread_sem_t ready, posted;
    bthread_mutex_t mutex;
    bthread_cond_t cond;
    bool signalled;
    atomic_int *butex;
    int pipe[2];
};

static void *do_nothing(void *argument)
{
    return argument;
}

static void post_from_timer(void *semaphore)
{
    CHECK_OK(bthread_sem_post(semaphore));
}

static void wait_by_every_route(struct pair *pair, int round)
{
    CHECK_OK(bthread_mutex_lock(&pair->mutex));
    CHECK_OK(bthread_sem_post(&pair->ready));
    for (pair->signalled = false; !pair->signalled; check_at(pair->home))
        CHECK_OK(bthread_cond_wait(&pair->cond, &pair->mutex));
    CHECK_OK(bthread_mutex_unlock(&pair->mutex));

    for (; *pair->butex == round; check_at(pair->home))
        butex_wait(pair->butex, round, NULL);

    CHECK_OK(bthread_sem_wait(&pair->posted));
    check_at(pair->home);

    char byte;
    CHECK_EQ(bthread_read(pair->pipe[0], &byte, 1), 1);
    check_at(pair->home);

    CHECK_OK(bthread_sem_post(&pair->ready));
    CHECK_ERRNO(bthread_usleep(UINT64_MAX), EINTR);
    check_at(pair->home);

    CHECK_OK(bthread_usleep(50));
    check_at(pair->home);

    struct timespec soon = deadline_in_us(CLOCK_REALTIME, 50);
    CHECK_EQ(bthread_sem_timedwait(&pair->posted, &soon), ETIMEDOUT);
    check_at(pair->home);

    CHECK_OK(bthread_run_blocking(do_nothing, NULL, NULL));
    check_at(pair->home);

    CHECK_OK(bthread_join(start_at(pair->abroad, do_nothing, NULL), NULL));
    check_at(pair->home);

    bthread_t child;
    CHECK_OK(bthread_start_urgent(&child, NULL, do_nothing, NULL));
    check_at(pair->home);
    CHECK_OK(bthread_yield());
    check_at(pair->home);
}

static void *be_woken(void *argument)
{
    struct pair *pair = argument;
    check_at(pair->home);
    for (int round = 0; round < WAKE_ROUNDS; round++)
        wait_by_every_route(pair, round);
    return NULL;
}

static void *wake_by_every_route(void *argument)
{
    struct pair *pair = argument;
    for (int round = 0; round < WAKE_ROUNDS; round++) {
        CHECK_OK(bthread_sem_wait(&pair->ready));
        CHECK_OK(bthread_mutex_lock(&pair->mutex));
        pair->signalled = true;
        CHECK_OK(round % 2 ? bthread_cond_signal(&pair->cond)
                           : bthread_cond_broadcast(&pair->cond));
        CHECK_OK(bthread_usleep(100));
        CHECK_OK(bthread_mutex_unlock(&pair->mutex));

        CHECK_OK(bthread_usleep(100));
        ++*pair->butex;
        butex_wake_all(pair->butex);

        bthread_timer_t timer;
        CHECK_OK(bthread_timer_add(&timer, deadline_in_us(CLOCK_REALTIME, 100), post_from_timer,
                                   &pair->posted));
        CHECK_OK(bthread_usleep(300));
        CHECK_EQ(bthread_write(pair->pipe[1], "x", 1), 1);

        CHECK_OK(bthread_sem_wait(&pair->ready));
        CHECK_OK(bthread_usleep(100));
        CHECK_OK(bthread_interrupt(pair->sleeper));
    }
    return NULL;
}

/* One of the partners is a plain pthread. */
static void wake_each_from_the_other(const struct place places[2])
{
    enum { PAIRS = 12 };
    static struct pair pairs[PAIRS];
    bthread_t wakers[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        struct pair *pair = &pairs[i];
        pair->home = places[i % 2];
        pair->abroad = places[(i + 1) % 2];
        pair->butex = butex_create();
        *pair->butex = 0;
        CHECK_OK(pipe(pair->pipe));
        CHECK_OK(bthread_sem_init(&pair->ready, 0));
        CHECK_OK(bthread_sem_init(&pair->posted, 0));
        pair->sleeper = start_at(pair->home, be_woken, pair);
        if (i > 0)
            wakers[i] = start_at(pair->abroad, wake_by_every_route, pair);
    }
    wake_by_every_route(&pairs[0]);
    for (int i = 0; i < PAIRS; i++) {
        CHECK_OK(bthread_join(pairs[i].sleeper, NULL));
        if (i > 0)
            CHECK_OK(bthread_join(wakers[i], NULL));
    }
}

Test(placement, bound_bthreads_resume_at_home_by_every_route)
{
    start_runtime(2);
    wake_each_from_the_other((struct place[]){{nodes[0], 0}, {nodes[1], 0}});
}

Test(placement, tagged_bthreads_resume_in_their_tag_by_every_route)
{
    CHECK_OK(bthread_configure("tags", "2"));
    start_runtime(2);
    wake_each_from_the_other((struct place[]){{BTHREAD_NODE_ANY, 0}, {BTHREAD_NODE_ANY, 1}});
}

Test(placement, a_tag_holds_on_a_node_that_another_shares)
{
    CHECK_OK(bthread_configure("tags", "2"));
    start_runtime(2);
    wake_each_from_the_other((struct place[]){{nodes[1], 0}, {nodes[1], 1}});
}

static atomic_int runs_abroad;

static void *work_at_home(void *unused)
{
    for (int turn = 0; turn < 4; turn++) {
        check_on(nodes[0]);
        spin_us(20);
        bthread_yield();
    }
    return unused;
}

static void *work_anywhere(void *unused)
{
    runs_abroad += bthread_self_node() != nodes[0];
    spin_us(20);
    return unused;
}

/* Everything starts on the first node, so work reaches the others only by being taken there. */
static void *flood_first_node(void *policy)
{
    enum { BATCH = 200 };
    bthread_t ids[BATCH];
    for (int64_t start = now_ns(); runs_abroad < 300 || counter("steals_remote") < 100;) {
        CHECK_LT(elapsed_us(start), 60000000);
        for (int i = 0; i < BATCH; i += 2) {
            ids[i] = start_on(nodes[0], BTHREAD_NODE_BIND, work_at_home, NULL);
            if (policy)
                ids[i + 1] = start_on(nodes[0], *(int *)policy, work_anywhere, NULL);
            else
                CHECK_OK(bthread_start_background(&ids[i + 1], NULL, work_anywhere, NULL));
        }
        for (int i = 0; i < BATCH; i++)
            CHECK_OK(bthread_join(ids[i], NULL));
    }
    return NULL;
}

Test(placement, unbound_work_spreads_and_bound_work_beside_it_stays)
{
    start_runtime(2);
    CHECK_OK(bthread_join(start_on(nodes[0], BTHREAD_NODE_BIND, flood_first_node, NULL), NULL));
}

Test(placement, preferred_work_spreads_from_a_backlog)
{
    start_runtime(1);
    int policy = BTHREAD_NODE_PREFER;
    CHECK_OK(bthread_join(start_on(nodes[0], BTHREAD_NODE_BIND, flood_first_node, &policy), NULL));
}

static void *block_the_worker(void *unused)
{
    bthread_t bound = start_on(nodes[0], BTHREAD_NODE_BIND, work_at_home, NULL);
    spin_us(10000);
    nap_us(10000);
    CHECK_OK(bthread_join(bound, NULL));
    return unused;
}

Test(placement, a_stuck_worker_does_not_send_bound_work_abroad)
{
    start_runtime(1);
    CHECK_OK(bthread_join(start_on(nodes[0], BTHREAD_NODE_BIND, block_the_worker, NULL), NULL));
}

static void *migrate_to_and_fro(void *unused)
{
    for (int trip = 0; trip < 40; trip++) {
        errno = trip;
        CHECK_OK(bthread_migrate(nodes[trip % 2], BTHREAD_NODE_BIND));
        CHECK_EQ(errno, trip);
        check_on(nodes[trip % 2]);
        CHECK_OK(bthread_usleep(10));
        check_on(nodes[trip % 2]);
    }
    CHECK_EQ(bthread_migrate(MAX_NODE_IDS - 1, BTHREAD_NODE_BIND), EINVAL);
    CHECK_OK(bthread_migrate(BTHREAD_NODE_ANY, BTHREAD_NODE_BIND));
    return unused;
}

Test(placement, migrating_moves_the_binding)
{
    start_runtime(2);
    CHECK_EQ(bthread_migrate(nodes[0], BTHREAD_NODE_BIND), EINVAL);
    bthread_t ids[8];
    for (int i = 0; i < 8; i++)
        CHECK_OK(bthread_start_background(&ids[i], NULL, migrate_to_and_fro, NULL));
    for (int i = 0; i < 8; i++)
        CHECK_OK(bthread_join(ids[i], NULL));
}

static void *allocate_here(void *unused)
{
    char *memory = bthread_numa_alloc(100000, BTHREAD_NODE_ANY);
    CHECK(memory && memory[99999] == 0);
    memset(memory, 1, 100000);
    bthread_numa_free(memory, 100000);
    CHECK_OK(bthread_usleep(100));
    return unused;
}

static void run_without_numa_calls(void *error)
{
    CHECK_OK(deny_features("numa", *(int *)error));
    start_runtime(1);
    CHECK_OK(bthread_join(start_on(nodes[1], BTHREAD_NODE_BIND, allocate_here, NULL), NULL));
    CHECK_OK(bthread_join(start_on(nodes[0], BTHREAD_NODE_BIND, work_at_home, NULL), NULL));
}

/* ThreadSanitizer cannot start threads in the child of a threaded process. */
Test(placement, denied_numa_calls_change_nothing_and_print_nothing, .disabled = BTU_TSAN)
{
    static int errors[] = {EPERM, ENOSYS};
    for (int i = 0; i < 2; i++) {
        child_t child = run_in_child(run_without_numa_calls, &errors[i]);
        CHECK_CHILD_OK(child);
        CHECK_EQ(child.err[0], '\0');
    }
}

Test(placement, allocation_rejects_what_it_cannot_give)
{
    CHECK(!bthread_numa_alloc(4096, MAX_NODE_IDS - 1) && errno == EINVAL);
    CHECK(!bthread_numa_alloc(4096, -2) && errno == EINVAL);
    CHECK(!bthread_numa_alloc(0, BTHREAD_NODE_ANY) && errno == EINVAL);
    CHECK(!bthread_numa_alloc(SIZE_MAX / 2, BTHREAD_NODE_ANY) && errno == ENOMEM);
    bthread_numa_free(NULL, 4096);

    int ends[2];
    CHECK_OK(pipe(ends));
    CHECK_EQ(bthread_numa_node_of_fd(ends[0]), BTHREAD_NODE_ANY);
    CHECK_EQ(bthread_numa_node_of_fd(-1), BTHREAD_NODE_ANY);
}
