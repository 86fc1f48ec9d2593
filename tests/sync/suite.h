/* What the tests of this folder share. */
#ifndef TESTS_SYNC_SUITE_H
#define TESTS_SYNC_SUITE_H

#include "party.h"
#include "queued.h"

#include <criterion/criterion.h>

/* Enough that the stackless parties of one test, which each block a worker, leave one free. */
enum { WORKERS = 4 };

#define TEST(suite, name) Test(suite, name, .timeout = 60)

/* Runs the body once for each `kind`, on the test's own thread. */
#define TEST_EACH_KIND(suite, name)                                                                \
    static void suite##_##name##_body(enum kind kind);                                             \
    TEST(suite, name)                                                                              \
    {                                                                                              \
        use_workers(WORKERS);                                                                      \
        for (enum kind kind = 0; kind < KINDS; kind++) {                                           \
            check_context(kind_name(kind));                                                        \
            suite##_##name##_body(kind);                                                           \
        }                                                                                          \
    }                                                                                              \
    static void suite##_##name##_body(enum kind kind)

/* Runs the body, which returns nothing and sees no `kind`, inside a party of each kind. */
#define TEST_AS_EACH_KIND(suite, name)                                                             \
    static void suite##_##name##_steps(void);                                                      \
    static int suite##_##name##_call(void *unused)                                                 \
    {                                                                                              \
        (void)unused;                                                                              \
        suite##_##name##_steps();                                                                  \
        return 0;                                                                                  \
    }                                                                                              \
    TEST_EACH_KIND(suite, name)                                                                    \
    {                                                                                              \
        call_as(kind, suite##_##name##_call, NULL);                                                \
    }                                                                                              \
    static void suite##_##name##_steps(void)

#endif
