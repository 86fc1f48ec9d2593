/*
 * The tasks of one execution queue: their memory, their way to the consumer, and its batches.
 *
 * Producers append to a chain that hangs from `anchor`: one exchange on `tail`, then a store to the
 * old tail's link. The value of `tail` is also the consumer's state:
 *
 *   NULL      there is no consumer; the producer who replaces it must provide one
 *   &anchor   there is one, and nothing new has arrived
 *   a node    there is one, or will be; the chain ends there
 *
 * The consumer takes the whole chain by putting &anchor back, and sorts it into two private lists.
 * It may have to wait for a link whose producer is between its two steps; producers never wait.
 *
 * Barriers: links are released and acquired, and carry the tasks. Operations on `tail` do both, and
 * carry the private lists from one consumer to the next.
 */
#ifndef BTU_SYNC_EXECQ_TASKS_H
#define BTU_SYNC_EXECQ_TASKS_H

#include "base/race.h"
#include "numa/pool.h"

#include <bthread/execution_queue.h>

/* Lies right before its task. */
struct execq_node {
    _Atomic(struct execq_node *) next;
    uint32_t ticket; /* a pool slot; 0 if the task has no handle */
    bool urgent;
};

struct execq_list {
    struct execq_node *first, *last;
};

/* Constant while the queue lives. */
struct execq_type {
    struct pool *pool; /* NULL if a block is too large for the pools */
    size_t task_size;
    size_t task_offset; /* in its block; also the block's alignment */
    void (*destroy_task)(void *);
    void (*consume)(void *, bthread_execq_batch_t *);
    void *context;
};

struct execq_tasks {
    /* The consumer's; producers write here only for the first of a chain, or an urgent task. */
    struct execq_node anchor;
    struct execq_list normal, urgent;
    _Atomic uint32_t urgent_in_chain;
    /* The producers' line, which the queue's state word shares. */
    CACHE_ALIGNED _Atomic(struct execq_node *) tail;
    _Atomic uint64_t state;
};

/* 0, or EINVAL for a bad size or alignment. Sets the fields that describe memory. */
int btu_execq_lay_out(struct execq_type *type, size_t task_size, size_t task_align);

/* A task's memory, or NULL. `handle` may be NULL. */
void *btu_execq_new_task(const struct execq_type *type, bthread_execq_handle_t *handle);
void btu_execq_free_task(const struct execq_type *type, void *task);

static inline struct execq_node *execq_node_of(void *task)
{
    return (struct execq_node *)task - 1;
}

/* Returns true if the caller must provide a consumer. If not, the queue may be gone already. */
static inline bool execq_push(struct execq_tasks *tasks, void *task, bool urgent)
{
    struct execq_node *node = execq_node_of(task);
    node->urgent = urgent;
    struct execq_node *previous =
        atomic_exchange_explicit(&tasks->tail, node, memory_order_acq_rel);
    RACE_POINT();
    if (unlikely(urgent))
        atomic_fetch_add_explicit(&tasks->urgent_in_chain, 1, memory_order_relaxed);
    store_release(previous ? &previous->next : &tasks->anchor.next, node);
    return !previous;
}

/* For the consumer. Each returns how many tasks it has freed. */
size_t btu_execq_run_batch(struct execq_tasks *tasks, const struct execq_type *type);
/* `task` is the one that found no consumer. */
size_t btu_execq_run_alone(struct execq_tasks *tasks, const struct execq_type *type, void *task);

/* If no task is left, ends the caller's turn as the consumer and returns true. */
bool btu_execq_retire(struct execq_tasks *tasks);

void btu_execq_run_last_batch(const struct execq_type *type);

#endif
