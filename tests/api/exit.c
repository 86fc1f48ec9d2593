/* bthread_exit from C. The suite is built with -fexceptions; build_modes.sh covers plain C. */
#include "api/common.h"

#include <string.h>

TestSuite(exit, .timeout = 60);

static char steps[8];

static void note(void *step)
{
    bthread_usleep(100); /* a handler may park */
    strncat(steps, step, 1);
}

static void note_variable(char **step)
{
    note(*step);
}

static __attribute__((noinline)) void exit_from_depth(void *result)
{
    __attribute__((cleanup(note_variable), unused)) char *inner = "a";
    bthread_exit(result);
}

/* What pthread_cleanup_push becomes in a file built without -fexceptions. */
static __attribute__((noinline)) void exit_through_plain_c(void *result)
{
    struct _pthread_cleanup_buffer record;
    bthread_cleanup_register(&record, note, "b");
    exit_from_depth(result);
    bthread_cleanup_unregister(&record, false);
}

static void *exit_through_handlers(void *key)
{
    CHECK_OK(bthread_setspecific(*(bthread_key_t *)key, "d"));
    pthread_cleanup_push(note, "c");
    exit_through_plain_c(steps);
    pthread_cleanup_pop(0);
    FAIL("bthread_exit returned");
}

TEST_EACH_CALLER(exit, runs_cleanup_handlers_then_key_destructors)
{
    bthread_key_t key;
    CHECK_OK(bthread_key_create(&key, note));
    for (int round = 0; round < 3; round++) {
        steps[0] = '\0';
        run_thread_of_kind(caller, exit_through_handlers, &key);
        CHECK(strcmp(steps, "abcd") == 0);
    }
}

static void *exit_with(void *result)
{
    bthread_exit(result);
}

Test(exit, value_reaches_only_the_joiner_of_a_joinable)
{
    bthread_attr_t attr = attr_with(BTHREAD_JOINABLE);
    CHECK(join(start_with(&attr, exit_with, steps)) == steps);
    CHECK(join(start(exit_with, steps)) == NULL);

    pthread_t thread;
    void *result = NULL;
    CHECK_OK(pthread_create(&thread, NULL, exit_with, steps));
    CHECK_OK(pthread_join(thread, &result));
    CHECK(result == steps);
}
