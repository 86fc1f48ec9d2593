/*
 * Every pool in use has a *ticket*: its index in the registry, and above that a serial number.
 * Indices are reused and serials are not, so a thread can tell that the cache it keeps at some
 * index was a destroyed pool's, and destroying a pool need not visit other threads.
 */
#ifndef BTU_NUMA_POOL_REGISTRY_H
#define BTU_NUMA_POOL_REGISTRY_H

#include "numa/pool.h"

enum { POOL_INDEX_BITS = 20, MAX_POOLS = 1 << POOL_INDEX_BITS };

static inline size_t ticket_index(uint64_t ticket)
{
    return ticket % MAX_POOLS;
}

/* Sets the pool up if this is its first use. False when out of memory. */
bool btu_pool_register(struct pool *pool);

/* Drains the cache, unless its pool has been destroyed. */
void btu_pool_drain_by_ticket(uint64_t ticket, struct pool_cache *cache);

/* Trimming and fork, over all pools; see trim.h. */
void btu_pools_age(void);
bool btu_pools_release(uint64_t deadline);
bool btu_pools_have_surplus(void);
void btu_pools_lock(void);
void btu_pools_unlock(void);

#endif
