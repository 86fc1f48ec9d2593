/* A queue with many producers and one consumer at a time, which takes its tasks in batches.
 *
 * The consumer starts when the queue gets a task and ends when it has drained. Calls return 0 or an
 * errno value unless noted; EINVAL once the queue has been stopped.
 */
#ifndef BTHREAD_URING_EXECUTION_QUEUE_H
#define BTHREAD_URING_EXECUTION_QUEUE_H

#include <bthread/bthread.h>

/* Runs before waiting normal tasks, and ends the running normal batch at its next step. */
#define BTHREAD_EXECQ_URGENT 1U
/* If the queue is idle, the producer runs this one task itself. */
#define BTHREAD_EXECQ_IN_PLACE 2U

typedef struct bthread_execq_batch bthread_execq_batch_t;

BTHREAD_BEGIN_NAMESPACE

/* Names a queue. 0 names none, and a stale value is harmless. */
typedef struct bthread_execq_t {
    uint64_t value;
} bthread_execq_t;

/* Names a task, likewise. */
typedef struct bthread_execq_handle_t {
    uint64_t value;
} bthread_execq_handle_t;

/* Zeroed options are the defaults. If the consumer cannot be started, the producer does its work.
 */
typedef struct bthread_execq_options_t {
    const bthread_attr_t *attr; /* of the consumer bthread; copied */
    bool use_pthread;           /* consume on one resident pthread instead */
    /* Overrides both: arranges a call of fn(arg) and returns 0. */
    int (*executor)(void *executor_context, void *(*fn)(void *), void *arg);
    void *executor_context;
    size_t task_align;                /* a power of two; 0 means as malloc */
    void (*destroy_task)(void *task); /* called after the task's batch, even if it was cancelled */
} bthread_execq_options_t;

BTHREAD_END_NAMESPACE

BTHREAD_BEGIN_DECLS

/* Each task is task_size bytes. options may be NULL. */
int bthread_execq_start(bthread_execq_t *queue, size_t task_size,
                        const bthread_execq_options_t *options,
                        void (*consume)(void *context, bthread_execq_batch_t *batch), void *context)
    BTHREAD_LINK(bthread_execq_start);
/* Queued tasks still run. Then, once no reference is left, consume gets one last, empty batch. */
int bthread_execq_stop(bthread_execq_t queue) BTHREAD_LINK(bthread_execq_stop);
/* Parks until that last call has returned; 0 if it already has. */
int bthread_execq_join(bthread_execq_t queue) BTHREAD_LINK(bthread_execq_join);
bool bthread_execq_stopped(bthread_execq_t queue) BTHREAD_LINK(bthread_execq_stopped);

/* Queues a copy of the task without waiting for anybody. handle may be NULL. */
int bthread_execq_submit(bthread_execq_t queue, const void *task, unsigned flags,
                         bthread_execq_handle_t *handle) BTHREAD_LINK(bthread_execq_submit);
/* The same in steps, to build a task where it will stay: reserve, then commit or abandon. */
int bthread_execq_reserve(bthread_execq_t queue, void **task, bthread_execq_handle_t *handle)
    BTHREAD_LINK(bthread_execq_reserve);
void bthread_execq_commit(bthread_execq_t queue, void *task, unsigned flags)
    BTHREAD_LINK(bthread_execq_commit);
void bthread_execq_abandon(bthread_execq_t queue, void *task) BTHREAD_LINK(bthread_execq_abandon);
/* 0: cancelled. 1: the running batch has taken it. -1: it is done, cancelled or unknown. */
int bthread_execq_cancel(bthread_execq_handle_t handle) BTHREAD_LINK(bthread_execq_cancel);

/* A reference holds back the last batch, and so keeps the context alive. context may be NULL. */
int bthread_execq_acquire(bthread_execq_t queue, void **context)
    BTHREAD_LINK(bthread_execq_acquire);
void bthread_execq_release(bthread_execq_t queue) BTHREAD_LINK(bthread_execq_release);

/* The batch's next task, or NULL. Tasks stay valid until consume returns. Those that it leaves come
 * again, except that the first of a batch always counts as taken. */
void *bthread_execq_next(bthread_execq_batch_t *batch) BTHREAD_LINK(bthread_execq_next);
bool bthread_execq_is_last(const bthread_execq_batch_t *batch) BTHREAD_LINK(bthread_execq_is_last);

BTHREAD_END_DECLS

#ifdef __cplusplus
#include <bthread/execution_queue_inl.h>
#endif

#endif
