/* The kernel's own word on nodes, pages and cgroups, on the two machines that `run` describes. */
#include "numa/guard.h"
#include "numa/guest/guest.h"
#include "numa/guest/self.h"
#include "numa/topology.h"

#include <bthread/bthread.h>
#include <bthread/io.h>

#include <fcntl.h>
#include <numaif.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

TestSuite(nodes, .init = require_guest, .timeout = 300);

static bool is_odd_machine(void)
{
    return booted_with("bthread.guest=odd");
}

static int memory_of(int node)
{
    return node == 1 && is_odd_machine() ? 2 : node;
}

static int node_of_page(const void *address)
{
    void *page = (void *)((uintptr_t)address & ~(uintptr_t)(getpagesize() - 1));
    int node = -1;
    CHECK_OK(move_pages(0, 1, &page, NULL, &node, 0));
    return node;
}

static int node_once_touched(char *memory)
{
    CHECK(memory);
    *memory = 1;
    return node_of_page(memory);
}

Test(nodes, are_those_with_cpus)
{
    int nodes[4];
    CHECK_EQ(bthread_numa_nodes(nodes, 4), 2);
    CHECK(nodes[0] == 0 && nodes[1] == 1);
    CHECK_EQ(bthread_getconcurrency(), 4);
    CHECK(!btu_topology()->simulated);
    CHECK_EQ(btu_topology()->nodes[0].distance[1], is_odd_machine() ? 30 : 21);

    int fd = open("/disk", O_RDONLY | O_CLOEXEC);
    CHECK_EQ(bthread_numa_node_of_fd(fd), 1);
    CHECK_EQ(bthread_numa_node_of_fd(open("/dev/nvme0n1", O_RDONLY | O_CLOEXEC)), 1);
}

/* Each is touched from the other node, so that first touch would give the wrong answer. */
Test(nodes, allocations_land_where_they_were_asked)
{
    for (int node = 0; node < 2; node++) {
        btu_topology_pin(node, 0);
        char *local = bthread_numa_alloc(4096, BTHREAD_NODE_ANY);
        btu_topology_pin(1 - node, 0);
        CHECK_EQ(node_once_touched(local), memory_of(node));
        CHECK_EQ(node_once_touched(bthread_numa_alloc(4096, node)), memory_of(node));
        CHECK_EQ(node_once_touched(bthread_io_buffer_alloc(4096, node)), memory_of(node));
    }
    btu_topology_pin(0, 0);
    if (is_odd_machine())
        CHECK_EQ(node_once_touched(bthread_numa_alloc(4096, 2)), 2);
    else
        CHECK(!bthread_numa_alloc(4096, 2));
}

static void *do_nothing(void *argument)
{
    return argument;
}

static void *check_own_memory(void *unused)
{
    int expected = memory_of(bthread_self_node());
    CHECK_OK(bthread_usleep(100));
    struct self self = inspect_self();
    CHECK_EQ(node_of_page(&expected), expected);
    CHECK_EQ(node_of_page(self.record), expected);
    CHECK_EQ(node_of_page(self.worker), expected);
    CHECK_EQ(node_of_page(self.ring), expected);
    return unused;
}

/* The records and stacks that it makes end on the other node, and must not be reused there. */
static void *leave_for_the_other_node(void *unused)
{
    check_own_memory(NULL);
    CHECK_OK(bthread_migrate(1 - bthread_self_node(), BTHREAD_NODE_BIND));
    return unused;
}

static void *start_emigrants(void *unused)
{
    int node = bthread_self_node();
    for (int round = 0; round < 5; round++) {
        bthread_t ids[40];
        for (int i = 0; i < 40; i++)
            ids[i] = start_on(node, BTHREAD_NODE_BIND, leave_for_the_other_node, NULL);
        for (int i = 0; i < 40; i++)
            CHECK_OK(bthread_join(ids[i], NULL));
    }
    return unused;
}

Test(nodes, records_stacks_and_rings_are_local)
{
    bthread_t first = start_on(0, BTHREAD_NODE_BIND, start_emigrants, NULL);
    CHECK_OK(bthread_join(start_on(1, BTHREAD_NODE_BIND, start_emigrants, NULL), NULL));
    CHECK_OK(bthread_join(first, NULL));
}

static void *carry_objects_across(void *pool)
{
    enum { COUNT = 300 };
    char *objects[COUNT];
    for (int trip = 0; trip < 4; trip++) {
        int expected = memory_of(trip % 2);
        for (int i = 0; i < COUNT; i++)
            objects[i] = bthread_pool_get(pool);
        CHECK_OK(bthread_migrate(1 - trip % 2, BTHREAD_NODE_BIND));
        for (int i = 0; i < COUNT; i++) {
            CHECK_EQ(node_once_touched(objects[i]), expected);
            bthread_pool_put(pool, objects[i]);
        }
    }
    return NULL;
}

Test(nodes, pools_give_the_callers_memory)
{
    bthread_pool_t *pool;
    CHECK_OK(bthread_pool_create(&pool, 1000, 0));
    CHECK_OK(bthread_join(start_on(0, BTHREAD_NODE_BIND, carry_objects_across, pool), NULL));
}

Test(nodes, a_membind_policy_is_respected)
{
    unsigned long only_node_0 = 1;
    CHECK_OK(set_mempolicy(MPOL_BIND, &only_node_0, 64));
    CHECK_EQ(node_once_touched(bthread_numa_alloc(4096, 1)), 0);
}

static void write_cgroup(const char *name, const char *text)
{
    char path[128];
    (void)snprintf(path, sizeof path, "/sys/fs/cgroup/%s", name);
    FILE *file = fopen(path, "we");
    CHECK(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(nodes, half_a_cpu_in_a_parent_cgroup_gives_one_worker)
{
    write_cgroup("cgroup.subtree_control", "+cpu");
    CHECK_OK(mkdir("/sys/fs/cgroup/limited", 0700));
    CHECK_OK(mkdir("/sys/fs/cgroup/limited/job", 0700));
    write_cgroup("limited/cpu.max", "50000 100000");
    write_cgroup("limited/job/cgroup.procs", "0");
    CHECK_EQ(bthread_getconcurrency(), 1);
    CHECK_EQ(bthread_numa_nodes(NULL, 0), 1);
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, NULL, do_nothing, NULL));
    CHECK_OK(bthread_join(id, NULL));
}

static void run_confined(void *unused)
{
    int node;
    CHECK_EQ(bthread_numa_nodes(&node, 1), 1);
    CHECK_EQ(node, 1);
    CHECK_EQ(bthread_getconcurrency(), 1);
    CHECK_EQ(node_once_touched(bthread_numa_alloc(4096, BTHREAD_NODE_ANY)), 0);
    CHECK_OK(bthread_join(start_on(1, BTHREAD_NODE_BIND, do_nothing, unused), NULL));
}

Test(nodes, a_cpuset_with_one_nodes_cpu_and_anothers_memory)
{
    write_cgroup("cgroup.subtree_control", "+cpuset");
    CHECK_OK(mkdir("/sys/fs/cgroup/confined", 0700));
    write_cgroup("confined/cpuset.cpus", "3");
    write_cgroup("confined/cpuset.mems", "0");
    write_cgroup("confined/cgroup.procs", "0");
    child_t child = run_in_child(run_confined, NULL);
    CHECK_CHILD_OK(child);
    CHECK_EQ(child.err[0], '\0');
}

static bthread_sem_t parked, released;
static atomic_int floating;

static int recurse(volatile int depth)
{
    volatile char frame[512] = {1};
    return depth == INT32_MAX ? 0 : recurse(depth + 1) + frame[depth % 512];
}

static void *park_then_maybe_overflow(void *overflows)
{
    floating += inspect_self().guard_floats;
    CHECK_OK(bthread_sem_post(&parked));
    CHECK_OK(bthread_sem_wait(&released));
    if (overflows && inspect_self().guard_floats)
        recurse(0);
    return NULL;
}

static void park_past_the_budget(void *overflows)
{
    enum { COUNT = 1500 }; /* more than the mappings would hold at two each */
    static bthread_t ids[COUNT];
    CHECK_OK(bthread_sem_init(&parked, 0));
    CHECK_OK(bthread_sem_init(&released, 0));
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(bthread_start_background(&ids[i], &BTHREAD_ATTR_SMALL, park_then_maybe_overflow,
                                          overflows));
    CHECK_OK(bthread_sem_wait_n(&parked, COUNT, CLOCK_MONOTONIC, NULL));
    CHECK_GE(floating, COUNT - btu_guard_support()->budget);
    CHECK_OK(bthread_sem_post_n(&released, COUNT));
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(bthread_join(ids[i], NULL));
}

static void set_map_limit(const char *limit)
{
    FILE *file = fopen("/proc/sys/vm/max_map_count", "we");
    CHECK(file && fputs(limit, file) >= 0 && fclose(file) == 0);
}

Test(nodes, stacks_stay_guarded_beyond_the_map_limit)
{
    set_map_limit("2000");
    child_t parking = run_in_child(park_past_the_budget, NULL);
    CHECK_CHILD_OK(parking);
    child_t overflowing = run_in_child(park_past_the_budget, "overflow");
    set_map_limit("65530");
    CHECK_EQ(overflowing.signal, SIGSEGV);
    CHECK(strstr(overflowing.err, "stack overflow"));
}
