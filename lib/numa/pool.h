/*
 * The object pool. A free object is in one of three places:
 *
 *   a cache   an array of pointers that one thread owns; no lock
 *   a depot   one per node, under a spinlock; caches exchange batches with it
 *   its slab  a bit in the slab's map, under the depot's lock; only these can be trimmed
 *
 * None of them touches the object: it starts zeroed and keeps all its bytes while free. Slabs stay
 * mapped until the pool is destroyed, so a stale pointer or slot can always be read.
 *
 * A POOL_INIT_TRIMMED pool also gives the pages of wholly free slabs back. Its objects begin with a
 * 64-bit word whose high half is a version. A trimmed object reads as all zeroes. When its slab is
 * used again, that word holds an even version above any that the slab ever held, and 0 below it.
 */
#ifndef BTU_NUMA_POOL_H
#define BTU_NUMA_POOL_H

#include "base/compiler.h"

enum {
    POOL_CACHE_OBJECTS = 256,
    POOL_CACHE_FOREIGN = 32,
    POOL_MAX_OBJECT_SIZE = 1 << 28,
};

struct pool_depot;
struct pool_slab;

/* Set up at first use, and from then on written only to add a slab. */
struct pool {
    uint32_t size; /* a multiple of the alignment */
    bool trimmed;
    uint8_t position_bits;   /* a slot is: slab number << position_bits | position in the slab */
    uint32_t first_position; /* those before it hold the slab's header; so slot 0 is never used */
    uint32_t capacity;       /* objects in a slab */
    _Atomic uint32_t slab_count;
    char **_Atomic slabs; /* by slab number */
    uintptr_t slab_mask;
    uint64_t reciprocal;        /* 2^32 / size, rounded up */
    _Atomic uint64_t ticket;    /* 0 until set up; see pool_registry.h */
    struct pool_depot **depots; /* by node index */
} CACHE_ALIGNED;

/* `align` is a power of two. */
#define POOL_STRIDE(size, align) (((size) + (align)-1) / (align) * (align))
#define POOL_INIT(object_size, align)                                                              \
    {                                                                                              \
        .size = POOL_STRIDE(object_size, align)                                                    \
    }
#define POOL_INIT_TRIMMED(object_size, align)                                                      \
    {                                                                                              \
        .size = POOL_STRIDE(object_size, align), .trimmed = true                                   \
    }

/* At the start of each slab, which is aligned to its size. */
struct pool_slab_header {
    uint32_t first_slot;
    int node;
    struct pool_slab *slab;
};

/* Belongs to one thread and one pool. Zeroed, it serves node index 0. */
struct pool_cache {
    uint32_t count;
    uint32_t limit; /* 0 until the first slow call */
    int node;
    bool checks_node; /* false on a single node, which spares pool_put the slab's header */
    uint8_t foreign_count;
    void *objects[POOL_CACHE_OBJECTS];
    void *foreign[POOL_CACHE_FOREIGN]; /* on their way to other nodes */
};

void btu_pool_cache_init(struct pool_cache *cache, int node_index);

/* Returns every cached object to its node. The cache stays usable. */
void btu_pool_cache_drain(struct pool *pool, struct pool_cache *cache);

void *btu_pool_get_slow(struct pool *pool, struct pool_cache *cache);
void btu_pool_put_slow(struct pool *pool, struct pool_cache *cache, void *object);

static inline struct pool_slab_header *pool_header(const struct pool *pool, const void *object)
{
    return (struct pool_slab_header *)((const char *)object -
                                       ((uintptr_t)object & pool->slab_mask));
}

/* NULL when out of memory. */
static inline void *pool_get(struct pool *pool, struct pool_cache *cache)
{
    if (unlikely(cache->count == 0))
        return btu_pool_get_slow(pool, cache);
    return cache->objects[--cache->count];
}

static inline void pool_put(struct pool *pool, struct pool_cache *cache, void *object)
{
    if (unlikely(cache->count == cache->limit) ||
        (cache->checks_node && unlikely(pool_header(pool, object)->node != cache->node)))
        btu_pool_put_slow(pool, cache, object);
    else
        cache->objects[cache->count++] = object;
}

/* The same through the calling OS thread's own cache, which is drained when that thread exits. */
void *btu_pool_alloc(struct pool *pool);
void btu_pool_free(struct pool *pool, void *object);

/* The number of an object that is in use; never 0. */
static inline uint32_t pool_slot(const struct pool *pool, const void *object)
{
    uint64_t offset = (uintptr_t)object & pool->slab_mask;
    return pool_header(pool, object)->first_slot + (uint32_t)(offset * pool->reciprocal >> 32);
}

/* NULL if no slab has that slot. An object that was never handed out reads as zeroes. */
static inline void *pool_at(struct pool *pool, uint32_t slot)
{
    uint32_t slab_count = load_acquire(&pool->slab_count);
    if (unlikely(slab_count == 0))
        return NULL;
    uint32_t number = slot >> pool->position_bits;
    uint32_t position = slot - (number << pool->position_bits);
    if (unlikely(number >= slab_count || position - pool->first_position >= pool->capacity))
        return NULL;
    char **slabs = load_acquire(&pool->slabs);
    return slabs[number] + (size_t)position * pool->size;
}

/* Every slot is below this; pool_at gives NULL for the gaps. */
uint32_t btu_pool_slot_limit(struct pool *pool);

/* Unmaps every object. No other thread may be using the pool. */
void btu_pool_destroy(struct pool *pool);

#endif
