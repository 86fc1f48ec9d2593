/* Topologies derived from mocked machines, and pinning on this one. */
#include "numa/common.h"
#include "numa/machine.h"

#include <bthread/bthread.h>

#include <criterion/criterion.h>
#include <numa.h>
#include <numaif.h>
#include <string.h>
#include <unistd.h>

static struct machine machine;
static struct topology topology;

static void add_node(int id, int first_cpu, int cpus, bool has_memory)
{
    machine.present[id] = true;
    machine.has_memory[id] = has_memory;
    for (int cpu = first_cpu; cpu < first_cpu + cpus; cpu++) {
        machine.node_of_cpu[cpu] = (int16_t)id;
        CPU_SET(cpu, &machine.allowed);
    }
}

static void set_distance(int a, int b, int distance)
{
    machine.distance[a][b] = machine.distance[b][a] = (uint8_t)distance;
}

static void set_triangle(const int ids[3], int first_second, int first_third, int second_third)
{
    set_distance(ids[0], ids[1], first_second);
    set_distance(ids[0], ids[2], first_third);
    set_distance(ids[1], ids[2], second_third);
}

static void build(const char *simulation)
{
    btu_topology_build(&topology, &machine, simulation);
}

TestSuite(topology, .timeout = 60);

Test(topology, kernel_without_numa_has_one_node)
{
    CPU_SET(2, &machine.allowed);
    CPU_SET(5, &machine.allowed);
    build("");
    CHECK_EQ(topology.node_count, 1);
    CHECK_EQ(topology.nodes[0].id, 0);
    CHECK_EQ(topology.usable_cpus, 2);
    CHECK_EQ(topology.memory_of_id[0], 0);
    CHECK(!topology.binds_memory && !topology.simulated);
}

Test(topology, nodes_without_memory_or_cpus)
{
    add_node(0, 0, 2, true);
    add_node(1, 2, 2, false);
    add_node(2, 0, 0, true);
    set_triangle((int[]){0, 1, 2}, 30, 40, 15);
    build("");
    CHECK_EQ(topology.node_count, 2);
    CHECK_EQ(topology.nodes[1].id, 1);
    CHECK_EQ(topology.memory_of_id[0], 0);
    CHECK_EQ(topology.memory_of_id[1], 2);
    CHECK_EQ(topology.memory_of_id[2], 2);
    CHECK_EQ(topology.memory_of_id[3], NO_NODE);
}

Test(topology, sparse_numbers_get_dense_indices_ordered_by_distance)
{
    add_node(0, 0, 4, true);
    add_node(8, 4, 4, true);
    add_node(252, 8, 4, true);
    set_triangle((int[]){0, 8, 252}, 40, 20, 80);
    build("");
    CHECK_EQ(topology.node_count, 3);
    CHECK_EQ(topology.nodes[2].id, 252);
    CHECK_EQ(topology.index_of_cpu[9], 2);
    CHECK_EQ(topology.nodes[0].nearest[0], 2);
    CHECK_EQ(topology.nodes[0].nearest[1], 1);
    CHECK_EQ(topology.nodes[1].nearest[0], 0);
}

Test(topology, narrow_affinity_drops_nodes_but_not_their_memory)
{
    add_node(0, 0, 4, true);
    add_node(1, 4, 4, true);
    CPU_ZERO(&machine.allowed);
    CPU_SET(6, &machine.allowed);
    build("");
    CHECK_EQ(topology.node_count, 1);
    CHECK_EQ(topology.nodes[0].id, 1);
    CHECK_EQ(topology.usable_cpus, 1);
    CHECK_EQ(topology.memory_of_id[0], 0);
    CHECK(topology.binds_memory);
}

/* A mapping's preference would let it spill out of `numactl --membind=1`. */
Test(topology, a_single_source_of_memory_is_left_to_the_kernel)
{
    add_node(0, 0, 2, false);
    add_node(1, 2, 2, true);
    build("");
    CHECK_EQ(topology.memory_of_id[0], 1);
    CHECK(!topology.binds_memory);
}

Test(topology, quota_caps_the_usable_cpus)
{
    static const struct {
        double quota;
        int cpus;
    } cases[] = {{0, 8}, {0.01, 1}, {0.5, 1}, {1, 1}, {1.5, 2}, {3, 3}, {1e12, 8}};
    add_node(0, 0, 8, true);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        machine.cpu_quota = cases[i].quota;
        build("");
        CHECK_EQ(topology.usable_cpus, cases[i].cpus);
    }
}

Test(topology, simulated_nodes_keep_their_numbers_and_the_real_memory)
{
    add_node(3, 0, 2, true);
    add_node(5, 2, 2, true);
    build("0; 900; 2-3; 0");
    CHECK(topology.simulated);
    CHECK_EQ(topology.node_count, 3);
    CHECK_EQ(topology.nodes[1].id, 2);
    CHECK_EQ(topology.usable_cpus, 3);
    CHECK_EQ(topology.memory_of_id[2], 5);
    CHECK_EQ(topology.memory_of_id[3], 3);
    CHECK_EQ(topology.nodes[1].nearest[0], 2);
    CHECK_EQ(topology.nodes[2].nearest[0], 0);
}

static void check_node(int index, cpu_set_t *covered)
{
    const struct topology_node *node = &topology.nodes[index];
    CHECK_GT(node->cpu_count, 0);
    CHECK(machine.has_memory[topology.memory_of_id[node->id]]);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, &node->cpus)) {
            CHECK(!CPU_ISSET(cpu, covered));
            CHECK_EQ(topology.index_of_cpu[cpu], index);
            CPU_SET(cpu, covered);
        }
    }
    uint64_t seen = UINT64_C(1) << index;
    int previous = 0;
    for (int rank = 0; rank < topology.node_count - 1; rank++) {
        int distance = machine.distance[node->id][topology.nodes[node->nearest[rank]].id];
        CHECK_GE(distance, previous);
        previous = distance;
        seen |= UINT64_C(1) << node->nearest[rank];
    }
    CHECK_EQ(__builtin_popcountll(seen), topology.node_count);
}

Test(topology, random_machines_use_each_allowed_cpu_once)
{
    enum { MOST_NODES = MAX_NODES + 40 };
    rng_t rng = rng_stream(0);
    for (int round = 0; round < 10; round++) {
        memset(&machine, 0, sizeof machine);
        int ids[MOST_NODES];
        int count = round == 0 ? MOST_NODES : 1 + (int)rng_below(&rng, MOST_NODES);
        for (int i = 0; i < count; i++) {
            ids[i] = i * 9 + (int)rng_below(&rng, 9);
            add_node(ids[i], i * 8, (int)rng_below(&rng, 8) + (i == 0),
                     i == 0 || rng_below(&rng, 4));
            for (int j = 0; j < i; j++)
                set_distance(ids[i], ids[j], 11 + (int)rng_below(&rng, 30));
        }
        build("");
        CHECK_LE(topology.node_count, MAX_NODES);
        cpu_set_t covered;
        CPU_ZERO(&covered);
        for (int index = 0; index < topology.node_count; index++)
            check_node(index, &covered);
        CHECK(CPU_EQUAL(&covered, &machine.allowed));
    }
}

/* Reads this machine, and returns how many nodes give it memory. */
static int read_real_machine(void)
{
    btu_machine_read(&machine);
    int count = btu_machine_memory_nodes(&machine);
    if (get_mempolicy(NULL, NULL, 0, NULL, 0) != 0 || count == 0)
        cr_skip_test("there are no memory policies here");
    return count;
}

/* As for a constructor of a statically linked program, which runs before libnuma's. */
Test(topology, nodes_are_found_before_libnuma_has_started)
{
    static struct machine early;
    read_real_machine();
    struct bitmask *nodes = numa_nodes_ptr;
    struct bitmask *with_memory = numa_all_nodes_ptr;
    numa_nodes_ptr = numa_all_nodes_ptr = NULL;
    btu_machine_read(&early);
    numa_nodes_ptr = nodes;
    numa_all_nodes_ptr = with_memory;
    CHECK_OK(memcmp(early.has_memory, machine.has_memory, sizeof early.has_memory));
    CHECK_OK(memcmp(early.distance, machine.distance, sizeof early.distance));
}

/* libnuma's list is empty without /proc, and stale once the process has changed cpusets. */
Test(topology, usable_memory_is_the_kernels_current_answer)
{
    int count = read_real_machine();
    numa_bitmask_clearall(numa_all_nodes_ptr);
    static struct machine later;
    btu_machine_read(&later);
    CHECK_EQ(btu_machine_memory_nodes(&later), count);
}

Test(topology, a_relative_membind_counts_round_the_usable_nodes)
{
    int count = read_real_machine();
    int first = 0;
    while (!machine.has_memory[first])
        first++;
    struct bitmask *positions = numa_bitmask_setbit(numa_allocate_nodemask(), (unsigned)count);
    CHECK_OK(
        set_mempolicy(MPOL_BIND | POLICY_RELATIVE_NODES, positions->maskp, positions->size + 1));
    numa_bitmask_free(positions);
    static struct machine bound;
    btu_machine_read(&bound);
    for (int id = 0; id < MAX_NODE_IDS; id++)
        CHECK_EQ(bound.has_memory[id], id == first);
}

static cpu_set_t own_cpus(void)
{
    cpu_set_t cpus;
    CHECK_OK(sched_getaffinity(0, sizeof cpus, &cpus));
    return cpus;
}

Test(topology, pinning_to_a_node_and_back)
{
    use_several_nodes();
    cpu_set_t before = own_cpus();
    for (int index = 0; index < btu_topology()->node_count; index++) {
        btu_topology_pin(index, 0);
        cpu_set_t pinned = own_cpus();
        CHECK(CPU_EQUAL(&pinned, &btu_topology()->nodes[index].cpus));
        CHECK_EQ(btu_topology_current(), index);
        CHECK_EQ(btu_topology_index(btu_topology()->nodes[index].id), index);
    }
    btu_topology_unpin();
    cpu_set_t after = own_cpus();
    CHECK(CPU_EQUAL(&before, &after));
    CHECK_EQ(btu_topology_index(MAX_NODE_IDS), -1);
}

Test(topology, pinning_to_cpus_takes_each_in_turn)
{
    CHECK_OK(bthread_configure("pin", "cpu"));
    const struct topology_node *node = &btu_topology()->nodes[0];
    cpu_set_t covered;
    CPU_ZERO(&covered);
    for (int ordinal = 1; ordinal <= node->cpu_count; ordinal++) {
        btu_topology_pin(0, ordinal);
        cpu_set_t pinned = own_cpus();
        CHECK_EQ(CPU_COUNT(&pinned), 1);
        CPU_OR(&covered, &covered, &pinned);
    }
    CHECK(CPU_EQUAL(&covered, &node->cpus));
}

Test(topology, the_affinity_mask_limits_the_usable_cpus)
{
    CHECK_OK(bthread_configure("topology", ""));
    cpu_set_t one;
    CPU_ZERO(&one);
    int cpu = sched_getcpu();
    CPU_SET(cpu, &one);
    CHECK_OK(sched_setaffinity(getpid(), sizeof one, &one));
    CHECK_EQ(btu_topology()->usable_cpus, 1);
    CHECK(CPU_EQUAL(&btu_topology()->nodes[0].cpus, &one));
}
