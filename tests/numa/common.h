/* What the NUMA tests share. */
#ifndef TESTS_NUMA_COMMON_H
#define TESTS_NUMA_COMMON_H

#include "support/support.h"

#include <bthread/numa.h>

/* Uses the machine's nodes if it has several, else simulates two that share its CPUs. */
void use_several_nodes(void);

bthread_t start_on(int node, int policy, void *(*function)(void *), void *argument);

bool is_resident(const void *address);
bool is_mapped(const void *address);

/* Trims as often as it takes to leave no surplus. */
void trim_fully(void);
/* One whole round. */
void trim_once(void);

/* Lets the address space grow by only so much more. */
void limit_address_space(size_t headroom);
void lift_address_space_limit(void);

#endif
