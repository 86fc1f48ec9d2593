/* The sanitizers and valgrind: silent on a clean program, and not on a planted fault. */
#include "life/life.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

TestSuite(checkers, .timeout = 120);

static child_t play(const char *scene)
{
    return run_program((const char *[]){build_path("tests/life/subject"), scene, NULL});
}

static void check_is_silent(child_t child)
{
    CHECK_CHILD_OK(child);
    if (child.err[0])
        FAIL("it printed: %s", child.err);
}

static void check_reports(child_t child, const char *fault, const char *function)
{
    CHECK_CONTAINS(child.err, fault);
    CHECK_CONTAINS(child.err, function);
    CHECK_NE(child.exit_code, 0);
}

Test(checkers, a_clean_program_is_silent)
{
    check_is_silent(play("clean"));
}

#if BTU_TSAN
Test(checkers, thread_sanitizer_reports_a_race)
{
    check_reports(play("race"), "ThreadSanitizer: data race", "subject.c");
}
#elif BTU_ASAN
Test(checkers, address_sanitizer_reports_overruns)
{
    check_reports(play("stack-overrun"), "stack-buffer-overflow", "overrun_array");
    check_reports(play("heap-overrun"), "heap-buffer-overflow", "overrun_block");
}

Test(checkers, leak_sanitizer_reports_a_leak)
{
    check_reports(play("leak"), "detected memory leaks", "lose_blocks");
}

Test(checkers, leak_sanitizer_sees_pointers_on_parked_stacks)
{
    check_is_silent(play("parked-owners"));
    CHECK_OK(setenv("ASAN_OPTIONS", "detect_stack_use_after_return=1", 1));
    check_is_silent(play("parked-owners"));
}
#else
static child_t play_under_valgrind(const char *scene)
{
    child_t child = run_program((const char *[]){"valgrind", "--quiet", "--error-exitcode=9",
                                                 "--vgdb=no", "--read-inline-info=no",
                                                 build_path("tests/life/subject"), scene, NULL});
    if (child.exit_code == 127)
        cr_skip_test("valgrind is not installed");
    if (strstr(child.err, "debuginfo reader") || strstr(child.err, "unhandled dwarf"))
        cr_skip_test("this valgrind cannot read this compiler's debug information");
    return child;
}

Test(checkers, valgrind_is_silent_on_a_clean_program)
{
    check_is_silent(play_under_valgrind("clean"));
}

Test(checkers, valgrind_reports_an_overrun)
{
    check_reports(play_under_valgrind("heap-overrun"), "Invalid write of size 1", "overrun_block");
}
#endif
