/* What the kernel says of the machine, kept apart from the topology derived from it. */
#ifndef BTU_NUMA_MACHINE_H
#define BTU_NUMA_MACHINE_H

#include "numa/topology.h"

enum { LOCAL_DISTANCE = 10, REMOTE_DISTANCE = 20 };

/* The kernel's MPOL_F_RELATIVE_NODES, which <numaif.h> lacks. */
enum { POLICY_RELATIVE_NODES = 1 << 14 };

struct machine {
    cpu_set_t allowed;
    double cpu_quota;
    bool overcommits;
    int16_t node_of_cpu[CPU_SETSIZE];             /* 0 where unknown */
    bool present[MAX_NODE_IDS];                   /* none, on a kernel without NUMA */
    bool has_memory[MAX_NODE_IDS];                /* that this process may use */
    uint8_t distance[MAX_NODE_IDS][MAX_NODE_IDS]; /* 0 where unknown */
};

/* Fills a zeroed description. */
void btu_machine_read(struct machine *machine);

/* Adds a present node's CPUs and distances, from its directory in sysfs. */
void btu_machine_read_node(struct machine *machine, int id, const char *directory);

/* How many nodes have memory that this process may use. */
int btu_machine_memory_nodes(const struct machine *machine);

/* `simulation` is the text of the TOPOLOGY setting. */
void btu_topology_build(struct topology *topology, const struct machine *machine,
                        const char *simulation);

/* The tightest CPU quota of the process's cgroups and their parents, in CPUs; 0 if none. `proc`
 * is the directory that holds the files `cgroup` and `mountinfo`. */
double btu_cgroup_cpu_quota(const char *proc);

/* The node id of the nearest device at or above a sysfs path that has one, or NO_NODE. */
int btu_sysfs_node(const char *device);

/* Reads up to `count` integers from the start of a small file; returns how many it found. */
int btu_read_numbers(const char *directory, const char *name, long long *numbers, int count);

#endif
