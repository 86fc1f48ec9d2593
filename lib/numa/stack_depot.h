/* Trimming and fork, over the free stacks of all nodes; see trim.h. */
#ifndef BTU_NUMA_STACK_DEPOT_H
#define BTU_NUMA_STACK_DEPOT_H

#include "base/compiler.h"

void btu_stacks_age(void);
/* Returns whether the deadline cut it short. */
bool btu_stacks_release(uint64_t deadline);
bool btu_stacks_have_surplus(void);
void btu_stacks_lock(void);
void btu_stacks_unlock(void);

#endif
