/*
 * Argobots, with its default 16 KiB stacks, which have no guards. Each worker has a pool and steals
 * from the others'; idle workers spin. Configurations:
 *   deque   ABT_POOL_RANDWS, in which a worker takes its newest task first
 *   fifo    ABT_POOL_FIFO
 * and two without stealing, placed by hand as for Photon:
 *   spread  numbered tasks are dealt over the workers
 *   local   every task stays on the first worker
 */
#ifndef BENCH_ADAPTERS_ARGOBOTS_H
#define BENCH_ADAPTERS_ARGOBOTS_H

#include <abt.h>
#include <string.h>
#include <vector>

#define RT_HAS_OUTSIDE 1
#define RT_HAS_RWLOCK 1
#define RT_HAS_KEYS 1

typedef ABT_thread rt_task_t;
typedef ABT_mutex rt_mutex_t;
typedef ABT_cond rt_cond_t;
typedef ABT_rwlock rt_rwlock_t;
typedef ABT_key rt_key_t;

#define ARGOBOTS_MUST(call) expect((call) == ABT_SUCCESS, #call " failed")

static std::vector<ABT_pool> argobots_pools;

/* Argobots ignores the pointer that our tasks return. */
static inline void (*argobots_entry(rt_fn fn))(void *)
{
    return (void (*)(void *))(void (*)())fn;
}

static inline void rt_main(int workers, const char *config, rt_fn fn, void *arg)
{
    ARGOBOTS_MUST(ABT_init(0, nullptr));
    ABT_pool_kind kind = strcmp(config, "fifo") == 0 ? ABT_POOL_FIFO : ABT_POOL_RANDWS;
    bool steals = strcmp(config, "fifo") == 0 || strcmp(config, "deque") == 0;
    if (strcmp(config, "local") == 0)
        workers = 1;
    argobots_pools.resize((size_t)workers);
    for (ABT_pool &pool : argobots_pools)
        ARGOBOTS_MUST(ABT_pool_create_basic(kind, ABT_POOL_ACCESS_MPMC, ABT_TRUE, &pool));
    for (int i = 0; i < workers; i++) {
        std::vector<ABT_pool> own_first;
        for (int j = 0; j < workers; j++)
            own_first.push_back(argobots_pools[(size_t)((i + j) % workers)]);
        ABT_sched scheduler;
        ARGOBOTS_MUST(ABT_sched_create_basic(ABT_SCHED_RANDWS, steals ? workers : 1,
                                             own_first.data(), ABT_SCHED_CONFIG_NULL, &scheduler));
        ABT_xstream stream;
        if (i == 0) {
            ARGOBOTS_MUST(ABT_xstream_self(&stream));
            ARGOBOTS_MUST(ABT_xstream_set_main_sched(stream, scheduler));
        } else {
            ARGOBOTS_MUST(ABT_xstream_create(scheduler, &stream));
        }
    }
    fn(arg);
}

static inline ABT_pool argobots_own_pool()
{
    int rank = 0;
    ABT_self_get_xstream_rank(&rank);
    return argobots_pools[(size_t)rank];
}

static inline void argobots_create(ABT_pool pool, rt_task_t *task, rt_fn fn, void *arg)
{
    ARGOBOTS_MUST(ABT_thread_create(pool, argobots_entry(fn), arg, ABT_THREAD_ATTR_NULL, task));
}

/* Dealing the numbered tasks out spares it the steals. */
static inline void rt_spawn(rt_task_t *task, rt_fn fn, void *arg, long place)
{
    argobots_create(place == RT_HERE ? argobots_own_pool()
                                     : argobots_pools[(size_t)place % argobots_pools.size()],
                    task, fn, arg);
}

static inline void rt_spawn_urgent(rt_task_t *task, rt_fn fn, void *arg)
{
    ARGOBOTS_MUST(ABT_thread_create_to(argobots_own_pool(), argobots_entry(fn), arg,
                                       ABT_THREAD_ATTR_NULL, task));
}

#define rt_fork rt_spawn
#define rt_join ABT_thread_free
#define rt_spawn_outside(task, fn, arg) argobots_create(argobots_pools[0], task, fn, arg)
#define rt_join_outside ABT_thread_free
#define rt_flush() ((void)0)
#define rt_yield ABT_self_yield

#define rt_mutex_init(mutex) ARGOBOTS_MUST(ABT_mutex_create(mutex))
#define rt_mutex_lock(mutex) ABT_mutex_lock(*(mutex))
#define rt_mutex_unlock(mutex) ABT_mutex_unlock(*(mutex))

#define rt_cond_init(cond) ARGOBOTS_MUST(ABT_cond_create(cond))
#define rt_cond_wait(cond, mutex) ABT_cond_wait(*(cond), *(mutex))
#define rt_cond_signal(cond) ABT_cond_signal(*(cond))
#define rt_cond_broadcast(cond) ABT_cond_broadcast(*(cond))

#define rt_rwlock_init(lock) ARGOBOTS_MUST(ABT_rwlock_create(lock))
#define rt_rwlock_rdlock(lock) ABT_rwlock_rdlock(*(lock))
#define rt_rwlock_wrlock(lock) ABT_rwlock_wrlock(*(lock))
#define rt_rwlock_unlock(lock) ABT_rwlock_unlock(*(lock))

#define rt_key_create(key) ARGOBOTS_MUST(ABT_key_create(nullptr, key))
#define rt_key_set ABT_self_set_specific

static inline void *rt_key_get(rt_key_t key)
{
    void *value = nullptr;
    ABT_self_get_specific(key, &value);
    return value;
}

#include "semaphore_from_cond.h"

#endif
