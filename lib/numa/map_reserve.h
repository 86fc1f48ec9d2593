/* A few of the process's vm.max_map_count mappings, held back so that a floating guard can be put
 * up even when the program has used up the rest. */
#ifndef BTU_NUMA_MAP_RESERVE_H
#define BTU_NUMA_MAP_RESERVE_H

#include <stdbool.h>

/* Takes as many as it lacks and can get. Costs one load when it is full. */
void btu_map_reserve_fill(void);

/* Frees as many as a guard takes; false if it has none. */
bool btu_map_reserve_spend(void);

/* Around fork. */
void btu_map_reserve_lock(void);
void btu_map_reserve_unlock(void);

#endif
