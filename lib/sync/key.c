/*
 * Keys, and the pools that pass their values from one bthread to the next.
 *
 * A key is an index and a version, which is odd while the key exists. Each thread that has set a
 * value owns a table, whose entries remember the version they were set under: so deleting a key
 * visits no table.
 */
#include "sched/types.h"
#include "sync/waitq.h"

#include <bthread/bthread.h>
#include <bthread/unstable.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_KEYS = 992, DESTRUCTOR_ROUNDS = 4, SMALLEST_TABLE = 4 };

typedef void plain_destructor(void *value);
typedef void extended_destructor(void *value, const void *arg);

struct destructor {
    _Atomic(plain_destructor *) plain;
    _Atomic(extended_destructor *) extended;
    _Atomic(const void *) arg;
};

struct entry {
    void *value;
    uint32_t version;
};

struct keytable {
    struct keytable *next_free;
    size_t free_count; /* from this one on */
    uint32_t capacity;
    struct entry entries[];
};

/* A forked child takes over a wait queue's lock, so each change under it is a single store. */
struct __attribute__((may_alias)) keytable_pool {
    struct waitq lock;
    bool destroyed;
    struct keytable *_Atomic free;
};

_Static_assert(sizeof(struct keytable_pool) <= sizeof(bthread_keytable_pool_t), "must fit");

static _Atomic uint32_t versions[MAX_KEYS];
static struct destructor destructors[MAX_KEYS];
static pthread_key_t pthread_exit_hook;

static bool key_exists(bthread_key_t key)
{
    return key.index < MAX_KEYS && key.version % 2 == 1 &&
           load_relaxed(&versions[key.index]) == key.version;
}

/* Tables */

/* Returns the table, or a larger one in its place, with room for `index`; NULL leaves it alone. */
static struct keytable *table_with_room(struct keytable *table, uint32_t index)
{
    uint32_t old_capacity = table ? table->capacity : 0;
    if (index < old_capacity)
        return table;
    uint32_t capacity = (uint32_t)min_u64(max_u64(2ULL * index, SMALLEST_TABLE), MAX_KEYS);
    table = realloc(table, sizeof(*table) + capacity * sizeof(struct entry));
    if (!table)
        return NULL;
    memset(&table->entries[old_capacity], 0, (capacity - old_capacity) * sizeof(struct entry));
    table->capacity = capacity;
    return table;
}

/* Returns whether there was one. */
static bool run_destructor(uint32_t index, struct entry entry)
{
    plain_destructor *plain = load_acquire(&destructors[index].plain);
    extended_destructor *extended = load_acquire(&destructors[index].extended);
    const void *arg = load_acquire(&destructors[index].arg);
    /* Checked after the loads, which may have seen a newer key's destructor. */
    if (!key_exists((bthread_key_t){index, entry.version}))
        return false;
    if (plain)
        plain(entry.value);
    else if (extended)
        extended(entry.value, arg);
    return plain || extended;
}

/* Returns whether a destructor ran. One may set keys, and so move the table. */
static bool destroy_values(struct locals *locals)
{
    bool ran = false;
    for (uint32_t index = 0;; index++) {
        struct keytable *table = locals->keytable;
        if (index == table->capacity)
            return ran;
        struct entry entry = table->entries[index];
        if (entry.value) {
            table->entries[index].value = NULL;
            ran |= run_destructor(index, entry);
        }
    }
}

static void destroy_own_table(struct locals *locals)
{
    for (int round = 0; round < DESTRUCTOR_ROUNDS && destroy_values(locals); round++)
        continue;
    free(locals->keytable);
    locals->keytable = NULL;
}

/* Lends it to the caller meanwhile, so that its destructors see its other values. */
static void destroy_table(struct keytable *table)
{
    struct locals *locals = &btu_task_self()->locals;
    void *own = locals->keytable;
    locals->keytable = table;
    destroy_own_table(locals);
    locals->keytable = own;
}

/* Pools */

static size_t count_from(const struct keytable *table)
{
    return table ? table->free_count : 0;
}

/* False if the pool has been destroyed. */
static bool pool_give(struct keytable_pool *pool, struct keytable *table)
{
    uint64_t word = waitq_lock(&pool->lock);
    bool open = !pool->destroyed;
    if (open) {
        table->next_free = load_relaxed(&pool->free);
        table->free_count = 1 + count_from(table->next_free);
        store_release(&pool->free, table);
    }
    waitq_unlock(&pool->lock, word);
    return open;
}

static struct keytable *pool_take(struct keytable_pool *pool)
{
    uint64_t word = waitq_lock(&pool->lock);
    struct keytable *table = load_relaxed(&pool->free);
    if (table)
        store_relaxed(&pool->free, table->next_free);
    waitq_unlock(&pool->lock, word);
    return table;
}

static size_t pool_size(struct keytable_pool *pool)
{
    uint64_t word = waitq_lock(&pool->lock);
    size_t count = count_from(load_relaxed(&pool->free));
    waitq_unlock(&pool->lock, word);
    return count;
}

BTU_API int bthread_keytable_pool_init(bthread_keytable_pool_t *pool)
{
    if (!pool)
        return EINVAL;
    memset(pool, 0, sizeof(*pool));
    return 0;
}

BTU_API int bthread_keytable_pool_destroy(bthread_keytable_pool_t *public_pool)
{
    struct keytable_pool *pool = (struct keytable_pool *)public_pool;
    if (!pool)
        return EINVAL;
    uint64_t word = waitq_lock(&pool->lock);
    pool->destroyed = true;
    waitq_unlock(&pool->lock, word);
    for (struct keytable *table = pool_take(pool); table; table = pool_take(pool))
        destroy_table(table);
    return 0;
}

BTU_API int bthread_keytable_pool_getstat(bthread_keytable_pool_t *pool,
                                          bthread_keytable_pool_stat_t *stat)
{
    if (!pool || !stat)
        return EINVAL;
    stat->nfree = pool_size((struct keytable_pool *)pool);
    return 0;
}

BTU_API int get_thread_local_keytable_list_length(bthread_keytable_pool_t *pool)
{
    return pool ? 0 : EINVAL;
}

BTU_API void bthread_keytable_pool_reserve(bthread_keytable_pool_t *public_pool, size_t n,
                                           bthread_key_t key, void *(*create)(const void *),
                                           const void *arg)
{
    struct keytable_pool *pool = (struct keytable_pool *)public_pool;
    if (!pool || !create || !key_exists(key))
        return;
    for (size_t count = pool_size(pool); count < n; count++) {
        struct keytable *table = table_with_room(NULL, key.index);
        if (!table)
            return;
        void *value = create(arg);
        table->entries[key.index] = (struct entry){value, key.version};
        if (!value || !pool_give(pool, table)) {
            destroy_table(table);
            return;
        }
    }
}

/* The end of a thread */

static void release_table(struct locals *locals)
{
    if (locals->keytable_pool && pool_give(locals->keytable_pool, locals->keytable))
        locals->keytable = NULL;
    else
        destroy_own_table(locals);
}

static void release_pthread_table(void *locals)
{
    if (((struct locals *)locals)->keytable) /* a bthread's fork replaces its worker's */
        release_table(locals);
}

static int exit_hook_error;

static void install_exit_hooks(void)
{
    btu_set_keytable_releaser(release_table);
    exit_hook_error = pthread_key_create(&pthread_exit_hook, release_pthread_table);
}

/* Keys */

static int create_key(bthread_key_t *key, plain_destructor *plain, extended_destructor *extended,
                      const void *arg)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (!key)
        return EINVAL;
    pthread_once(&once, install_exit_hooks);
    if (exit_hook_error)
        return exit_hook_error;
    for (uint32_t index = 0; index < MAX_KEYS; index++) {
        uint32_t version = load_relaxed(&versions[index]);
        if (version % 2 == 1 ||
            !atomic_compare_exchange_strong(&versions[index], &version, version + 1))
            continue;
        store_release(&destructors[index].plain, plain);
        store_release(&destructors[index].extended, extended);
        store_release(&destructors[index].arg, arg);
        *key = (bthread_key_t){index, version + 1};
        return 0;
    }
    return EAGAIN;
}

BTU_API int bthread_key_create(bthread_key_t *key, void (*destructor)(void *))
{
    return create_key(key, destructor, NULL, NULL);
}

BTU_API int bthread_key_create2(bthread_key_t *key, void (*destructor)(void *, const void *),
                                const void *arg)
{
    return create_key(key, NULL, destructor, arg);
}

BTU_API int bthread_key_delete(bthread_key_t key)
{
    if (!key_exists(key))
        return EINVAL;
    uint32_t version = key.version;
    return atomic_compare_exchange_strong(&versions[key.index], &version, version + 1) ? 0 : EINVAL;
}

/* Not marked cold: most bthreads that use a key come here once. */
static OPAQUE int grow_and_set(struct task *self, bthread_key_t key, void *value)
{
    bool needs_hook = self->kind == TASK_PLAIN_PTHREAD && !self->locals.keytable;
    struct keytable *table = table_with_room(self->locals.keytable, key.index);
    if (!table)
        return ENOMEM;
    if (needs_hook && pthread_setspecific(pthread_exit_hook, &self->locals) != 0) {
        free(table);
        return ENOMEM;
    }
    self->locals.keytable = table;
    table->entries[key.index] = (struct entry){value, key.version};
    return 0;
}

BTU_API int bthread_setspecific(bthread_key_t key, void *value)
{
    if (unlikely(!key_exists(key)))
        return EINVAL;
    struct task *self = this_task();
    struct keytable *table = self->locals.keytable;
    if (unlikely(!table || key.index >= table->capacity))
        return grow_and_set(self, key, value);
    table->entries[key.index] = (struct entry){value, key.version};
    return 0;
}

static ALWAYS_INLINE void *table_value(const struct keytable *table, bthread_key_t key)
{
    if (unlikely(key.index >= table->capacity))
        return NULL;
    const struct entry *entry = &table->entries[key.index];
    if (unlikely(entry->version != key.version ||
                 load_relaxed(&versions[key.index]) != key.version))
        return NULL;
    return entry->value;
}

static SLOW_PATH void *value_from_pool(struct locals *locals, bthread_key_t key)
{
    locals->keytable = pool_take(locals->keytable_pool);
    return locals->keytable ? table_value(locals->keytable, key) : NULL;
}

BTU_API void *bthread_getspecific(bthread_key_t key)
{
    struct locals *locals = &this_task()->locals;
    if (likely(locals->keytable))
        return table_value(locals->keytable, key);
    return locals->keytable_pool ? value_from_pool(locals, key) : NULL;
}

BTU_API void bthread_assign_data(void *data)
{
    this_task()->locals.assigned_data = data;
}

BTU_API void *bthread_get_assigned_data(void)
{
    return this_task()->locals.assigned_data;
}
