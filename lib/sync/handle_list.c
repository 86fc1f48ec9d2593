/* Lists of bthreads and of ids. Both are an array of handles that forgets dead ones when full. */
#include "sched/lifetime.h"
#include "sync/id.h"

#include <bthread/bthread.h>
#include <stdlib.h>

enum { SMALLEST_CAPACITY = 14 };

struct handles {
    size_t count, capacity;
    uint64_t values[];
};

static struct handles *resize(struct handles *old, size_t capacity)
{
    size_t count = old ? old->count : 0;
    struct handles *handles = realloc(old, sizeof(*handles) + capacity * sizeof(uint64_t));
    if (handles) {
        handles->count = count;
        handles->capacity = capacity;
    }
    return handles;
}

static void forget_dead(struct handles *handles, bool (*is_live)(uint64_t))
{
    size_t kept = 0;
    for (size_t i = 0; i < handles->count; i++) {
        if (is_live(handles->values[i]))
            handles->values[kept++] = handles->values[i];
    }
    handles->count = kept;
}

static int add(void **list, uint64_t value, bool (*is_live)(uint64_t))
{
    struct handles *handles = *list ? *list : resize(NULL, SMALLEST_CAPACITY);
    if (!handles)
        return ENOMEM;
    if (handles->count == handles->capacity) {
        forget_dead(handles, is_live);
        /* Half stays free, so that the sweeps cost a constant amount for each add. */
        if (handles->count > handles->capacity / 2)
            handles = resize(handles, 2 * handles->capacity);
        if (!handles)
            return ENOMEM;
    }
    handles->values[handles->count++] = value;
    *list = handles;
    return 0;
}

static struct handles *detach(void **list)
{
    struct handles *handles = *list;
    *list = NULL;
    return handles;
}

/* Bthreads */

/* One that has ended stays listed while its result waits for a join. */
static bool awaits_join(uint64_t tid)
{
    const struct task *task = task_of_id(tid);
    return task && state_has(load_acquire(&task->state), tid, TASK_LIVE | TASK_UNCOLLECTED);
}

BTU_API int bthread_list_init(bthread_list_t *list, unsigned size, unsigned conflict_size)
{
    (void)size;
    (void)conflict_size;
    list->impl = resize(NULL, SMALLEST_CAPACITY);
    return list->impl ? 0 : ENOMEM;
}

BTU_API void bthread_list_destroy(bthread_list_t *list)
{
    free(detach(&list->impl));
}

BTU_API int bthread_list_add(bthread_list_t *list, bthread_t tid)
{
    return list->impl ? add(&list->impl, tid, awaits_join) : EINVAL;
}

BTU_API int bthread_list_stop(bthread_list_t *list)
{
    const struct handles *handles = list->impl;
    if (!handles)
        return EINVAL;
    for (size_t i = 0; i < handles->count; i++)
        bthread_stop(handles->values[i]);
    return 0;
}

BTU_API int bthread_list_join(bthread_list_t *list)
{
    struct handles *handles = list->impl;
    if (!handles)
        return EINVAL;
    for (size_t i = 0; i < handles->count; i++)
        bthread_join(handles->values[i], NULL);
    handles->count = 0;
    return 0;
}

/* Ids */

BTU_API int bthread_id_list_init(bthread_id_list_t *list, unsigned size, unsigned conflict_size)
{
    (void)size;
    (void)conflict_size;
    list->impl = NULL;
    return 0;
}

BTU_API void bthread_id_list_destroy(bthread_id_list_t *list)
{
    free(detach(&list->impl));
}

BTU_API int bthread_id_list_add(bthread_id_list_t *list, bthread_id_t id)
{
    return add(&list->impl, id.value, btu_id_exists);
}

BTU_API void bthread_id_list_swap(bthread_id_list_t *a, bthread_id_list_t *b)
{
    bthread_id_list_t saved = *a;
    *a = *b;
    *b = saved;
}

/* The handles are detached, so a handler may add to the list that they came from. */
static int raise_and_free(struct handles *handles, int error, const char *text, size_t length)
{
    for (size_t i = 0; handles && i < handles->count; i++)
        bthread_id_error_text((bthread_id_t){handles->values[i]}, error, text, length);
    free(handles);
    return 0;
}

BTU_API int bthread_id_list_reset_text(bthread_id_list_t *list, int error, const char *text,
                                       size_t length)
{
    return raise_and_free(detach(&list->impl), error, text, length);
}

BTU_API int bthread_id_list_reset_text_pthreadsafe(bthread_id_list_t *list, int error,
                                                   const char *text, size_t length,
                                                   pthread_mutex_t *mutex)
{
    int failure = mutex ? pthread_mutex_lock(mutex) : EINVAL;
    if (failure)
        return failure;
    struct handles *handles = detach(&list->impl);
    pthread_mutex_unlock(mutex);
    return raise_and_free(handles, error, text, length);
}

BTU_API int bthread_id_list_reset_text_bthreadsafe(bthread_id_list_t *list, int error,
                                                   const char *text, size_t length,
                                                   bthread_mutex_t *mutex)
{
    int failure = mutex ? bthread_mutex_lock(mutex) : EINVAL;
    if (failure)
        return failure;
    struct handles *handles = detach(&list->impl);
    bthread_mutex_unlock(mutex);
    return raise_and_free(handles, error, text, length);
}

BTU_API int bthread_id_list_reset(bthread_id_list_t *list, int error)
{
    return bthread_id_list_reset_text(list, error, NULL, 0);
}

BTU_API int bthread_id_list_reset_pthreadsafe(bthread_id_list_t *list, int error,
                                              pthread_mutex_t *mutex)
{
    return bthread_id_list_reset_text_pthreadsafe(list, error, NULL, 0, mutex);
}

BTU_API int bthread_id_list_reset_bthreadsafe(bthread_id_list_t *list, int error,
                                              bthread_mutex_t *mutex)
{
    return bthread_id_list_reset_text_bthreadsafe(list, error, NULL, 0, mutex);
}
