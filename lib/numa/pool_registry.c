#include "numa/pool_registry.h"

#include "numa/pool_depot.h"
#include "numa/topology.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* comes before any depot's */
static struct pool **pools;                              /* NULL at a vacant index */
static size_t pool_count, pool_capacity;
static uint64_t last_serial;

/* A vacant index, or MAX_POOLS. */
static size_t find_index(void)
{
    for (size_t index = 0; index < pool_count; index++) {
        if (!pools[index])
            return index;
    }
    if (pool_count == pool_capacity) {
        size_t capacity = max_u64(16, 2 * pool_capacity);
        struct pool **grown =
            capacity <= MAX_POOLS ? realloc(pools, capacity * sizeof(struct pool *)) : NULL;
        if (!grown)
            return MAX_POOLS;
        pools = grown;
        pool_capacity = capacity;
    }
    pools[pool_count] = NULL;
    return pool_count++;
}

bool btu_pool_register(struct pool *pool)
{
    if (likely(load_acquire(&pool->ticket)))
        return true;
    btu_topology(); /* its first use takes the settings' lock, which is not to nest in ours */
    pthread_mutex_lock(&lock);
    if (!load_relaxed(&pool->ticket)) {
        size_t index = find_index();
        if (index < MAX_POOLS && btu_depots_create(pool)) {
            pools[index] = pool;
            store_release(&pool->ticket, ++last_serial << POOL_INDEX_BITS | index);
        }
    }
    pthread_mutex_unlock(&lock);
    return load_acquire(&pool->ticket) != 0;
}

void btu_pool_destroy(struct pool *pool)
{
    uint64_t ticket = load_acquire(&pool->ticket);
    if (!ticket)
        return;
    pthread_mutex_lock(&lock);
    pools[ticket_index(ticket)] = NULL;
    pthread_mutex_unlock(&lock);
    btu_depots_destroy(pool);
    store_relaxed(&pool->ticket, 0);
}

void btu_pool_drain_by_ticket(uint64_t ticket, struct pool_cache *cache)
{
    pthread_mutex_lock(&lock);
    struct pool *pool = pools[ticket_index(ticket)];
    if (pool && load_relaxed(&pool->ticket) == ticket)
        btu_pool_cache_drain(pool, cache);
    pthread_mutex_unlock(&lock);
}

static bool is_trimmed(size_t index)
{
    return pools[index] && pools[index]->trimmed;
}

void btu_pools_age(void)
{
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < pool_count; index++) {
        if (is_trimmed(index))
            btu_depots_age(pools[index]);
    }
    pthread_mutex_unlock(&lock);
}

bool btu_pools_release(uint64_t deadline)
{
    bool unfinished = false;
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < pool_count && !unfinished; index++)
        unfinished = is_trimmed(index) && btu_depots_release(pools[index], deadline);
    pthread_mutex_unlock(&lock);
    return unfinished;
}

bool btu_pools_have_surplus(void)
{
    bool surplus = false;
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < pool_count && !surplus; index++)
        surplus = is_trimmed(index) && btu_depots_have_surplus(pools[index]);
    pthread_mutex_unlock(&lock);
    return surplus;
}

void btu_pools_lock(void)
{
    pthread_mutex_lock(&lock);
    for (size_t index = 0; index < pool_count; index++) {
        if (pools[index])
            btu_depots_lock(pools[index]);
    }
}

void btu_pools_unlock(void)
{
    for (size_t index = 0; index < pool_count; index++) {
        if (pools[index])
            btu_depots_unlock(pools[index]);
    }
    pthread_mutex_unlock(&lock);
}
