#include "numa/topology.h"

#include "base/compiler.h"
#include "base/settings.h"
#include "numa/machine.h"

#include <bthread/errno.h>

#include <pthread.h>

static int distance_between(const struct machine *machine, int from_id, int to_id)
{
    if (from_id == to_id)
        return LOCAL_DISTANCE;
    int distance = machine->distance[from_id][to_id];
    return distance > 0 ? distance : REMOTE_DISTANCE;
}

/* The nearest of the candidate ids, or the node itself if there is none. */
static int nearest_id(const struct machine *machine, int id, const bool candidates[MAX_NODE_IDS])
{
    int best = id;
    for (int other = 0; !candidates[id] && other < MAX_NODE_IDS; other++) {
        if (candidates[other] && (best == id || distance_between(machine, id, other) <
                                                    distance_between(machine, id, best)))
            best = other;
    }
    return best;
}

static int index_of_id(const struct topology *topology, int id)
{
    for (int index = 0; index < topology->node_count; index++) {
        if (topology->nodes[index].id == id)
            return index;
    }
    return -1;
}

/* The CPU at that position in a set that is not empty, counting round and round. */
static int nth_cpu(const cpu_set_t *cpus, int ordinal)
{
    int remaining = ordinal % CPU_COUNT(cpus);
    int cpu = 0;
    while (!CPU_ISSET(cpu, cpus) || remaining-- > 0)
        cpu++;
    return cpu;
}

static void add_simulated_nodes(struct topology *topology, const struct machine *machine,
                                const char *simulation)
{
    cpu_set_t lists[MAX_NODES];
    int count = btu_parse_cpu_lists(simulation, lists);
    for (int id = 0; id < count; id++) {
        int real_id = machine->node_of_cpu[nth_cpu(&lists[id], 0)];
        topology->memory_of_id[id] = (int16_t)nearest_id(machine, real_id, machine->has_memory);
        CPU_AND(&lists[id], &lists[id], &machine->allowed);
        if (CPU_COUNT(&lists[id]) > 0)
            topology->nodes[topology->node_count++] =
                (struct topology_node){.id = id, .cpus = lists[id]};
    }
}

static void add_real_nodes(struct topology *topology, const struct machine *machine)
{
    bool has_cpus[MAX_NODE_IDS] = {false};
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        has_cpus[machine->node_of_cpu[cpu]] |= CPU_ISSET(cpu, &machine->allowed);

    bool listed[MAX_NODE_IDS] = {false};
    for (int id = 0; id < MAX_NODE_IDS; id++) {
        if (machine->present[id] || has_cpus[id])
            topology->memory_of_id[id] = (int16_t)nearest_id(machine, id, machine->has_memory);
        listed[id] = has_cpus[id] && topology->node_count < MAX_NODES;
        if (listed[id])
            topology->nodes[topology->node_count++].id = id;
    }
    /* Nodes beyond MAX_NODES lend their CPUs to a neighbour. */
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &machine->allowed))
            continue;
        int id = nearest_id(machine, machine->node_of_cpu[cpu], listed);
        CPU_SET(cpu, &topology->nodes[index_of_id(topology, id)].cpus);
    }
}

/* Ties go to the next index round the circle, so that equidistant nodes do not all rob node 0. */
static void rank_neighbours(struct topology *topology, const struct machine *machine, int index)
{
    struct topology_node *node = &topology->nodes[index];
    node->distance[index] = LOCAL_DISTANCE;
    for (int ranked = 0; ranked < topology->node_count - 1; ranked++) {
        int other = (index + 1 + ranked) % topology->node_count;
        int distance = topology->simulated
                           ? REMOTE_DISTANCE
                           : distance_between(machine, node->id, topology->nodes[other].id);
        node->distance[other] = (uint8_t)distance;
        int rank = ranked;
        for (; rank > 0 && node->distance[node->nearest[rank - 1]] > distance; rank--)
            node->nearest[rank] = node->nearest[rank - 1];
        node->nearest[rank] = (uint8_t)other;
    }
}

/* Rounded up: 1.5 CPUs of quota can only be spent by two workers. */
static int cap_by_quota(int cpus, double quota)
{
    if (quota <= 0 || quota >= cpus)
        return cpus;
    int whole = (int)quota;
    return whole + (whole < quota);
}

void btu_topology_build(struct topology *topology, const struct machine *machine,
                        const char *simulation)
{
    *topology = (struct topology){.allowed = machine->allowed, .cpu_quota = machine->cpu_quota};
    int present = 0;
    for (int id = 0; id < MAX_NODE_IDS; id++) {
        topology->memory_of_id[id] = NO_NODE;
        present += machine->present[id];
    }
    topology->overcommits = machine->overcommits;
    /* With one source there is nothing to choose, and a preference would spill out of a membind. */
    topology->binds_memory = present > 1 && btu_machine_memory_nodes(machine) != 1;

    add_simulated_nodes(topology, machine, simulation);
    topology->simulated = topology->node_count > 0;
    if (!topology->simulated)
        add_real_nodes(topology, machine);

    cpu_set_t used;
    CPU_ZERO(&used);
    /* Downwards, so that a CPU in several simulated nodes counts as the first one's. */
    for (int index = topology->node_count - 1; index >= 0; index--) {
        struct topology_node *node = &topology->nodes[index];
        node->cpu_count = CPU_COUNT(&node->cpus);
        CPU_OR(&used, &used, &node->cpus);
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (CPU_ISSET(cpu, &node->cpus))
                topology->index_of_cpu[cpu] = (uint8_t)index;
        }
        rank_neighbours(topology, machine, index);
    }
    topology->usable_cpus = cap_by_quota(CPU_COUNT(&used), machine->cpu_quota);
}

static struct topology process_topology;
static atomic_bool discovered;

/* Simulated nodes may share CPUs, so the CPU alone does not tell a pinned thread's node. */
static __thread const struct topology_node *pinned_node;

static void discover(void)
{
    static struct machine machine;
    int saved_errno = errno;
    btu_machine_read(&machine);
    btu_topology_build(&process_topology, &machine, btu_settings_freeze_topology());
    errno = saved_errno;
    store_release(&discovered, true);
}

const struct topology *btu_topology(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (unlikely(!load_acquire(&discovered)))
        pthread_once(&once, discover);
    return &process_topology;
}

int btu_topology_index(int node_id)
{
    return index_of_id(btu_topology(), node_id);
}

OPAQUE int btu_topology_current(void)
{
    const struct topology *topology = btu_topology();
    if (topology->node_count == 1)
        return 0;
    if (pinned_node)
        return (int)(pinned_node - topology->nodes);
    unsigned cpu = (unsigned)sched_getcpu();
    return cpu < CPU_SETSIZE ? topology->index_of_cpu[cpu] : 0;
}

/* A refusal, from a sandbox or a cpuset that has since shrunk, costs only locality. */
static void run_on(const cpu_set_t *cpus)
{
    (void)sched_setaffinity(0, sizeof *cpus, cpus);
}

void btu_topology_pin(int node_index, int ordinal_in_node)
{
    enum pin_mode mode = btu_settings()->pin;
    if (mode == PIN_NONE) {
        btu_topology_unpin();
        return;
    }
    pinned_node = &btu_topology()->nodes[node_index];
    cpu_set_t cpus = pinned_node->cpus;
    if (mode == PIN_CPU) {
        CPU_ZERO(&cpus);
        int cpu = nth_cpu(&pinned_node->cpus, ordinal_in_node);
        CPU_SET(cpu, &cpus);
    }
    run_on(&cpus);
}

void btu_topology_unpin(void)
{
    pinned_node = NULL;
    run_on(&btu_topology()->allowed);
}
