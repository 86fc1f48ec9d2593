#include "numa/pool.h"
#include "base/sanitizer.h"
#include "numa/common.h"
#include "numa/topology.h"
#include "numa/trim.h"

#include <bthread/numa.h>

#include <criterion/criterion.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

TestSuite(pool, .timeout = 60);

enum { MANY = 40000 };
static void *objects[MANY];

static void get_many(struct pool *pool, struct pool_cache *cache, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK((objects[i] = pool_get(pool, cache)));
}

static void put_many(struct pool *pool, struct pool_cache *cache, size_t count)
{
    for (size_t i = 0; i < count; i++)
        pool_put(pool, cache, objects[i]);
}

struct marked {
    uint32_t slot; /* 0 until first handed out */
    bool in_use;
};

static void run_random_steps(rng_t *rng, uint32_t size)
{
    struct pool pool = {.size = size};
    static struct pool_cache caches[2];
    btu_pool_cache_init(&caches[0], 0);
    btu_pool_cache_init(&caches[1], 1);
    size_t most = min_u64(10000, (2 << 20) / size);
    size_t held = 0;
    for (int step = 0; step < 12; step++) {
        struct pool_cache *cache = &caches[rng_below(rng, 2)];
        size_t target = rng_below(rng, most);
        while (held < target) {
            struct marked *object = pool_get(&pool, cache);
            uint32_t slot = pool_slot(&pool, object);
            CHECK(!object->in_use && (object->slot == 0 || object->slot == slot));
            CHECK(slot != 0 && slot < btu_pool_slot_limit(&pool) && pool_at(&pool, slot) == object);
            CHECK_EQ(pool_header(&pool, object)->node, cache->node);
            *object = (struct marked){slot, true};
            objects[held++] = object;
        }
        while (held > target) {
            size_t i = rng_below(rng, held);
            struct marked *object = objects[i];
            objects[i] = objects[--held];
            object->in_use = false;
            pool_put(&pool, cache, object);
        }
        if (rng_below(rng, 4) == 0)
            btu_pool_cache_drain(&pool, cache);
    }
    size_t walked = 0;
    for (uint32_t slot = 0; slot < btu_pool_slot_limit(&pool); slot++) {
        const struct marked *object = pool_at(&pool, slot);
        walked += object && object->in_use;
    }
    CHECK_EQ(walked, held);
    btu_pool_destroy(&pool);
}

Test(pool, random_use_keeps_objects_distinct_local_and_numbered)
{
    use_several_nodes();
    rng_t rng = rng_stream(0);
    static const uint32_t sizes[] = {8, 24, 256, 4104, 100000};
    for (size_t i = 0; i < ARRAY_LENGTH(sizes); i++)
        run_random_steps(&rng, sizes[i]);
    run_random_steps(&rng, 8 * (1 + (uint32_t)rng_below(&rng, 300)));
}

Test(pool, slots_that_were_never_allocated_give_null)
{
    static struct pool pool = POOL_INIT(100, 64);
    CHECK(!pool_at(&pool, 0) && !pool_at(&pool, 1));
    CHECK_EQ(btu_pool_slot_limit(&pool), 0);
    CHECK_EQ((uintptr_t)btu_pool_alloc(&pool) % 64, 0);
    CHECK(!pool_at(&pool, 0) && !pool_at(&pool, UINT32_MAX));
    CHECK(!pool_at(&pool, btu_pool_slot_limit(&pool) + 1));
}

Test(pool, objects_freed_on_another_node_go_home)
{
    use_several_nodes();
    static struct pool pool = POOL_INIT(256, 64);
    static struct pool_cache home;
    static struct pool_cache away;
    btu_pool_cache_init(&away, 1);
    for (int round = 0; round < 20; round++) {
        get_many(&pool, &home, 900);
        put_many(&pool, &away, 900);
    }
    CHECK_LE(load_relaxed(&pool.slab_count), 2);
}

Test(pool, trimming_frees_pages_and_versions_never_repeat)
{
    static struct pool pool = POOL_INIT_TRIMMED(256, 64);
    static struct pool_cache cache;
    get_many(&pool, &cache, MANY);
    for (size_t i = 0; i < MANY; i++)
        *(uint64_t *)objects[i] = (uint64_t)(1 + pool_slot(&pool, objects[i]) % 999) << 32 | 7;
    uint64_t *kept = objects[MANY / 2];
    uint64_t kept_word = *kept;
    objects[MANY / 2] = objects[MANY - 1];
    put_many(&pool, &cache, MANY - 1);
    btu_pool_cache_drain(&pool, &cache);

    trim_once();
    CHECK(is_resident(objects[MANY / 4])); /* it has not yet been idle for a whole round */
    trim_fully();
    size_t resident = 0;
    for (size_t i = 0; i < MANY; i++)
        resident += is_resident(objects[i]);
    CHECK_LE(resident, 9 * 1024);
    CHECK_EQ(*(uint64_t *)objects[MANY / 4], 0);
    CHECK_EQ(*kept, kept_word);

    uint32_t limit = btu_pool_slot_limit(&pool);
    get_many(&pool, &cache, MANY - 1);
    CHECK_EQ(btu_pool_slot_limit(&pool), limit);
    size_t restarted = 0;
    for (size_t i = 0; i < MANY - 1; i++) {
        uint64_t word = *(uint64_t *)objects[i];
        if (word != 0 && (uint32_t)word == 0) {
            CHECK_EQ(word >> 32, 1000);
            restarted++;
        }
    }
    CHECK_GE(restarted, MANY - 11 * 1024);
}

Test(pool, small_or_plain_pools_are_never_trimmed)
{
    static struct pool small = POOL_INIT_TRIMMED(256, 64);
    static struct pool plain = POOL_INIT(256, 64);
    static struct pool_cache caches[2];
    get_many(&small, &caches[0], 3000);
    put_many(&small, &caches[0], 3000);
    get_many(&plain, &caches[1], 20000);
    *(char *)objects[15000] = 1;
    put_many(&plain, &caches[1], 20000);
    CHECK(!btu_memory_has_surplus());
    for (int round = 0; round < 3; round++)
        trim_once();
    CHECK_EQ(*(char *)objects[15000], 1);
}

static struct pool shared_pool = POOL_INIT_TRIMMED(2048, 64);
static _Atomic(uint64_t *) exchange[2048];
static atomic_int running;

/* Each object holds its own address while in use, so a double hand-out or a wrong trim shows. */
static void *trade_objects(void *number)
{
    btu_topology_pin((int)((uintptr_t)number % 2), 0);
    rng_t rng = rng_stream((uintptr_t)number);
    for (int step = 0; step < 30000; step++) {
        uint64_t *object = NULL;
        if (step / 5000 % 2 == 0) {
            object = btu_pool_alloc(&shared_pool);
            CHECK_EQ(object[1], 0);
            object[1] = (uintptr_t)object;
        }
        object = atomic_exchange(&exchange[rng_below(&rng, ARRAY_LENGTH(exchange))], object);
        if (object) {
            CHECK_EQ(object[1], (uintptr_t)object);
            object[1] = 0;
            btu_pool_free(&shared_pool, object);
        }
    }
    running--;
    return NULL;
}

Test(pool, threads_trade_objects_while_it_is_trimmed)
{
    use_several_nodes();
    pthread_t threads[4];
    running = ARRAY_LENGTH(threads);
    for (uintptr_t i = 0; i < ARRAY_LENGTH(threads); i++)
        CHECK_OK(pthread_create(&threads[i], NULL, trade_objects, (void *)i));
    while (running > 0) {
        btu_memory_trim();
        nap_us(50);
    }
    for (size_t i = 0; i < ARRAY_LENGTH(threads); i++)
        CHECK_OK(pthread_join(threads[i], NULL));
}

static void *use_one_object(void *pool)
{
    btu_topology_pin(0, 0);
    btu_pool_free(pool, btu_pool_alloc(pool));
    return NULL;
}

Test(pool, an_exiting_thread_returns_its_cache)
{
    static struct pool pool = POOL_INIT(1024, 8);
    for (int i = 0; i < 20; i++) {
        pthread_t thread;
        CHECK_OK(pthread_create(&thread, NULL, use_one_object, &pool));
        CHECK_OK(pthread_join(thread, NULL));
    }
    CHECK_EQ(load_relaxed(&pool.slab_count), 1);
}

TestSuite(user_pool, .timeout = 60);

Test(user_pool, honours_size_and_alignment)
{
    static const size_t shapes[][2] = {{1, 1}, {3, 0}, {100, 64}, {5000, 4096}, {1 << 20, 1 << 21}};
    for (size_t shape = 0; shape < ARRAY_LENGTH(shapes); shape++) {
        size_t size = shapes[shape][0];
        bthread_pool_t *pool;
        CHECK_OK(bthread_pool_create(&pool, size, shapes[shape][1]));
        for (int i = 0; i < 7; i++) {
            CHECK((objects[i] = bthread_pool_get(pool)));
            CHECK_EQ((uintptr_t)objects[i] % (shapes[shape][1] ?: 16), 0);
            memset(objects[i], i, size);
        }
        for (int i = 0; i < 7; i++) {
            CHECK(((char *)objects[i])[0] == i && ((char *)objects[i])[size - 1] == i);
            bthread_pool_put(pool, objects[i]);
        }
        bthread_pool_destroy(pool);
        CHECK(!is_mapped(objects[0]));
    }
}

Test(user_pool, rejects_bad_arguments)
{
    bthread_pool_t *pool = NULL;
    CHECK_EQ(bthread_pool_create(NULL, 8, 8), EINVAL);
    CHECK_EQ(bthread_pool_create(&pool, 0, 8), EINVAL);
    CHECK_EQ(bthread_pool_create(&pool, 8, 24), EINVAL);
    CHECK_EQ(bthread_pool_create(&pool, SIZE_MAX, 8), EINVAL);
    CHECK(!pool && !bthread_pool_get(NULL) && errno == EINVAL);
    bthread_pool_put(NULL, NULL);
    bthread_pool_destroy(NULL);
}

static bthread_pool_t *current_pool;
static pthread_barrier_t turn;

static void *use_each_pool(void *unused)
{
    for (int round = 0; round < 3; round++) {
        pthread_barrier_wait(&turn);
        char *object = bthread_pool_get(current_pool);
        CHECK_EQ((*object)++, 0);
        bthread_pool_put(current_pool, object);
        pthread_barrier_wait(&turn);
    }
    pthread_barrier_wait(&turn);
    return unused;
}

Test(user_pool, may_be_destroyed_while_other_threads_cache_its_objects)
{
    CHECK_OK(pthread_barrier_init(&turn, NULL, 2));
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, use_each_pool, NULL));
    for (size_t round = 0; round < 3; round++) {
        CHECK_OK(bthread_pool_create(&current_pool, 64 << round, 0));
        pthread_barrier_wait(&turn);
        pthread_barrier_wait(&turn);
        bthread_pool_destroy(current_pool);
    }
    pthread_barrier_wait(&turn);
    CHECK_OK(pthread_join(thread, NULL));
}

Test(user_pool, runs_out_of_memory_and_recovers, .disabled = BTU_ASAN || BTU_TSAN)
{
    bthread_pool_t *pool;
    CHECK_OK(bthread_pool_create(&pool, 1 << 16, 0));
    btu_topology_pin(0, 0);
    limit_address_space(8 << 20);
    size_t count = 0;
    while ((objects[count] = bthread_pool_get(pool)))
        CHECK_LT(++count, 1000);
    CHECK_EQ(errno, ENOMEM);
    bthread_pool_put(pool, objects[0]);
    CHECK(bthread_pool_get(pool) == objects[0]);
    lift_address_space_limit();
    CHECK(bthread_pool_get(pool));
    bthread_pool_destroy(pool);
}
