/*
 * bthread_id. A value is a pool slot and a version. A record answers to `range` versions from
 * `first_version` on, and its next id starts above them, so a stale value never matches.
 *
 * The lock of its wait queue guards each record. Unlocking an id hands it on without ever freeing
 * it: to the handler of the oldest queued error, or else to the oldest locker, whose park returns
 * the result of its call.
 */
#include "sync/id.h"

#include "numa/pool.h"
#include "sync/waitq.h"

#include <bthread/id.h>
#include <stdlib.h>
#include <string.h>

/* Unused versions after each id, so that a value a little past its range never comes alive. */
enum { VERSION_GAP = 3 };

enum id_state { ID_UNLOCKED, ID_LOCKED, ID_ABOUT_TO_BE_DESTROYED };

enum waiter_kind { LOCKER, JOINER };

struct handler {
    bthread_id_handler_t plain;
    bthread_id_text_handler_t with_text;
    void *context;
};

struct queued_error {
    struct list link;
    bthread_id_t id;
    int code;
    size_t length;
    char text[];
};

struct id_record {
    struct waitq queue;
    uint64_t word;          /* the queue's, while it is locked */
    uint32_t first_version; /* 0 if the record was never used */
    uint32_t range;         /* 0 while the record is free */
    enum id_state state;
    void *data;
    struct handler handler;
    struct list errors;
};

static struct pool records = POOL_INIT(sizeof(struct id_record), CACHE_LINE);

static struct id_record *record_of(bthread_id_t id)
{
    return pool_at(&records, (uint32_t)(id.value >> 32));
}

static bool answers_to(const struct id_record *record, bthread_id_t id)
{
    return (uint32_t)id.value - record->first_version < record->range;
}

static void hold_record(struct id_record *record)
{
    record->word = waitq_lock(&record->queue);
}

static int close_record(struct id_record *record, int result)
{
    waitq_unlock(&record->queue, record->word);
    return result;
}

/* Returns with the record held, or NULL if there is no such id. */
static struct id_record *open_record(bthread_id_t id)
{
    struct id_record *record = record_of(id);
    if (!record)
        return NULL;
    hold_record(record);
    if (answers_to(record, id))
        return record;
    close_record(record, 0);
    return NULL;
}

bool btu_id_exists(uint64_t value)
{
    struct id_record *record = open_record((bthread_id_t){value});
    if (record)
        close_record(record, 0);
    return record != NULL;
}

/* Closes the record, and returns the result that the waker chose. */
static int close_and_wait(struct id_record *record, enum waiter_kind kind)
{
    struct waiter waiter = {.task = btu_task_self(), .amount = kind};
    waitq_unlock_and_park(&record->queue, record->word, &waiter, WAIT_AT_BACK, WAIT_ID, 0,
                          NO_DEADLINE);
    return waiter.token;
}

/* Moves up to `limit` waiters of that kind to `wakes`. */
static void claim_waiters(struct id_record *record, enum waiter_kind kind, size_t limit, int result,
                          struct wake_list *wakes)
{
    WAIT_LIST_FOR_EACH (waiter, &record->queue.list) {
        if (waiter->amount != kind)
            continue;
        waiter->token = (int16_t)result;
        wait_list_wake(&record->queue.list, waiter, wakes);
        if (--limit == 0)
            return;
    }
}

static int close_and_wake(struct id_record *record, struct wake_list *wakes)
{
    waitq_unlock_and_unpark(&record->queue, record->word, wakes);
    return 0;
}

/* Creation and destruction */

static bool is_legal_range(int range)
{
    return range >= 1 && range <= BTHREAD_ID_MAX_RANGE;
}

static int create(bthread_id_t *id, void *data, struct handler handler, int range)
{
    if (!id || !is_legal_range(range))
        return EINVAL;
    struct id_record *record = btu_pool_alloc(&records);
    if (!record)
        return ENOMEM;
    hold_record(record);
    if (record->first_version == 0 ||
        record->first_version > UINT32_MAX - BTHREAD_ID_MAX_RANGE - VERSION_GAP)
        record->first_version = 1;
    record->range = (uint32_t)range;
    record->state = ID_UNLOCKED;
    record->data = data;
    record->handler = handler;
    list_init(&record->errors);
    id->value = (uint64_t)pool_slot(&records, record) << 32 | record->first_version;
    return close_record(record, 0);
}

BTU_API int bthread_id_create(bthread_id_t *id, void *data, bthread_id_handler_t on_error)
{
    return create(id, data, (struct handler){.plain = on_error}, 1);
}

BTU_API int bthread_id_create_ranged(bthread_id_t *id, void *data, bthread_id_handler_t on_error,
                                     int range)
{
    return create(id, data, (struct handler){.plain = on_error}, range);
}

BTU_API int bthread_id_create_text(bthread_id_t *id, void *data, bthread_id_text_handler_t on_error,
                                   void *context, int range)
{
    return create(id, data, (struct handler){.with_text = on_error, .context = context}, range);
}

static int destroy(bthread_id_t id, bool must_be_locked)
{
    struct id_record *record = open_record(id);
    if (!record)
        return EINVAL;
    if ((record->state != ID_UNLOCKED) != must_be_locked)
        return close_record(record, EPERM);

    struct wake_list wakes = {0};
    struct list dropped = LIST_INITIALIZER(dropped);
    record->first_version += record->range + VERSION_GAP;
    record->range = 0;
    list_append(&dropped, &record->errors);
    claim_waiters(record, LOCKER, WAKE_ALL, EINVAL, &wakes);
    claim_waiters(record, JOINER, WAKE_ALL, 0, &wakes);
    close_and_wake(record, &wakes);

    LIST_FOR_EACH (link, &dropped)
        free(container_of(link, struct queued_error, link));
    btu_pool_free(&records, record);
    return 0;
}

BTU_API int bthread_id_unlock_and_destroy(bthread_id_t id)
{
    return destroy(id, true);
}

BTU_API int bthread_id_cancel(bthread_id_t id)
{
    return destroy(id, false);
}

BTU_API int bthread_id_join(bthread_id_t id)
{
    struct id_record *record = record_of(id);
    if (!record)
        return EINVAL;
    hold_record(record);
    if (answers_to(record, id))
        return close_and_wait(record, JOINER);
    return close_record(record, record->first_version == 0 ? EINVAL : 0);
}

/* Errors */

/* The caller has locked the id for the handler. */
static int close_and_handle(struct id_record *record, bthread_id_t id, int code, const char *text,
                            size_t length)
{
    struct handler handler = record->handler;
    void *data = record->data;
    close_record(record, 0);
    if (handler.plain)
        return handler.plain(id, data, code);
    if (handler.with_text)
        return handler.with_text(id, data, code, text, length, handler.context);
    return destroy(id, true);
}

BTU_API int bthread_id_error_text(bthread_id_t id, int error, const char *text, size_t length)
{
    if (!text) {
        text = "";
        length = 0;
    }
    struct id_record *record = open_record(id);
    if (!record)
        return EINVAL;
    if (record->state == ID_UNLOCKED) {
        record->state = ID_LOCKED;
        return close_and_handle(record, id, error, text, length);
    }
    struct queued_error *queued = malloc(sizeof(*queued) + length);
    if (!queued)
        return close_record(record, ENOMEM);
    queued->id = id;
    queued->code = error;
    queued->length = length;
    memcpy(queued->text, text, length);
    list_push_back(&record->errors, &queued->link);
    return close_record(record, 0);
}

BTU_API int bthread_id_error_verbose(bthread_id_t id, int error, const char *location)
{
    (void)location;
    return bthread_id_error_text(id, error, NULL, 0);
}

static void free_error(struct queued_error **error)
{
    free(*error);
}

static int close_and_handle_oldest(struct id_record *record)
{
    /* The handler may throw, or call bthread_exit. */
    __attribute__((cleanup(free_error))) struct queued_error *error =
        container_of(record->errors.next, struct queued_error, link);
    list_remove(&error->link);
    return close_and_handle(record, error->id, error->code, error->text, error->length);
}

/* The lock */

/* A `range` of 0 leaves it as it is. */
static int lock(bthread_id_t id, void **data, int range, bool may_wait)
{
    struct id_record *record = open_record(id);
    if (!record)
        return EINVAL;
    if (record->state != ID_UNLOCKED) {
        if (!may_wait)
            return close_record(record, EBUSY);
        if (record->state == ID_ABOUT_TO_BE_DESTROYED)
            return close_record(record, EPERM);
        int error = close_and_wait(record, LOCKER);
        if (error)
            return error;
        /* The lock has no owner, so anybody may have destroyed the id since. */
        record = open_record(id);
        if (!record)
            return EINVAL;
    }
    record->state = ID_LOCKED;
    if (is_legal_range(range) && (uint32_t)range > record->range)
        record->range = (uint32_t)range;
    if (data)
        *data = record->data;
    return close_record(record, 0);
}

BTU_API int bthread_id_lock_verbose(bthread_id_t id, void **data, const char *location)
{
    (void)location;
    return lock(id, data, 0, true);
}

BTU_API int bthread_id_lock_and_reset_range_verbose(bthread_id_t id, void **data, int range,
                                                    const char *location)
{
    (void)location;
    return lock(id, data, range, true);
}

BTU_API int bthread_id_trylock(bthread_id_t id, void **data)
{
    return lock(id, data, 0, false);
}

BTU_API int bthread_id_unlock(bthread_id_t id)
{
    struct id_record *record = open_record(id);
    if (!record)
        return EINVAL;
    if (record->state == ID_UNLOCKED)
        return close_record(record, EPERM);
    if (!list_is_empty(&record->errors))
        return close_and_handle_oldest(record);
    struct wake_list wakes = {0};
    claim_waiters(record, LOCKER, 1, 0, &wakes);
    record->state = wakes.first ? ID_LOCKED : ID_UNLOCKED;
    return close_and_wake(record, &wakes);
}

BTU_API int bthread_id_about_to_destroy(bthread_id_t id)
{
    struct id_record *record = open_record(id);
    if (!record)
        return EINVAL;
    if (record->state == ID_UNLOCKED)
        return close_record(record, EPERM);
    struct wake_list wakes = {0};
    record->state = ID_ABOUT_TO_BE_DESTROYED;
    claim_waiters(record, LOCKER, WAKE_ALL, EPERM, &wakes);
    return close_and_wake(record, &wakes);
}
