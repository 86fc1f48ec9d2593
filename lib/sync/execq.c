/*
 * The life of an execution queue: its references, its consumers and its end.
 *
 * The state word holds a version, odd while the record is in use, two flags and a reference count.
 * A producer takes a reference and leaves it with its task; the consumer drops those of a whole
 * batch at once. So a submit costs two locked instructions, and a count of 0 means that there is no
 * task and no consumer.
 *
 *   running  -- stop -->  STOPPED  -- count 0 -->  STOPPED | ENDING  -- last batch -->  free
 *
 * The holder of a stale id may add to the count for a moment, in any state. Hence every change to
 * the word is relative, and whoever brings the count to 0 competes to set ENDING. All of them
 * acquire and release.
 */
#include "sync/execq_tasks.h"
#include "sync/waitq.h"

#include <pthread.h>
#include <string.h>

#define VERSION_STEP (1ULL << 32)
#define STOPPED (1ULL << 31)
#define ENDING (1ULL << 30)
#define REFERENCE_MASK (ENDING - 1)
#define MAX_REFERENCES (1ULL << 29)

struct execq {
    /* The id until it is stopped, then 0. Turns late producers away before they touch the count,
     * which they could otherwise keep from ever reaching 0. */
    _Atomic uint64_t running_id;
    struct execq_type type;
    struct execq_tasks tasks;

    int (*executor)(void *, void *(*)(void *), void *);
    void *executor_context;
    bool has_pthread;
    bthread_sem_t pthread_turns;
    bthread_attr_t attr;

    struct waitq joiners; /* its lock is held to end a version */
};

static struct pool queues = POOL_INIT(sizeof(struct execq), CACHE_LINE);

static struct execq *record_of(bthread_execq_t id)
{
    return pool_at(&queues, (uint32_t)id.value);
}

static bool is_version_of(uint64_t state, bthread_execq_t id)
{
    return (state ^ id.value) < VERSION_STEP && (state & VERSION_STEP);
}

static uint64_t add_to_state(struct execq *queue, uint64_t amount)
{
    return atomic_fetch_add_explicit(&queue->tasks.state, amount, memory_order_acq_rel) + amount;
}

/* Returns true if the caller must see to the last batch. */
static bool drop_references(struct execq *queue, uint64_t count)
{
    uint64_t state = add_to_state(queue, -count);
    if (likely((uint32_t)state != STOPPED))
        return false;
    RACE_POINT();
    return atomic_compare_exchange_strong(&queue->tasks.state, &state, state | ENDING);
}

/* Consumers */

static void end(struct execq *queue)
{
    btu_execq_run_last_batch(&queue->type);
    uint64_t word = waitq_lock(&queue->joiners);
    add_to_state(queue, VERSION_STEP - STOPPED - ENDING);
    waitq_wake_and_unlock(&queue->joiners, word, WAKE_ALL);
    btu_pool_free(&queues, queue);
}

/* One turn as the consumer. Returns true if the queue has ended. */
static bool consume(struct execq *queue)
{
    bool ending = load_acquire(&queue->tasks.state) & ENDING;
    while (!ending) {
        size_t done = btu_execq_run_batch(&queue->tasks, &queue->type);
        bool retired = btu_execq_retire(&queue->tasks);
        ending = drop_references(queue, done);
        if (retired && !ending)
            return false;
        btu_yield_if_overdue();
    }
    end(queue);
    return true;
}

static void *consumer_main(void *queue)
{
    consume(queue);
    return NULL;
}

static void *resident_main(void *arg)
{
    struct execq *queue = arg;
    do
        bthread_sem_wait(&queue->pthread_turns);
    while (!consume(queue));
    return NULL;
}

static void start_consumer(struct execq *queue)
{
    bthread_t consumer;
    int error;
    if (queue->executor)
        error = queue->executor(queue->executor_context, consumer_main, queue);
    else if (queue->has_pthread)
        error = bthread_sem_post(&queue->pthread_turns);
    else
        error = bthread_start_background(&consumer, &queue->attr, consumer_main, queue);
    if (unlikely(error))
        consume(queue);
}

static int start_resident(struct execq *queue)
{
    pthread_t thread;
    bthread_sem_init(&queue->pthread_turns, 0);
    int error = pthread_create(&thread, NULL, resident_main, queue);
    return error ? error : pthread_detach(thread);
}

/* References */

static void release(struct execq *queue, uint64_t count)
{
    if (drop_references(queue, count))
        start_consumer(queue);
}

static ALWAYS_INLINE int acquire(struct execq *queue, bthread_execq_t id)
{
    if (unlikely(!queue || load_relaxed(&queue->running_id) != id.value))
        return EINVAL;
    RACE_POINT();
    uint64_t state = add_to_state(queue, 1);
    bool running = is_version_of(state, id) && !(state & STOPPED);
    if (likely(running && (state & REFERENCE_MASK) < MAX_REFERENCES))
        return 0;
    release(queue, 1);
    return running ? ENOMEM : EINVAL;
}

BTU_API int bthread_execq_acquire(bthread_execq_t id, void **context)
{
    struct execq *queue = record_of(id);
    int error = acquire(queue, id);
    if (!error && context)
        *context = queue->type.context;
    return error;
}

BTU_API void bthread_execq_release(bthread_execq_t id)
{
    release(record_of(id), 1);
}

/* Producers */

static ALWAYS_INLINE int reserve(struct execq *queue, bthread_execq_t id, void **task,
                                 bthread_execq_handle_t *handle)
{
    int error = acquire(queue, id);
    if (unlikely(error))
        return error;
    *task = btu_execq_new_task(&queue->type, handle);
    if (likely(*task))
        return 0;
    release(queue, 1);
    return ENOMEM;
}

/* The caller's task found no consumer. */
static void provide_consumer(struct execq *queue, void *task, unsigned flags)
{
    uint64_t held = 0;
    if (flags & BTHREAD_EXECQ_IN_PLACE) {
        held = btu_execq_run_alone(&queue->tasks, &queue->type, task);
        if (btu_execq_retire(&queue->tasks)) {
            release(queue, held);
            return;
        }
    } else if (queue->executor) {
        /* Or a joiner could destroy the executor while the caller is still inside it. */
        held = 1;
        add_to_state(queue, held);
    }
    start_consumer(queue);
    if (held)
        release(queue, held);
}

static ALWAYS_INLINE void commit(struct execq *queue, void *task, unsigned flags)
{
    if (execq_push(&queue->tasks, task, flags & BTHREAD_EXECQ_URGENT))
        provide_consumer(queue, task, flags);
}

BTU_API int bthread_execq_submit(bthread_execq_t id, const void *source, unsigned flags,
                                 bthread_execq_handle_t *handle)
{
    if (unlikely(!source || flags & ~(BTHREAD_EXECQ_URGENT | BTHREAD_EXECQ_IN_PLACE)))
        return EINVAL;
    struct execq *queue = record_of(id);
    void *task;
    int error = reserve(queue, id, &task, handle);
    if (unlikely(error))
        return error;
    memcpy(task, source, queue->type.task_size);
    commit(queue, task, flags);
    return 0;
}

BTU_API int bthread_execq_reserve(bthread_execq_t id, void **task, bthread_execq_handle_t *handle)
{
    return reserve(record_of(id), id, task, handle);
}

BTU_API void bthread_execq_commit(bthread_execq_t id, void *task, unsigned flags)
{
    commit(record_of(id), task, flags);
}

BTU_API void bthread_execq_abandon(bthread_execq_t id, void *task)
{
    struct execq *queue = record_of(id);
    btu_execq_free_task(&queue->type, task);
    release(queue, 1);
}

/* Start, stop and join */

BTU_API int bthread_execq_start(bthread_execq_t *id, size_t task_size,
                                const bthread_execq_options_t *options,
                                void (*consume_batch)(void *, bthread_execq_batch_t *),
                                void *context)
{
    static const bthread_execq_options_t defaults;
    if (!options)
        options = &defaults;
    struct execq_type type = {
        .destroy_task = options->destroy_task, .consume = consume_batch, .context = context};
    if (!id || !consume_batch || btu_execq_lay_out(&type, task_size, options->task_align) != 0)
        return EINVAL;
    struct execq *queue = btu_pool_alloc(&queues);
    if (!queue)
        return ENOMEM;

    queue->type = type;
    queue->executor = options->executor;
    queue->executor_context = options->executor_context;
    queue->has_pthread = options->use_pthread && !options->executor;
    queue->attr = options->attr ? *options->attr : BTHREAD_ATTR_NORMAL;
    queue->attr.flags &= ~BTHREAD_JOINABLE; /* nobody would collect the consumers */
    int error = queue->has_pthread ? start_resident(queue) : 0;
    if (error) {
        btu_pool_free(&queues, queue);
        return error;
    }
    uint64_t version = add_to_state(queue, VERSION_STEP) & ~(VERSION_STEP - 1);
    id->value = version | pool_slot(&queues, queue);
    store_relaxed(&queue->running_id, id->value);
    return 0;
}

BTU_API int bthread_execq_stop(bthread_execq_t id)
{
    struct execq *queue = record_of(id);
    int error = acquire(queue, id);
    if (error)
        return error;
    uint64_t before = atomic_fetch_or(&queue->tasks.state, STOPPED);
    store_relaxed(&queue->running_id, 0);
    release(queue, 1);
    return before & STOPPED ? EINVAL : 0;
}

BTU_API bool bthread_execq_stopped(bthread_execq_t id)
{
    struct execq *queue = record_of(id);
    uint64_t state = queue ? load_acquire(&queue->tasks.state) : 0;
    return !is_version_of(state, id) || state & STOPPED;
}

BTU_API int bthread_execq_join(bthread_execq_t id)
{
    struct execq *queue = record_of(id);
    if (!queue)
        return EINVAL;
    uint64_t word = waitq_lock(&queue->joiners);
    uint64_t state = load_acquire(&queue->tasks.state);
    if (is_version_of(state, id))
        return waitq_unlock_and_wait(&queue->joiners, word, WAIT_AT_BACK, WAIT_QUEUE, 0,
                                     NO_DEADLINE);
    waitq_unlock(&queue->joiners, word);
    return state < VERSION_STEP ? EINVAL : 0;
}
