/* Gives memory back after a burst, and keeps the allocators whole across fork. */
#ifndef BTU_NUMA_TRIM_H
#define BTU_NUMA_TRIM_H

#include <stdbool.h>

/* One step, of about a millisecond at most, of a round that releases the stacks and slabs that
 * stayed unused since the previous round, beyond a small reserve. Returns whether the round needs
 * another step; if not, the next call begins a new round. One thread at a time may call it. */
bool btu_memory_trim(void);

/* Whether further rounds could release anything. */
bool btu_memory_has_surplus(void);

/* These take and release the locks of the pools, the stacks and the settings. */
void btu_memory_before_fork(void);
void btu_memory_after_fork(void);

#endif
