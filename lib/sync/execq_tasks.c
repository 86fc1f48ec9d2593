#include "sync/execq_tasks.h"

#include "base/spin.h"

#include <stdlib.h>

/* Tickets. A task that can be cancelled has one: a version in the high half, and these in the low.
 * Unlike a task's memory, it can always be read through a stale handle. */

enum ticket_state { TICKET_VOID, TICKET_WAITING, TICKET_TAKEN };

#define VERSION_MASK (~(uint64_t)UINT32_MAX)

static struct pool tickets = POOL_INIT(sizeof(uint64_t), sizeof(uint64_t));

/* Returns its slot, or 0. */
static uint32_t issue_ticket(bthread_execq_handle_t *handle)
{
    _Atomic uint64_t *ticket = btu_pool_alloc(&tickets);
    if (!ticket)
        return 0;
    uint64_t version = load_relaxed(ticket) & VERSION_MASK;
    uint32_t slot = pool_slot(&tickets, (void *)ticket);
    store_release(ticket, version | TICKET_WAITING);
    handle->value = version | slot;
    return slot;
}

/* False if the task was cancelled. */
static bool take_ticket(uint32_t slot)
{
    _Atomic uint64_t *ticket = pool_at(&tickets, slot);
    uint64_t version = load_relaxed(ticket) & VERSION_MASK, waiting = version | TICKET_WAITING;
    return atomic_compare_exchange_strong(ticket, &waiting, version | TICKET_TAKEN);
}

static void retire_ticket(uint32_t slot)
{
    _Atomic uint64_t *ticket = pool_at(&tickets, slot);
    uint64_t next_version = (load_relaxed(ticket) | UINT32_MAX) + 1;
    store_release(ticket, next_version | TICKET_VOID);
    btu_pool_free(&tickets, (void *)ticket);
}

BTU_API int bthread_execq_cancel(bthread_execq_handle_t handle)
{
    _Atomic uint64_t *ticket = pool_at(&tickets, (uint32_t)handle.value);
    if (!ticket)
        return -1;
    uint64_t version = handle.value & VERSION_MASK, seen = version | TICKET_WAITING;
    if (atomic_compare_exchange_strong(ticket, &seen, version | TICKET_VOID))
        return 0;
    return seen == (version | TICKET_TAKEN) ? 1 : -1;
}

/* Memory */

static struct pool blocks[] = {POOL_INIT(32, 32), POOL_INIT(64, 64), POOL_INIT(128, 64),
                               POOL_INIT(256, 64)};

_Static_assert(sizeof(struct execq_node) == _Alignof(max_align_t), "tasks are aligned as malloc's");

int btu_execq_lay_out(struct execq_type *type, size_t task_size, size_t task_align)
{
    if ((task_align & (task_align - 1)) != 0 || task_align > INT32_MAX || task_size > INT32_MAX)
        return EINVAL;
    type->task_size = task_size;
    type->task_offset = max_u64(task_align, sizeof(struct execq_node));
    type->pool = NULL;
    for (size_t i = 0; i < ARRAY_LENGTH(blocks) && !type->pool; i++) {
        if (type->task_offset <= CACHE_LINE && type->task_offset + task_size <= blocks[i].size)
            type->pool = &blocks[i];
    }
    return 0;
}

static SLOW_PATH void *new_large_block(const struct execq_type *type)
{
    void *block;
    return posix_memalign(&block, type->task_offset, type->task_offset + type->task_size) == 0
               ? block
               : NULL;
}

void *btu_execq_new_task(const struct execq_type *type, bthread_execq_handle_t *handle)
{
    char *block = likely(type->pool) ? btu_pool_alloc(type->pool) : new_large_block(type);
    if (unlikely(!block))
        return NULL;
    void *task = block + type->task_offset;
    struct execq_node *node = execq_node_of(task);
    store_relaxed(&node->next, NULL);
    node->ticket = handle ? issue_ticket(handle) : 0;
    if (unlikely(handle && !node->ticket)) {
        btu_execq_free_task(type, task);
        return NULL;
    }
    return task;
}

void btu_execq_free_task(const struct execq_type *type, void *task)
{
    uint32_t ticket = execq_node_of(task)->ticket;
    if (unlikely(ticket))
        retire_ticket(ticket);
    void *block = (char *)task - type->task_offset;
    if (likely(type->pool))
        btu_pool_free(type->pool, block);
    else
        free(block);
}

/* From the chain to the private lists */

static struct execq_node *await_link(struct execq_node *node)
{
    for (unsigned steps = 0;; btu_spin_wait(&steps)) {
        struct execq_node *next = load_acquire(&node->next);
        if (likely(next))
            return next;
    }
}

static void append(struct execq_list *list, struct execq_node *node)
{
    store_relaxed(&node->next, NULL);
    if (list->first)
        store_relaxed(&list->last->next, node);
    else
        list->first = node;
    list->last = node;
}

static void collect(struct execq_tasks *tasks)
{
    if (load_relaxed(&tasks->tail) == &tasks->anchor)
        return;
    struct execq_node *node = await_link(&tasks->anchor);
    store_relaxed(&tasks->anchor.next, NULL);
    RACE_POINT();
    struct execq_node *last =
        atomic_exchange_explicit(&tasks->tail, &tasks->anchor, memory_order_acq_rel);
    while (node) {
        struct execq_node *next = node == last ? NULL : await_link(node);
        if (unlikely(node->urgent))
            atomic_fetch_sub_explicit(&tasks->urgent_in_chain, 1, memory_order_relaxed);
        append(node->urgent ? &tasks->urgent : &tasks->normal, node);
        node = next;
    }
}

bool btu_execq_retire(struct execq_tasks *tasks)
{
    struct execq_node *nothing_new = &tasks->anchor;
    RACE_POINT();
    return !tasks->normal.first && !tasks->urgent.first &&
           atomic_compare_exchange_strong_explicit(&tasks->tail, &nothing_new, NULL,
                                                   memory_order_acq_rel, memory_order_relaxed);
}

/* Batches */

struct bthread_execq_batch {
    struct execq_node *first; /* taken, but not handed out yet */
    struct execq_node *rest;  /* not taken */
    /* The batch ends once this is not 0. NULL in the last batch. */
    const _Atomic uint32_t *cut_short;
};

static const _Atomic uint32_t always = 1, never = 0;

/* Passes over cancelled tasks. */
static struct execq_node *take(struct bthread_execq_batch *batch)
{
    for (struct execq_node *node = batch->rest; node; node = batch->rest) {
        batch->rest = load_relaxed(&node->next);
        if (likely(!node->ticket) || take_ticket(node->ticket))
            return node;
    }
    return NULL;
}

BTU_API void *bthread_execq_next(bthread_execq_batch_t *batch)
{
    struct execq_node *node = batch->first;
    if (node)
        batch->first = NULL;
    else if (batch->rest && !load_relaxed(batch->cut_short))
        node = take(batch);
    return node ? node + 1 : NULL;
}

BTU_API bool bthread_execq_is_last(const bthread_execq_batch_t *batch)
{
    return !batch->cut_short;
}

static size_t run(struct execq_list *list, const struct execq_type *type,
                  const _Atomic uint32_t *cut_short)
{
    struct bthread_execq_batch batch = {.rest = list->first, .cut_short = cut_short};
    batch.first = take(&batch);
    if (batch.first)
        type->consume(type->context, &batch);

    size_t count = 0;
    for (struct execq_node *node = list->first, *next; node != batch.rest; node = next, count++) {
        next = load_relaxed(&node->next);
        if (type->destroy_task)
            type->destroy_task(node + 1);
        btu_execq_free_task(type, node + 1);
    }
    list->first = batch.rest;
    return count;
}

size_t btu_execq_run_batch(struct execq_tasks *tasks, const struct execq_type *type)
{
    collect(tasks);
    if (tasks->urgent.first)
        return run(&tasks->urgent, type, &never);
    return run(&tasks->normal, type, &tasks->urgent_in_chain);
}

size_t btu_execq_run_alone(struct execq_tasks *tasks, const struct execq_type *type, void *task)
{
    collect(tasks);
    return run(execq_node_of(task)->urgent ? &tasks->urgent : &tasks->normal, type, &always);
}

void btu_execq_run_last_batch(const struct execq_type *type)
{
    struct bthread_execq_batch batch = {0};
    type->consume(type->context, &batch);
}
