#include "sync/butex.h"

#include "numa/pool.h"

#include <bthread/butex.h>

static struct pool butexes = POOL_INIT(sizeof(struct butex), CACHE_LINE);

static struct waitq *queue_of(void *butex)
{
    return &((struct butex *)butex)->queue;
}

static bool holds(void *butex, int expected)
{
    return load_acquire(&((struct butex *)butex)->value) == expected;
}

static int fail(int error)
{
    errno = error;
    return -1;
}

BTU_API void *butex_create(void)
{
    void *butex = btu_pool_alloc(&butexes);
    if (!butex)
        errno = ENOMEM;
    return butex;
}

BTU_API void butex_destroy(void *butex)
{
    if (butex)
        btu_pool_free(&butexes, butex);
}

static ALWAYS_INLINE int wait_on_one(void *butex, int expected, enum wait_place place,
                                     clockid_t clock, const struct timespec *abstime)
{
    if (!holds(butex, expected))
        return fail(EWOULDBLOCK);
    struct deadline deadline;
    int error = deadline_from_timespec(&deadline, clock, abstime);
    if (error)
        return fail(error);
    struct waitq *queue = queue_of(butex);
    RACE_POINT();
    uint64_t word = waitq_lock(queue);
    if (unlikely(!holds(butex, expected))) {
        waitq_unlock(queue, word);
        return fail(EWOULDBLOCK);
    }
    error = waitq_unlock_and_wait(queue, word, place, WAIT_BUTEX, PARK_INTERRUPTIBLE, deadline);
    return error ? fail(error) : 0;
}

BTU_API int butex_clockwait(void *butex, int expected, clockid_t clock,
                            const struct timespec *abstime)
{
    return wait_on_one(butex, expected, WAIT_AT_BACK, clock, abstime);
}

BTU_API int butex_wait(void *butex, int expected, const struct timespec *abstime)
{
    return butex_clockwait(butex, expected, CLOCK_REALTIME, abstime);
}

BTU_API int butex_wait_front(void *butex, int expected, const struct timespec *abstime)
{
    return wait_on_one(butex, expected, WAIT_IN_FRONT, CLOCK_REALTIME, abstime);
}

/* Queues one waiter on each butex, and returns how many before a word differed. */
static size_t queue_on_each(const butex_waitv_t *words, struct waiter *waiters, size_t n,
                            struct task *self)
{
    for (size_t i = 0; i < n; i++) {
        struct waitq *queue = queue_of(words[i].butex);
        waiters[i].task = self;
        waiters[i].token = (int16_t)i;
        uint64_t word = waitq_lock(queue);
        bool matches = holds(words[i].butex, words[i].expected);
        if (matches)
            wait_list_add(&queue->list, &waiters[i], WAIT_AT_BACK);
        waitq_unlock(queue, word);
        if (!matches)
            return i;
    }
    return n;
}

/* Every kind of caller stands in the same queues, and only the first waker can claim it. */
static int wait_on_many(const butex_waitv_t *words, size_t n, struct deadline deadline)
{
    struct task *self = btu_task_self();
    if (!park_prepare(self, PARK_INTERRUPTIBLE | PARK_MANY_WAKERS | park_flags_for(deadline)))
        return fail(EINTR);
    struct waiter waiters[n];
    size_t queued = queue_on_each(words, waiters, n, self);
    bool backed_out = queued < n && park_cancel(self);
    int outcome = backed_out ? -1 : waiter_park(&waiters[0], WAIT_BUTEX, deadline);
    for (size_t i = 0; i < queued; i++) {
        if ((int)i != outcome)
            btu_waitq_leave(&waiters[i]);
    }
    if (outcome >= 0)
        return outcome;
    return fail(backed_out ? EWOULDBLOCK : error_of_outcome(outcome));
}

BTU_API int butex_waitv(const butex_waitv_t *words, size_t n, clockid_t clock,
                        const struct timespec *abstime)
{
    struct deadline deadline;
    if (!words || n == 0 || n > BUTEX_WAITV_MAX ||
        deadline_from_timespec(&deadline, clock, abstime))
        return fail(EINVAL);
    bool all_match = true;
    for (size_t i = 0; i < n; i++) {
        if (!words[i].butex)
            return fail(EINVAL);
        all_match &= holds(words[i].butex, words[i].expected);
    }
    if (!all_match)
        return fail(EWOULDBLOCK);
    return deadline_has_passed(deadline) ? fail(ETIMEDOUT) : wait_on_many(words, n, deadline);
}

static ALWAYS_INLINE int wake(struct waitq *queue, size_t limit)
{
    return (int)waitq_wake_and_unlock(queue, waitq_lock(queue), limit);
}

BTU_API int butex_wake(void *butex)
{
    return wake(queue_of(butex), 1);
}

BTU_API int butex_wake_n(void *butex, size_t n)
{
    return wake(queue_of(butex), n ? n : WAKE_ALL);
}

BTU_API int butex_wake_all(void *butex)
{
    return wake(queue_of(butex), WAKE_ALL);
}

BTU_API int butex_wake_except(void *butex, bthread_t excluded)
{
    struct waitq *queue = queue_of(butex);
    struct wake_list wakes = {0};
    int woken = 0;
    uint64_t word = waitq_lock(queue);
    WAIT_LIST_FOR_EACH (waiter, &queue->list) {
        /* 0 is no bthread's id, though it is what every plain pthread has. */
        if (!excluded || task_id(waiter->task) != excluded)
            woken += wait_list_wake(&queue->list, waiter, &wakes);
    }
    waitq_unlock_and_unpark(queue, word, &wakes);
    return woken;
}

BTU_API int butex_requeue(void *from, void *to)
{
    if (from == to)
        return butex_wake(from);
    struct waitq *source = queue_of(from), *target = queue_of(to);
    uint64_t source_word, target_word;
    if ((uintptr_t)from < (uintptr_t)to) {
        source_word = waitq_lock(source);
        target_word = waitq_lock(target);
    } else {
        target_word = waitq_lock(target);
        source_word = waitq_lock(source);
    }
    struct wake_list wakes = {0};
    int woken = (int)wait_list_wake_n(&source->list, 1, &wakes);
    WAIT_LIST_FOR_EACH (waiter, &source->list)
        btu_wait_list_move(&source->list, waiter, &target->list);
    waitq_unlock(target, target_word);
    waitq_unlock_and_unpark(source, source_word, &wakes);
    return woken;
}
