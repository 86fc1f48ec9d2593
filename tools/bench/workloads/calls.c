/* Single calls that do not wait. */
#include "harness.h"

#ifdef RT_HAS_KEYS
static void keys_member(const struct round *round, long member)
{
    (void)member;
    rt_key_t key = *(const rt_key_t *)round->state;
    char values[2];
    for (long i = round->repeats; i > 0; i--) {
        rt_key_set(key, &values[i & 1]);
        expect(rt_key_get(key) == &values[i & 1], "a key lost its value");
    }
    rt_key_set(key, NULL);
}

static void run_keys(const struct workload_params *params, struct workload_result *result)
{
    rt_key_t key;
    rt_key_create(&key);
    time_crew(params, result, keys_member, &key);
}

static void *set_key_task(void *key)
{
    rt_key_set(*(const rt_key_t *)key, key);
    return NULL;
}

static void key_task_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--) {
        rt_task_t task;
        rt_spawn_urgent(&task, set_key_task, round->state);
        rt_join(&task);
    }
}

static void run_keys_fresh(const struct workload_params *params, struct workload_result *result)
{
    rt_key_t key;
    rt_key_create(&key);
    time_crew(params, result, key_task_member, &key);
}
#endif

static void sem_member(const struct round *round, long member)
{
    (void)member;
    rt_sem_t sem;
    rt_sem_init(&sem);
    for (long i = round->repeats; i > 0; i--) {
        rt_sem_post(&sem);
        rt_sem_wait(&sem);
    }
}

static void run_sem(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, sem_member, NULL);
}

static void signal_member(const struct round *round, long member)
{
    (void)member;
    rt_cond_t cond;
    rt_cond_init(&cond);
    for (long i = round->repeats; i > 0; i--)
        rt_cond_signal(&cond);
}

static void run_signal(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, signal_member, NULL);
}

#ifdef RT_HAS_CALLS
static void trylock_member(const struct round *round, long member)
{
    (void)member;
    rt_mutex_t mutex;
    rt_mutex_init(&mutex);
    for (long i = round->repeats; i > 0; i--) {
        must(rt_mutex_trylock(&mutex), "trylock");
        rt_mutex_unlock(&mutex);
    }
}

static void run_trylock(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, trylock_member, NULL);
}

static void self_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--)
        (void)rt_self();
}

static void run_self(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, self_member, NULL);
}

static void initialise(void) {}

static void once_member(const struct round *round, long member)
{
    (void)member;
    static rt_once_t once;
    for (long i = round->repeats; i > 0; i--)
        rt_once(&once, initialise);
}

static void run_once(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, once_member, NULL);
}
#endif

#ifdef RT_HAS_POOL
static void pool_member(const struct round *round, long member)
{
    (void)member;
    enum { BATCH = 16 };
    rt_pool_t pool = *(rt_pool_t *)round->state;
    void *volatile held[BATCH] = {NULL};
    for (long i = 0; i < round->repeats + BATCH; i++) {
        if (held[i % BATCH])
            rt_pool_put(pool, held[i % BATCH]);
        held[i % BATCH] = i < round->repeats ? rt_pool_get(pool) : NULL;
    }
}

static void run_pool(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size > 0, "the size must be at least 1");
    rt_pool_t pool;
    rt_pool_init(&pool, (size_t)params->size);
    time_crew(params, result, pool_member, &pool);
}
#endif

const struct workload call_workloads[] = {
#ifdef RT_HAS_KEYS
    {"keys", "ns", 1, -1, run_keys, "set a key and get it; a pair"},
    {"keys_fresh", "ns", 1, -1, run_keys_fresh, "urgent, and the task sets a key"},
#endif
    {"sem", "ns", 1, -1, run_sem, "post and wait with nobody else there; a pair"},
    {"signal", "ns", 1, -1, run_signal, "signal a condition that has no waiter"},
#ifdef RT_HAS_CALLS
    {"trylock", "ns", 1, -1, run_trylock, "try a free mutex and unlock it"},
    {"self", "ns", 1, -1, run_self, "ask for the caller's id"},
    {"once", "ns", 1, -1, run_once, "a once call that has already run"},
#endif
#ifdef RT_HAS_POOL
    {"pool", "ns", 2, 128, run_pool, "get and put an object of SIZE bytes"},
#endif
    END_OF_WORKLOADS,
};
