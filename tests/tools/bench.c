/* bthread-bench's arithmetic and its child processes. bench.py tests the program as a whole. */
#include "../tools/bench/workloads/isolate.h"
#include "../tools/bench/workloads/samples.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <math.h>
#include <signal.h>
#include <string.h>

TestSuite(bench, .timeout = 60);

Test(bench, percentiles_go_by_nearest_rank)
{
    int64_t samples[1000];
    for (int i = 0; i < 1000; i++)
        samples[i] = 1000 - i;
    samples_sort(samples, 1000);
    CHECK_EQ(samples_percentile(samples, 1000, 0), 1);
    CHECK_EQ(samples_percentile(samples, 1000, 50), 500);
    CHECK_EQ(samples_percentile(samples, 1000, 99), 990);
    CHECK_EQ(samples_percentile(samples, 1000, 99.9), 999);
    CHECK_EQ(samples_percentile(samples, 1000, 100), 1000);
    CHECK(isnan(samples_percentile(samples, 0, 50)));
}

Test(bench, a_percentile_is_the_least_sample_that_covers_its_share)
{
    rng_t rng = rng_stream(0);
    for (int trial = 0; trial < 500; trial++) {
        int64_t samples[200];
        size_t count = 1 + rng_below(&rng, 200);
        for (size_t i = 0; i < count; i++)
            samples[i] = ((int64_t)rng_below(&rng, 50) - 10) * (INT64_C(1) << 32);
        samples_sort(samples, count);
        size_t permille = 1 + rng_below(&rng, 1000);
        int64_t found = (int64_t)samples_percentile(samples, count, (double)permille / 10);
        size_t below = 0;
        size_t covered = 0;
        for (size_t i = 0; i < count; i++) {
            below += samples[i] < found;
            covered += samples[i] <= found;
        }
        CHECK_GE(1000 * covered, permille * count);
        CHECK_LT(1000 * below, permille * count);
    }
}

enum ending { RETURNS, FAILS, IS_KILLED, RUNS_LATE };

static void end_as_told(void *data)
{
    int ending = *(int *)data;
    *(int *)data = 42;
    if (ending == FAILS)
        isolate_fail("the call", ENOENT);
    if (ending != RETURNS)
        raise(ending == IS_KILLED ? SIGKILL : SIGALRM);
}

Test(bench, only_a_child_that_finishes_gives_a_result)
{
    static const char *const errors[] = {"", "the call: No such file or directory", "died: Killed",
                                         "did not finish in 30 s"};
    for (int ending = RETURNS; ending <= RUNS_LATE; ending++) {
        int data = ending;
        char error[100] = "";
        CHECK_EQ(isolate_run(end_as_told, &data, sizeof data, 30, error, sizeof error),
                 ending == RETURNS);
        CHECK_EQ(data, ending == RETURNS ? 42 : ending);
        cr_assert_str_eq(error, errors[ending]);
    }
}
