/* The slow paths of a pool's caches. */
#include "numa/pool.h"

#include "numa/pool_depot.h"
#include "numa/pool_registry.h"
#include "numa/topology.h"

#include <bthread/errno.h>

#include <string.h>

enum { MAX_CACHED_BYTES = 256 << 10 };

void btu_pool_cache_init(struct pool_cache *cache, int node_index)
{
    cache->count = 0;
    cache->limit = 0;
    cache->foreign_count = 0;
    cache->checks_node = false;
    cache->node = node_index;
}

static void adopt(struct pool *pool, struct pool_cache *cache)
{
    cache->limit = (uint32_t)max_u64(2, min_u64(POOL_CACHE_OBJECTS, MAX_CACHED_BYTES / pool->size));
    cache->checks_node = btu_topology()->node_count > 1;
}

void *btu_pool_get_slow(struct pool *pool, struct pool_cache *cache)
{
    int saved_errno = errno;
    if (cache->limit == 0 && btu_pool_register(pool))
        adopt(pool, cache);
    /* Half a cache each way, so that hovering at either end does not trade batches. */
    if (cache->limit > 0)
        cache->count = btu_depot_take(pool, cache->node, cache->objects, cache->limit / 2);
    errno = saved_errno;
    return cache->count > 0 ? cache->objects[--cache->count] : NULL;
}

/* Takes each node's lock once. */
static void send_foreign_home(struct pool *pool, struct pool_cache *cache)
{
    while (cache->foreign_count > 0) {
        int node = pool_header(pool, cache->foreign[0])->node;
        void *batch[POOL_CACHE_FOREIGN];
        uint32_t batched = 0;
        uint8_t kept = 0;
        for (unsigned i = 0; i < cache->foreign_count; i++) {
            if (pool_header(pool, cache->foreign[i])->node == node)
                batch[batched++] = cache->foreign[i];
            else
                cache->foreign[kept++] = cache->foreign[i];
        }
        cache->foreign_count = kept;
        btu_depot_give(pool, node, batch, batched);
    }
}

void btu_pool_put_slow(struct pool *pool, struct pool_cache *cache, void *object)
{
    if (cache->limit == 0)
        adopt(pool, cache);
    if (cache->checks_node && pool_header(pool, object)->node != cache->node) {
        cache->foreign[cache->foreign_count++] = object;
        if (cache->foreign_count >= min_u64(POOL_CACHE_FOREIGN, cache->limit))
            send_foreign_home(pool, cache);
        return;
    }
    if (cache->count == cache->limit) {
        uint32_t older = cache->limit / 2;
        btu_depot_give(pool, cache->node, cache->objects, older);
        cache->count -= older;
        memmove(cache->objects, &cache->objects[older], cache->count * sizeof(void *));
    }
    cache->objects[cache->count++] = object;
}

void btu_pool_cache_drain(struct pool *pool, struct pool_cache *cache)
{
    if (cache->count > 0)
        btu_depot_give(pool, cache->node, cache->objects, cache->count);
    cache->count = 0;
    send_foreign_home(pool, cache);
}

uint32_t btu_pool_slot_limit(struct pool *pool)
{
    uint32_t slab_count = load_acquire(&pool->slab_count);
    return slab_count ? slab_count << pool->position_bits : 0;
}
