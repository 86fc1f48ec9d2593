#include "api/common.h"

TestSuite(ids, .timeout = 60);

enum { HANDLER_RESULT = 77, FATAL = -1 };

struct log {
    int count;
    int errors[8];
    bthread_id_t last_id;
};

static int log_error(bthread_id_t id, void *data, int error)
{
    struct log *log = data;
    CHECK_EQ(bthread_id_trylock(id, NULL), EBUSY);
    log->errors[log->count++ % 8] = error;
    log->last_id = id;
    if (error == FATAL)
        CHECK_OK(bthread_id_unlock_and_destroy(id));
    else
        bthread_id_unlock(id);
    return HANDLER_RESULT;
}

static bthread_id_t new_id(struct log *log, int range)
{
    bthread_id_t id;
    CHECK_OK(bthread_id_create_ranged(&id, log, log_error, range));
    CHECK_NE(id.value, INVALID_BTHREAD_ID.value);
    return id;
}

static bthread_id_t plus(bthread_id_t id, int offset)
{
    return (bthread_id_t){id.value + offset};
}

static void expect_unknown(bthread_id_t id)
{
    CHECK_EQ(bthread_id_lock(id, NULL), EINVAL);
    CHECK_EQ(bthread_id_trylock(id, NULL), EINVAL);
    CHECK_EQ(bthread_id_unlock(id), EINVAL);
    CHECK_EQ(bthread_id_unlock_and_destroy(id), EINVAL);
    CHECK_EQ(bthread_id_about_to_destroy(id), EINVAL);
    CHECK_EQ(bthread_id_cancel(id), EINVAL);
    CHECK_EQ(bthread_id_error(id, 1), EINVAL);
}

TEST_EACH_CALLER(ids, lock_unlock_and_destroy)
{
    struct log log = {0};
    bthread_id_t id = new_id(&log, 1);
    CHECK_EQ(bthread_id_unlock(id), EPERM);
    CHECK_EQ(bthread_id_unlock_and_destroy(id), EPERM);
    CHECK_EQ(bthread_id_about_to_destroy(id), EPERM);

    void *data = NULL;
    CHECK_OK(bthread_id_lock(id, &data));
    CHECK(data == &log);
    CHECK_EQ(bthread_id_trylock(id, NULL), EBUSY);
    CHECK_EQ(bthread_id_cancel(id), EPERM);
    CHECK_OK(bthread_id_unlock(id));
    CHECK_OK(bthread_id_trylock(id, NULL));
    CHECK_OK(bthread_id_unlock_and_destroy(id));

    bthread_id_t successor = new_id(&log, 1);
    CHECK_EQ(successor.value, id.value + 1 + 3);
    expect_unknown(id);
    CHECK_OK(bthread_id_join(id));
    CHECK_OK(bthread_id_cancel(successor));
    expect_unknown(successor);
}

Test(ids, values_that_never_existed_are_refused)
{
    bthread_id_t id = new_id(NULL, 1);
    const bthread_id_t unknown[] = {INVALID_BTHREAD_ID, {UINT64_MAX}, {id.value + (1000ULL << 32)}};
    for (int i = 0; i < 3; i++) {
        expect_unknown(unknown[i]);
        CHECK_EQ(bthread_id_join(unknown[i]), EINVAL);
    }
    CHECK_EQ(bthread_id_create_ranged(&id, NULL, NULL, 0), EINVAL);
    CHECK_EQ(bthread_id_create_ranged(&id, NULL, NULL, BTHREAD_ID_MAX_RANGE + 1), EINVAL);
}

Test(ids, a_range_names_one_object_and_only_grows)
{
    struct log log = {0};
    bthread_id_t id = new_id(&log, 3);
    expect_unknown(plus(id, -1));
    expect_unknown(plus(id, 3));
    CHECK_EQ(bthread_id_error(plus(id, 2), 5), HANDLER_RESULT);
    CHECK_EQ(log.last_id.value, id.value + 2);

    const int requests[] = {10, 2, 0, BTHREAD_ID_MAX_RANGE + 1};
    for (int i = 0; i < 4; i++) {
        CHECK_OK(bthread_id_lock_and_reset_range(id, NULL, requests[i]));
        expect_unknown(plus(id, 10));
        CHECK_OK(bthread_id_unlock(plus(id, 9)));
    }
    CHECK_OK(bthread_id_cancel(id));
    new_id(&log, BTHREAD_ID_MAX_RANGE);
    expect_unknown(plus(id, 9));
}

TEST_EACH_CALLER(ids, errors_wait_in_order_while_it_is_locked)
{
    struct log log = {0};
    bthread_id_t id = new_id(&log, 1);
    CHECK_OK(bthread_id_lock(id, NULL));
    const int errors[] = {1, 2, FATAL, 4};
    for (int i = 0; i < 4; i++)
        CHECK_OK(bthread_id_error(id, errors[i]));
    CHECK_EQ(log.count, 0);
    CHECK_EQ(bthread_id_unlock(id), HANDLER_RESULT);
    CHECK_EQ(log.count, 3);
    for (int i = 0; i < 3; i++)
        CHECK_EQ(log.errors[i], errors[i]);
    expect_unknown(id);

    CHECK_OK(bthread_id_create(&id, NULL, NULL));
    CHECK_OK(bthread_id_error(id, 1));
    expect_unknown(id);
}

static bthread_id_t shared;
static bool destroyed;

static void *expect_lock_result(void *result)
{
    CHECK_EQ(bthread_id_lock(shared, NULL), (intptr_t)result);
    return NULL;
}

static void *expect_destruction(void *unused)
{
    CHECK_OK(bthread_id_join(shared));
    CHECK(destroyed);
    return unused;
}

TEST_EACH_CALLER(ids, waiters_learn_of_the_end)
{
    shared = new_id(NULL, 1);
    CHECK_OK(bthread_id_lock(shared, NULL));
    bthread_t joiner = start(expect_destruction, NULL);
    bthread_t locker = start(expect_lock_result, (void *)EPERM);
    let_others_park();
    CHECK_OK(bthread_id_about_to_destroy(shared));
    join(locker);
    expect_lock_result((void *)EPERM);
    CHECK_EQ(bthread_id_trylock(shared, NULL), EBUSY);

    CHECK_OK(bthread_id_unlock(shared));
    CHECK_OK(bthread_id_lock(shared, NULL));
    locker = start(expect_lock_result, (void *)EINVAL);
    let_others_park();
    destroyed = true;
    CHECK_OK(bthread_id_unlock_and_destroy(shared));
    join(locker);
    join(joiner);
}

enum { RIVALS = 6, STEPS = 1000 };

static void *lock_or_raise(void *stream)
{
    rng_t rng = rng_stream((uintptr_t)stream);
    for (int i = 0; i < STEPS; i++) {
        if (rng_below(&rng, 16) == 0) {
            CHECK_NE(bthread_id_error(shared, 1), EINVAL);
            continue;
        }
        void *log;
        CHECK_OK(bthread_id_lock(shared, &log));
        int count = ((struct log *)log)->count;
        if (rng_below(&rng, 64) == 0)
            bthread_usleep(1);
        ((struct log *)log)->count = count + 1;
        bthread_id_unlock(shared);
    }
    return NULL;
}

TEST_EACH_CALLER(ids, lockers_and_handlers_exclude_each_other)
{
    struct log log = {0};
    shared = new_id(&log, 1);
    bthread_t rivals[RIVALS];
    for (uintptr_t i = 1; i < RIVALS; i++)
        rivals[i] = start(lock_or_raise, (void *)i);
    lock_or_raise(NULL);
    for (int i = 1; i < RIVALS; i++)
        join(rivals[i]);
    CHECK_EQ(log.count, RIVALS * STEPS);
}

static void fill(bthread_id_list_t *list, struct log *log, int live)
{
    for (int i = 0; i < live; i++) {
        bthread_id_t dead = new_id(log, 1);
        CHECK_OK(bthread_id_list_add(list, dead));
        CHECK_OK(bthread_id_cancel(dead));
        CHECK_OK(bthread_id_list_add(list, new_id(log, 1)));
    }
}

TEST_EACH_CALLER(ids, a_list_fails_each_live_id_once)
{
    struct log log = {0};
    bthread_id_list_t list = {0}, other;
    CHECK_OK(bthread_id_list_init(&other, 0, 0));
    fill(&other, &log, 1000);
    bthread_id_list_swap(&list, &other);
    CHECK_OK(bthread_id_list_reset(&other, 1));
    CHECK_EQ(log.count, 0);
    CHECK_OK(bthread_id_list_reset(&list, 1));
    CHECK_OK(bthread_id_list_reset(&list, 1));
    CHECK_EQ(log.count, 1000);

    fill(&list, &log, 1);
    bthread_id_list_destroy(&list);
    bthread_id_list_destroy(&other);
    CHECK_EQ(log.count, 1000);
}

static pthread_mutex_t pthread_guard = PTHREAD_MUTEX_INITIALIZER;
static bthread_mutex_t bthread_guard = BTHREAD_MUTEX_INITIALIZER;

static int expect_guards_free(bthread_id_t id, void *calls, int error)
{
    CHECK_EQ(error, EIO);
    CHECK_OK(pthread_mutex_trylock(&pthread_guard) || pthread_mutex_unlock(&pthread_guard));
    CHECK_OK(bthread_mutex_trylock(&bthread_guard) || bthread_mutex_unlock(&bthread_guard));
    ++*(int *)calls;
    return bthread_id_unlock(id);
}

Test(ids, safe_resets_call_handlers_outside_the_mutex)
{
    int calls = 0;
    bthread_id_list_t list = {0};
    bthread_id_t id;
    CHECK_OK(bthread_id_create(&id, &calls, expect_guards_free));
    CHECK_OK(bthread_id_list_add(&list, id));
    CHECK_EQ(bthread_id_list_reset_pthreadsafe(&list, EIO, NULL), EINVAL);
    CHECK_EQ(bthread_id_list_reset_bthreadsafe(&list, EIO, NULL), EINVAL);
    CHECK_OK(bthread_id_list_reset_pthreadsafe(&list, EIO, &pthread_guard));
    CHECK_OK(bthread_id_list_add(&list, id));
    CHECK_OK(bthread_id_list_reset_bthreadsafe(&list, EIO, &bthread_guard));
    CHECK_EQ(calls, 2);
}
