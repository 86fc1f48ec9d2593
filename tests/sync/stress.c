/* Brief runs of the stress program. */
#include "suite.h"

#include <string.h>

static void run_stress(const char *workers)
{
    child_t child = run_program((const char *[]){build_path("tests/sync/stress/stress"),
                                                 "--seconds", "0.3", "--workers", workers, NULL});
    CHECK_CHILD_OK(child);
    CHECK(strstr(child.out, "passed"));
}

TEST(stress, on_1_worker)
{
    run_stress("1");
}

TEST(stress, on_2_workers)
{
    run_stress("2");
}

TEST(stress, on_8_workers)
{
    run_stress("8");
}
