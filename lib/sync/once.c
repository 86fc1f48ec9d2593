/* One-time initialisation. As with pthread_once, a routine that throws or exits does not count, nor
 * does one that a fork left behind: the next caller runs it again. */
#include "sync/waitq.h"

#include <bthread/bthread.h>

#define ONCE_RUNNING WAITQ_THREAD_FLAG(0)
#define ONCE_DONE WAITQ_OBJECT_FLAG(0)

struct once {
    struct waitq queue;
    struct task *runner;
};

ASSERT_FITS(struct once, bthread_once_t);

struct attempt {
    struct waitq *queue;
    bool returned;
};

static void end_attempt(const struct attempt *attempt)
{
    uint64_t word = waitq_lock(attempt->queue) & ~ONCE_RUNNING;
    waitq_wake_and_unlock(attempt->queue, attempt->returned ? word | ONCE_DONE : word, WAKE_ALL);
}

static SLOW_PATH int run_or_wait(struct once *once, void (*routine)(void))
{
    struct waitq *queue = &once->queue;
    struct task *self = btu_task_self();
    uint64_t word;
    while (((word = waitq_lock(queue)) & ONCE_RUNNING) && once->runner != self)
        waitq_unlock_and_wait(queue, word, WAIT_AT_BACK, WAIT_ONCE, 0, NO_DEADLINE);
    if (word & (ONCE_DONE | ONCE_RUNNING)) {
        waitq_unlock(queue, word);
        return word & ONCE_DONE ? 0 : EDEADLK;
    }
    once->runner = self;
    waitq_unlock(queue, word | ONCE_RUNNING);

    __attribute__((cleanup(end_attempt))) struct attempt attempt = {queue, false};
    routine();
    attempt.returned = true;
    return 0;
}

BTU_API int bthread_once(bthread_once_t *once, void (*routine)(void))
{
    struct once *inner = (struct once *)once;
    if (likely(load_acquire(&inner->queue.word) & ONCE_DONE))
        return 0;
    return routine ? run_or_wait(inner, routine) : EINVAL;
}
