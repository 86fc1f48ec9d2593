/*
 * The NUMA nodes that the process can run on. The library names a node by its dense *index* into
 * `nodes`; users and the kernel name it by its *id*, and ids may be sparse.
 */
#ifndef BTU_NUMA_TOPOLOGY_H
#define BTU_NUMA_TOPOLOGY_H

#include "base/settings_parse.h"

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

enum { MAX_NODE_IDS = 1024, NO_NODE = -1 };

struct topology_node {
    int id;
    int cpu_count;
    cpu_set_t cpus;              /* the allowed ones */
    uint8_t nearest[MAX_NODES];  /* the node_count - 1 other indices, nearest first */
    uint8_t distance[MAX_NODES]; /* by index, in the firmware's units: 10 is local */
};

struct topology {
    int node_count;    /* nodes with an allowed CPU; 1 to MAX_NODES */
    int usable_cpus;   /* the nodes' CPUs, capped by the quota; at least 1 */
    double cpu_quota;  /* the cgroups' limit, in CPUs; 0: none */
    bool simulated;    /* by the TOPOLOGY setting */
    bool binds_memory; /* several nodes may supply memory, so mbind is worth calling */
    bool overcommits;  /* vm.overcommit_memory is known not to be strict */
    cpu_set_t allowed;
    struct topology_node nodes[MAX_NODES];
    uint8_t index_of_cpu[CPU_SETSIZE];
    /* By id, also of nodes without CPUs: the kernel's node that supplies its memory, or NO_NODE. */
    int16_t memory_of_id[MAX_NODE_IDS];
};

/* Read at first use; never fails. */
const struct topology *btu_topology(void);

/* -1 unless that node has an allowed CPU. */
int btu_topology_index(int node_id);

/* The index of the node that the calling thread is pinned to, or else runs on. */
int btu_topology_current(void);

/* Pins the calling thread as the PIN setting says. The ordinal picks the CPU for PIN=cpu. */
void btu_topology_pin(int node_index, int ordinal_in_node);

/* Lets the calling thread run on all of the process's CPUs. */
void btu_topology_unpin(void);

#endif
