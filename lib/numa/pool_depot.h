/* One node's share of a pool: its slabs, and the free objects that no cache holds. */
#ifndef BTU_NUMA_POOL_DEPOT_H
#define BTU_NUMA_POOL_DEPOT_H

#include "numa/pool.h"

/* Lays the pool's slabs out and makes its depots. False when out of memory. */
bool btu_depots_create(struct pool *pool);
void btu_depots_destroy(struct pool *pool);

void btu_depots_lock(struct pool *pool);
void btu_depots_unlock(struct pool *pool);

/* Stores up to `wanted` objects, the one to use first last. 0 when out of memory. */
uint32_t btu_depot_take(struct pool *pool, int node, void **objects, uint32_t wanted);

/* The objects must be that node's. */
void btu_depot_give(struct pool *pool, int node, void *const *objects, uint32_t count);

/* The steps of trimming; see trim.h. `release` returns whether the deadline cut it short. */
void btu_depots_age(struct pool *pool);
bool btu_depots_release(struct pool *pool, uint64_t deadline);
bool btu_depots_have_surplus(struct pool *pool);

#endif
