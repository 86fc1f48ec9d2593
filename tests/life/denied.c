/* Under a seccomp filter the results are the same, and nothing is printed. */
#include "life/life.h"

#include <bthread/io.h>
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

TestSuite(denied, .timeout = 120);

static const char *const features[] = {
    "io_uring", "futex2", "membarrier", "numa", "madvise", "io_uring,futex2,membarrier,numa",
};

struct denial {
    const char *features;
    int error;
    bool after_first_use;
};

static void work_under_filter(void *argument)
{
    const struct denial *denial = argument;
    check_context(denial->features);
    configure("concurrency", "3");
    configure("io", "auto");
    if (denial->after_first_use)
        CHECK_OK(use_everything());
    CHECK_OK(deny_features(denial->features, denial->error));
    for (int i = 0; i < 5; i++)
        CHECK_OK(use_everything());

    bthread_sem_t empty = {0};
    struct timespec due = deadline_in_us(CLOCK_MONOTONIC, 200);
    CHECK_EQ(bthread_sem_clockwait(&empty, CLOCK_MONOTONIC, &due), ETIMEDOUT);
    if (strstr(denial->features, "io_uring") && !denial->after_first_use)
        CHECK(strcmp(bthread_io_backend(), "threads") == 0);
}

static void check_each_feature(int error, bool after_first_use)
{
    for (size_t i = 0; i < ARRAY_LENGTH(features); i++) {
        struct denial denial = {features[i], error, after_first_use};
        child_t child = run_in_child(work_under_filter, &denial);
        CHECK_CHILD_OK(child);
        CHECK(!child.out[0] && !child.err[0]);
    }
}

Test(denied, as_by_a_container)
{
    check_each_feature(EPERM, false);
}

Test(denied, as_by_an_old_kernel)
{
    check_each_feature(ENOSYS, false);
}

Test(denied, by_a_sandbox_entered_after_first_use)
{
    check_each_feature(EPERM, true);
}
