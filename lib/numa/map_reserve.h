/* A few of the process's vm.max_map_count mappings, held back so that a floating guard can be put
 * up even when the program has used up the rest. */
#ifndef BTU_NUMA_MAP_RESERVE_H
#define BTU_NUMA_MAP_RESERVE_H

#include <stdbool.h>
#include <stddef.h>

enum { MAPPINGS_OF_GUARD = 2 };

/* Takes as many as it lacks and can get, up to `most`. Costs one load when it is full. */
void btu_map_reserve_take(size_t most);

/* Frees one; false if it has none. */
bool btu_map_reserve_spend(void);

/* Around fork. */
void btu_map_reserve_lock(void);
void btu_map_reserve_unlock(void);

#endif
