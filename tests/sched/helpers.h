/* Shared by the scheduler's tests. */
#ifndef TESTS_SCHED_HELPERS_H
#define TESTS_SCHED_HELPERS_H

#include "base/sanitizer.h"
#include "support/support.h"

#include <bthread/bthread.h>
#include <bthread/stats.h>
#include <bthread/unstable.h>
#include <criterion/criterion.h>

static inline void use_workers(int workers)
{
    CHECK_OK(bthread_setconcurrency(workers));
}

static inline bthread_t start_with(const bthread_attr_t *attr, void *(*function)(void *),
                                   void *argument)
{
    bthread_t id = 0;
    CHECK_OK(bthread_start_background(&id, attr, function, argument));
    return id;
}

static inline bthread_t start(void *(*function)(void *), void *argument)
{
    return start_with(NULL, function, argument);
}

static inline bthread_t start_flagged(unsigned flags, void *(*function)(void *), void *argument)
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    attr.flags |= flags;
    return start_with(&attr, function, argument);
}

static inline void join(bthread_t id)
{
    CHECK_OK(bthread_join(id, NULL));
}

static inline void run(void *(*function)(void *), void *argument)
{
    join(start(function, argument));
}

static inline uint64_t statistic(const char *name)
{
    uint64_t value = 0;
    CHECK_OK(bthread_stat(name, BTHREAD_NODE_ANY, &value));
    return value;
}

/* `counter` is an _Atomic long. */
static inline void *increment(void *counter)
{
    ++*(_Atomic long *)counter;
    return NULL;
}

/* Keeps the worker, without ever calling the library, until the counter has reached `value`. */
static inline void spin_until(const _Atomic long *counter, long value)
{
    int64_t began = now_ns();
    while (*counter < value) {
        CHECK_LT(elapsed_us(began), 20000000);
        if (elapsed_us(began) > 50)
            sched_yield(); /* there may be only one CPU */
    }
}

#endif
