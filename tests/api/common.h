/* Small helpers for the tests of this folder, in C and C++. */
#ifndef TESTS_API_COMMON_H
#define TESTS_API_COMMON_H

#include "support/callers.h"

#include <bthread/countdown_event.h>
#include <bthread/unstable.h>

/* Longer than any test may take: a sleep of this length ends only by an interrupt. */
#define FOREVER_US 3600000000ULL

static inline bthread_t start_with(const bthread_attr_t *attr, void *(*fn)(void *), void *arg)
{
    bthread_t id = INVALID_BTHREAD;
    CHECK_OK(bthread_start_background(&id, attr, fn, arg));
    return id;
}

static inline bthread_t start(void *(*fn)(void *), void *arg)
{
    return start_with(NULL, fn, arg);
}

static inline void *join(bthread_t id)
{
    void *result = &result;
    CHECK_OK(bthread_join(id, &result));
    return result;
}

static inline bthread_attr_t attr_with(unsigned flags)
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    attr.flags = flags;
    return attr;
}

/* A one-way signal between two threads. A zeroed bthread_sem_t is closed. */
static inline void open_gate(bthread_sem_t *gate)
{
    CHECK_OK(bthread_sem_post(gate));
}

static inline void pass_gate(bthread_sem_t *gate)
{
    CHECK_OK(bthread_sem_wait(gate));
}

/* Bodies for threads. */
static inline void *echo(void *arg)
{
    return arg;
}

static inline void *wait_at_gate(void *gate)
{
    pass_gate((bthread_sem_t *)gate);
    return gate;
}

/* Makes it likely that the others have parked. No test may depend on that. */
static inline void let_others_park(void)
{
    CHECK_OK(bthread_usleep(1000));
}

static inline void run_and_join_pthread(void *(*fn)(void *), void *arg)
{
    pthread_t thread;
    CHECK_OK(pthread_create(&thread, NULL, fn, arg));
    CHECK_OK(pthread_join(thread, NULL));
}

/* Runs fn(arg) on a new thread of that kind, until it has ended. */
static inline void run_thread_of_kind(caller_t kind, void *(*fn)(void *), void *arg)
{
    if (kind == CALLER_PTHREAD)
        run_and_join_pthread(fn, arg);
    else
        join(start_with(kind == CALLER_STACKLESS ? &BTHREAD_ATTR_PTHREAD : NULL, fn, arg));
}

#endif
