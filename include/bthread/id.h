/* bthread_id: a versioned handle to the caller's data, with a lock, an error queue and join.
 * Calls return 0 or an errno value; EINVAL once the id has been destroyed. */
#ifndef BTHREAD_URING_ID_H
#define BTHREAD_URING_ID_H

#include <pthread.h>

#include <bthread/errno.h>
#include <bthread/types.h>

#define BTHREAD_ID_MAX_RANGE 1024

BTHREAD_BEGIN_DECLS

/* Handlers are called with the id locked, and must unlock or destroy it. */
typedef int (*bthread_id_handler_t)(bthread_id_t id, void *data, int error);
/* The text is `length` bytes, not a C string, and lasts for the call. */
typedef int (*bthread_id_text_handler_t)(bthread_id_t id, void *data, int error, const char *text,
                                         size_t length, void *context);

/* The id starts unlocked. With a NULL handler, an error destroys it. */
int bthread_id_create(bthread_id_t *id, void *data, bthread_id_handler_t on_error)
    BTHREAD_LINK(bthread_id_create);
/* id->value to id->value + range - 1 all name the one object. */
int bthread_id_create_ranged(bthread_id_t *id, void *data, bthread_id_handler_t on_error, int range)
    BTHREAD_LINK(bthread_id_create_ranged);
int bthread_id_create_text(bthread_id_t *id, void *data, bthread_id_text_handler_t on_error,
                           void *context, int range) BTHREAD_LINK(bthread_id_create_text);

/* The lock has no owner, and data may be NULL. EPERM after bthread_id_about_to_destroy.
 * Here and below, location is accepted for programs written for brpc and is not used. */
int bthread_id_lock_verbose(bthread_id_t id, void **data, const char *location)
    BTHREAD_LINK(bthread_id_lock_verbose);
/* Also grows the range. A smaller or illegal one is ignored. */
int bthread_id_lock_and_reset_range_verbose(bthread_id_t id, void **data, int range,
                                            const char *location)
    BTHREAD_LINK(bthread_id_lock_and_reset_range_verbose);
/* EBUSY if it is locked. */
int bthread_id_trylock(bthread_id_t id, void **data) BTHREAD_LINK(bthread_id_trylock);

/* These three give EPERM if the id is not locked. */

/* If an error is queued, passes the lock to the handler instead and returns its result. */
int bthread_id_unlock(bthread_id_t id) BTHREAD_LINK(bthread_id_unlock);
/* Drops queued errors, and wakes lockers and joiners. */
int bthread_id_unlock_and_destroy(bthread_id_t id) BTHREAD_LINK(bthread_id_unlock_and_destroy);
/* Present and future lockers get EPERM, until a plain unlock. */
int bthread_id_about_to_destroy(bthread_id_t id) BTHREAD_LINK(bthread_id_about_to_destroy);

/* Destroys an unlocked id; EPERM if it is locked. */
int bthread_id_cancel(bthread_id_t id) BTHREAD_LINK(bthread_id_cancel);
/* Parks until the id has been destroyed; 0 if it already is. */
int bthread_id_join(bthread_id_t id) BTHREAD_LINK(bthread_id_join);

/* Locks the id, calls the handler and returns its result. If it is locked, queues the error. */
int bthread_id_error_verbose(bthread_id_t id, int error, const char *location)
    BTHREAD_LINK(bthread_id_error_verbose);
/* The same, with a copy of text for the handler. */
int bthread_id_error_text(bthread_id_t id, int error, const char *text, size_t length)
    BTHREAD_LINK(bthread_id_error_text);

/* Lists of ids, to fail together. A zeroed list is valid. Not thread-safe; sizes are ignored. */

int bthread_id_list_init(bthread_id_list_t *list, unsigned size, unsigned conflict_size)
    BTHREAD_LINK(bthread_id_list_init);
void bthread_id_list_destroy(bthread_id_list_t *list) BTHREAD_LINK(bthread_id_list_destroy);
int bthread_id_list_add(bthread_id_list_t *list, bthread_id_t id) BTHREAD_LINK(bthread_id_list_add);
void bthread_id_list_swap(bthread_id_list_t *a, bthread_id_list_t *b)
    BTHREAD_LINK(bthread_id_list_swap);
/* Raises the error on each live id and empties the list. */
int bthread_id_list_reset(bthread_id_list_t *list, int error) BTHREAD_LINK(bthread_id_list_reset);
int bthread_id_list_reset_text(bthread_id_list_t *list, int error, const char *text, size_t length)
    BTHREAD_LINK(bthread_id_list_reset_text);
/* These empty the list under the mutex, and call the handlers outside it. */
int bthread_id_list_reset_pthreadsafe(bthread_id_list_t *list, int error, pthread_mutex_t *mutex)
    BTHREAD_LINK(bthread_id_list_reset_pthreadsafe);
int bthread_id_list_reset_bthreadsafe(bthread_id_list_t *list, int error, bthread_mutex_t *mutex)
    BTHREAD_LINK(bthread_id_list_reset_bthreadsafe);
int bthread_id_list_reset_text_pthreadsafe(bthread_id_list_t *list, int error, const char *text,
                                           size_t length, pthread_mutex_t *mutex)
    BTHREAD_LINK(bthread_id_list_reset_text_pthreadsafe);
int bthread_id_list_reset_text_bthreadsafe(bthread_id_list_t *list, int error, const char *text,
                                           size_t length, bthread_mutex_t *mutex)
    BTHREAD_LINK(bthread_id_list_reset_text_bthreadsafe);

BTHREAD_END_DECLS

#define bthread_id_lock(id, data) bthread_id_lock_verbose(id, data, NULL)
#define bthread_id_lock_and_reset_range(id, data, range)                                           \
    bthread_id_lock_and_reset_range_verbose(id, data, range, NULL)
#define bthread_id_error(id, error) bthread_id_error_verbose(id, error, NULL)

#ifdef __cplusplus
#include <string>

#define bthread_id_error2(id, error, text) bthread_id_error2_verbose(id, error, text, nullptr)

BTHREAD_BEGIN_NAMESPACE

using bthread_id_handler2_t = int (*)(bthread_id_t, void *, int, const std::string &);

inline int bthread_id_create2_ranged(bthread_id_t *id, void *data, bthread_id_handler2_t on_error,
                                     int range)
{
    const bthread_id_text_handler_t adapter = [](bthread_id_t failed, void *its_data, int error,
                                                 const char *text, size_t length, void *handler) {
        return reinterpret_cast<bthread_id_handler2_t>(handler)(failed, its_data, error,
                                                                std::string(text, length));
    };
    return bthread_id_create_text(id, data, on_error ? adapter : nullptr,
                                  reinterpret_cast<void *>(on_error), range);
}

inline int bthread_id_create2(bthread_id_t *id, void *data, bthread_id_handler2_t on_error)
{
    return bthread_id_create2_ranged(id, data, on_error, 1);
}

inline int bthread_id_error2_verbose(bthread_id_t id, int error, const std::string &text,
                                     const char * /* location */)
{
    return bthread_id_error_text(id, error, text.data(), text.size());
}

inline int bthread_id_list_reset2(bthread_id_list_t *list, int error, const std::string &text)
{
    return bthread_id_list_reset_text(list, error, text.data(), text.size());
}

inline int bthread_id_list_reset2_pthreadsafe(bthread_id_list_t *list, int error,
                                              const std::string &text, pthread_mutex_t *mutex)
{
    return bthread_id_list_reset_text_pthreadsafe(list, error, text.data(), text.size(), mutex);
}

inline int bthread_id_list_reset2_bthreadsafe(bthread_id_list_t *list, int error,
                                              const std::string &text, bthread_mutex_t *mutex)
{
    return bthread_id_list_reset_text_bthreadsafe(list, error, text.data(), text.size(), mutex);
}

BTHREAD_END_NAMESPACE
#endif

#endif
