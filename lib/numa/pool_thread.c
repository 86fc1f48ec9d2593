/* Pools used through the calling OS thread's own caches: the library's, and users'. */
#include "numa/pool.h"
#include "numa/pool_registry.h"
#include "numa/topology.h"

#include <bthread/errno.h>
#include <bthread/numa.h>

#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

struct cache_entry {
    uint64_t ticket; /* of the pool that `cache` serves; NO_POOL if none */
    struct pool_cache *cache;
};

#define NO_POOL UINT64_MAX

static __thread struct cache_entry *entries; /* by the pool's index */
static __thread size_t entry_count;

static pthread_key_t exit_key;
static bool has_exit_key;

static void drain_at_exit(void *unused)
{
    (void)unused;
    for (size_t index = 0; index < entry_count; index++) {
        if (entries[index].cache)
            btu_pool_drain_by_ticket(entries[index].ticket, entries[index].cache);
        free(entries[index].cache);
    }
    free(entries);
    entries = NULL;
    entry_count = 0;
}

static void create_exit_key(void)
{
    has_exit_key = pthread_key_create(&exit_key, drain_at_exit) == 0;
}

static bool make_entry(size_t index)
{
    if (index < entry_count)
        return true;
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_exit_key);
    if (!has_exit_key || pthread_setspecific(exit_key, &exit_key) != 0)
        return false;
    size_t count = 2 * index + 8;
    struct cache_entry *grown = realloc(entries, count * sizeof *grown);
    if (!grown)
        return false;
    entries = grown;
    while (entry_count < count)
        entries[entry_count++] = (struct cache_entry){NO_POOL, NULL};
    return true;
}

static ALWAYS_INLINE struct pool_cache *find_cache(struct pool *pool)
{
    uint64_t ticket = load_acquire(&pool->ticket);
    size_t index = ticket_index(ticket);
    if (unlikely(index >= entry_count || entries[index].ticket != ticket))
        return NULL;
    return entries[index].cache;
}

static struct pool_cache *create_cache(struct pool *pool)
{
    if (!btu_pool_register(pool))
        return NULL;
    uint64_t ticket = load_acquire(&pool->ticket);
    if (!make_entry(ticket_index(ticket)))
        return NULL;
    struct cache_entry *entry = &entries[ticket_index(ticket)];
    if (!entry->cache)
        entry->cache = malloc(sizeof *entry->cache);
    if (entry->cache) {
        btu_pool_cache_init(entry->cache, btu_topology_current());
        entry->ticket = ticket;
    }
    return entry->cache;
}

/* Gets an object if `object` is NULL, else puts it. A thread that cannot have a cache of its own
 * borrows one for the call, so freeing never fails. */
static SLOW_PATH void *use_new_cache(struct pool *pool, void *object)
{
    int saved_errno = errno;
    struct pool_cache borrowed;
    struct pool_cache *cache = create_cache(pool);
    if (!cache) {
        cache = &borrowed;
        btu_pool_cache_init(cache, btu_topology_current());
    }
    if (object)
        btu_pool_put_slow(pool, cache, object);
    else
        object = btu_pool_get_slow(pool, cache);
    if (cache == &borrowed)
        btu_pool_cache_drain(pool, cache);
    errno = saved_errno;
    return object;
}

/* An unpinned thread may have moved to another node since its last call. */
static OPAQUE void *get_from_current_node(struct pool *pool, struct pool_cache *cache)
{
    int node = btu_topology_current();
    if (unlikely(node != cache->node)) {
        btu_pool_cache_drain(pool, cache);
        cache->node = node;
    }
    return pool_get(pool, cache);
}

static ALWAYS_INLINE void *get(struct pool *pool)
{
    struct pool_cache *cache = find_cache(pool);
    if (unlikely(!cache))
        return use_new_cache(pool, NULL);
    return cache->checks_node ? get_from_current_node(pool, cache) : pool_get(pool, cache);
}

static ALWAYS_INLINE void put(struct pool *pool, void *object)
{
    struct pool_cache *cache = find_cache(pool);
    if (likely(cache))
        pool_put(pool, cache, object);
    else
        use_new_cache(pool, object);
}

OPAQUE void *btu_pool_alloc(struct pool *pool)
{
    return get(pool);
}

OPAQUE void btu_pool_free(struct pool *pool, void *object)
{
    put(pool, object);
}

struct bthread_pool {
    struct pool pool;
};

BTU_API int bthread_pool_create(bthread_pool_t **pool, size_t size, size_t align)
{
    if (align == 0)
        align = alignof(max_align_t);
    if (!pool || size == 0 || size > POOL_MAX_OBJECT_SIZE || align > POOL_MAX_OBJECT_SIZE ||
        (align & (align - 1)) != 0)
        return EINVAL;
    bthread_pool_t *created = aligned_alloc(alignof(bthread_pool_t), sizeof *created);
    if (!created)
        return ENOMEM;
    memset(created, 0, sizeof *created);
    created->pool.size = (uint32_t)POOL_STRIDE(size, max_u64(align, sizeof(void *)));
    if (!btu_pool_register(&created->pool)) {
        free(created);
        return ENOMEM;
    }
    *pool = created;
    return 0;
}

BTU_API void bthread_pool_destroy(bthread_pool_t *pool)
{
    if (pool)
        btu_pool_destroy(&pool->pool);
    free(pool);
}

BTU_API void *bthread_pool_get(bthread_pool_t *pool)
{
    void *object = likely(pool) ? get(&pool->pool) : NULL;
    if (unlikely(!object))
        errno = pool ? ENOMEM : EINVAL;
    return object;
}

BTU_API void bthread_pool_put(bthread_pool_t *pool, void *object)
{
    if (likely(pool && object))
        put(&pool->pool, object);
}
