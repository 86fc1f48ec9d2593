/* Runs one test body as each kind of caller that the library serves. */
#ifndef TESTS_SUPPORT_CALLERS_H
#define TESTS_SUPPORT_CALLERS_H

#include "support/support.h"

#include <bthread/bthread.h>
#include <criterion/criterion.h>

typedef enum { CALLER_BTHREAD, CALLER_STACKLESS, CALLER_PTHREAD } caller_t;

typedef struct {
    void (*body)(caller_t);
    caller_t caller;
    bool finished;
} caller_job_t;

static inline void *caller_main(void *arg)
{
    caller_job_t *job = (caller_job_t *)arg;
    job->body(job->caller);
    job->finished = true;
    return NULL;
}

/* Calls body as that kind of caller and waits for it. Call it from a plain pthread. */
static inline void run_as(caller_t caller, void (*body)(caller_t))
{
    static const char *const names[] = {"as a bthread", "as a stackless bthread", "as a pthread"};
    caller_job_t job = {body, caller, false};

    check_context(names[caller]);
    if (caller == CALLER_PTHREAD) {
        caller_main(&job);
    } else {
        const bthread_attr_t *attr = caller == CALLER_STACKLESS ? &BTHREAD_ATTR_PTHREAD : NULL;
        bthread_t id;
        CHECK_OK(bthread_start_background(&id, attr, caller_main, &job));
        CHECK_OK(bthread_join(id, NULL));
    }
    CHECK(job.finished);
}

/*
 * TEST_EACH_CALLER(mutex, excludes) { ... } defines mutex/excludes_bthread, _stackless and
 * _pthread, each in a process of its own. The body sees `caller`, and checks with CHECK rather than
 * cr_assert.
 */
#define TEST_EACH_CALLER(suite, name)                                                              \
    static void suite##_##name##_body(caller_t caller);                                            \
    TEST_AS_CALLER(suite, name##_bthread, CALLER_BTHREAD, suite##_##name##_body)                   \
    TEST_AS_CALLER(suite, name##_stackless, CALLER_STACKLESS, suite##_##name##_body)               \
    TEST_AS_CALLER(suite, name##_pthread, CALLER_PTHREAD, suite##_##name##_body)                   \
    static void suite##_##name##_body(__attribute__((unused)) caller_t caller)

#define TEST_AS_CALLER(suite, name, caller, body)                                                  \
    Test(suite, name, .timeout = 60)                                                               \
    {                                                                                              \
        run_as(caller, body);                                                                      \
    }

#endif
