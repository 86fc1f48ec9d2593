#include "api/common.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

TestSuite(keys, .timeout = 60);

static bthread_key_t key, other_key;
static atomic_int destroyed;
static char order[16];

static void count(void *value)
{
    CHECK(value);
    destroyed++;
}

static void *set_key(void *value)
{
    CHECK(bthread_getspecific(key) == NULL && bthread_get_assigned_data() == NULL);
    CHECK_OK(bthread_setspecific(key, value));
    bthread_assign_data(value);
    CHECK_OK(bthread_usleep(100));
    CHECK(bthread_getspecific(key) == value && bthread_get_assigned_data() == value);
    return NULL;
}

TEST_EACH_CALLER(keys, each_thread_has_its_own_value)
{
    CHECK_OK(bthread_key_create(&key, count));
    set_key(&key);
    bthread_t ids[20];
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 20; i++)
            ids[i] = start(set_key, &ids[i]);
        for (int i = 0; i < 20; i++)
            join(ids[i]);
    }
    run_thread_of_kind(caller, set_key, ids);
    run_thread_of_kind(caller, set_key, NULL);
    CHECK_EQ(destroyed, 41);
    CHECK(bthread_getspecific(key) == &key && bthread_get_assigned_data() == &key);
}

static void *set_then_replace_key(void *unused)
{
    CHECK_OK(bthread_setspecific(key, &key));
    CHECK_OK(bthread_key_delete(key));
    CHECK(bthread_getspecific(key) == NULL);
    CHECK_EQ(bthread_setspecific(key, &key), EINVAL);
    CHECK_EQ(bthread_key_delete(key), EINVAL);

    CHECK_OK(bthread_key_create(&other_key, count));
    CHECK_EQ(other_key.index, key.index);
    CHECK(bthread_getspecific(other_key) == NULL);
    return unused;
}

TEST_EACH_CALLER(keys, a_deleted_key_has_no_value_and_no_destructor)
{
    CHECK_OK(bthread_key_create(&key, count));
    run_thread_of_kind(caller, set_then_replace_key, NULL);
    CHECK_EQ(destroyed, 0);
}

Test(keys, invalid_ones_are_refused)
{
    const bthread_key_t invalid[] = {INVALID_BTHREAD_KEY, {1, 1}, {UINT32_MAX, 1}};
    CHECK_OK(bthread_key_create(&key, NULL));
    CHECK_OK(bthread_setspecific(key, &key));
    for (int i = 0; i < 3; i++) {
        CHECK(bthread_getspecific(invalid[i]) == NULL);
        CHECK_EQ(bthread_setspecific(invalid[i], &key), EINVAL);
        CHECK_EQ(bthread_key_delete(invalid[i]), EINVAL);
    }
    CHECK_EQ(bthread_key_create(NULL, NULL), EINVAL);
}

enum { MAX_KEYS = 992 };

static void *set_all(void *arg)
{
    bthread_key_t *keys = arg;
    for (int i = 0; i < MAX_KEYS; i++)
        CHECK_OK(bthread_setspecific(keys[i], &keys[i]));
    for (int i = 0; i < MAX_KEYS; i++)
        CHECK(bthread_getspecific(keys[i]) == &keys[i]);
    return NULL;
}

Test(keys, there_are_992)
{
    static bthread_key_t keys[MAX_KEYS];
    for (int i = 0; i < MAX_KEYS; i++)
        CHECK_OK(bthread_key_create(&keys[i], count));
    CHECK_EQ(bthread_key_create(&key, NULL), EAGAIN);
    CHECK_OK(bthread_key_delete(keys[500]));
    CHECK_OK(bthread_key_create(&keys[500], count));
    join(start(set_all, keys));
    CHECK_EQ(destroyed, MAX_KEYS);
}

/* Parks, sets its own key again, and sets a far one so that the table must grow. */
static void stubborn_destructor(void *value, const void *letter)
{
    CHECK(bthread_getspecific(key) == NULL);
    CHECK_OK(bthread_usleep(200));
    strncat(order, letter, 1);
    CHECK_OK(bthread_setspecific(key, value));
    CHECK_OK(bthread_setspecific(other_key, strdup("b")));
}

static void note_and_free(void *letter)
{
    strncat(order, letter, 1);
    free(letter);
}

TEST_EACH_CALLER(keys, destructors_may_block_and_set_keys_for_four_rounds)
{
    CHECK_OK(bthread_key_create2(&key, stubborn_destructor, "a"));
    for (int i = 0; i < 100; i++)
        CHECK_OK(bthread_key_create(&other_key, note_and_free));
    run_thread_of_kind(caller, set_key, &key);
    CHECK(strcmp(order, "abababab") == 0);
}

static bthread_keytable_pool_t pool;

static bthread_attr_t set_up_pool(void)
{
    CHECK_OK(bthread_key_create(&key, count));
    CHECK_OK(bthread_keytable_pool_init(&pool));
    bthread_attr_t attr = attr_with(BTHREAD_JOINABLE);
    attr.keytable_pool = &pool;
    return attr;
}

static size_t free_tables(void)
{
    bthread_keytable_pool_stat_t stat;
    CHECK_OK(bthread_keytable_pool_getstat(&pool, &stat));
    return stat.nfree;
}

static void *get_key(void *unused)
{
    (void)unused;
    return bthread_getspecific(key);
}

TEST_EACH_CALLER(keys, a_pool_passes_values_on_until_it_is_destroyed)
{
    bthread_attr_t attr = set_up_pool();
    join(start_with(&attr, set_key, &pool));
    CHECK_EQ(free_tables() + get_thread_local_keytable_list_length(&pool), 1);
    CHECK(join(start_with(&attr, get_key, NULL)) == &pool);
    CHECK_EQ(destroyed, 0);

    CHECK_OK(bthread_setspecific(key, &key));
    CHECK_OK(bthread_keytable_pool_destroy(&pool));
    CHECK_EQ(destroyed, 1);
    CHECK(bthread_getspecific(key) == &key);
    join(start_with(&attr, set_key, &pool));
    CHECK_EQ(destroyed, 2);
}

static void *make_value(const void *supply)
{
    int *left = (int *)supply;
    return (*left)-- > 0 ? &pool : NULL;
}

Test(keys, reserve_tops_a_pool_up)
{
    bthread_attr_t attr = set_up_pool();
    int supply = 5;
    bthread_keytable_pool_reserve(&pool, 3, key, make_value, &supply);
    bthread_keytable_pool_reserve(&pool, 2, key, make_value, &supply);
    bthread_keytable_pool_reserve(&pool, 9, INVALID_BTHREAD_KEY, make_value, &supply);
    CHECK_EQ(free_tables(), 3);
    bthread_keytable_pool_reserve(&pool, 9, key, make_value, &supply);
    CHECK_EQ(free_tables(), 5);
    CHECK(join(start_with(&attr, get_key, NULL)) == &pool);
    CHECK_OK(bthread_keytable_pool_destroy(&pool));
    CHECK_EQ(destroyed, 5);

    bthread_keytable_pool_stat_t stat;
    CHECK_EQ(bthread_keytable_pool_init(NULL), EINVAL);
    CHECK_EQ(bthread_keytable_pool_destroy(NULL), EINVAL);
    CHECK_EQ(bthread_keytable_pool_getstat(NULL, &stat), EINVAL);
    CHECK_EQ(get_thread_local_keytable_list_length(NULL), EINVAL);
}
