/* A bthread that outgrows its stack dies at the guard, and is named. */
#include "life/life.h"
#include "numa/guard.h"
#include "numa/machine.h"
#include "numa/map_reserve.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

TestSuite(overflow, .timeout = 120);

enum { SMALL_STACK = 32 * 1024, HANDLER_EXIT_CODE = 7 };

static volatile bool for_ever = true;

static OPAQUE void *recurse(void *each_step)
{
    volatile char frame[64] = {0};
    if (each_step)
        ((body_t *)each_step)(NULL);
    if (for_ever)
        recurse(each_step);
    return frame[0] ? each_step : NULL;
}

struct victim {
    body_t *body;
    void *argument;
    bthread_attr_t attr;
    void (*prepare)(void);
};

static void run_victim(void *argument)
{
    struct victim *victim = argument;
    configure("concurrency", "2");
    signal(SIGSEGV, SIG_DFL); /* a sanitizer's handler would be left alone */
    if (victim->prepare)
        victim->prepare();
    if (!victim->attr.stack_type)
        victim->attr.stack_type = BTHREAD_STACKTYPE_SMALL;
    bthread_attr_set_name(&victim->attr, "victim");
    run(&victim->attr, victim->body, victim->argument);
}

static const char *check_dies_at_guard(void (*program)(void *), void *argument)
{
    child_t child = run_in_child(program, argument);
    CHECK_CONTAINS(child.err, "stack overflow in bthread ");
    CHECK_CONTAINS(child.err, "\"victim\"");
    CHECK_EQ(child.signal, SIGSEGV);
    return child.err;
}

static const char *check_overflows(struct victim victim)
{
    return check_dies_at_guard(run_victim, &victim);
}

Test(overflow, the_message_gives_the_stack_size)
{
    CHECK_CONTAINS(check_overflows((struct victim){.body = recurse}), "32768 bytes");
    CHECK_CONTAINS(check_overflows((struct victim){.body = recurse, .attr.stack_size = 256 << 10}),
                   "256 KiB");
}

static void skip_under_thread_sanitizer(void)
{
    if (BTU_TSAN)
        cr_skip_test("the overflow would happen inside ThreadSanitizer");
}

Test(overflow, on_the_workers_own_stack)
{
    skip_under_thread_sanitizer();
    check_overflows((struct victim){.body = recurse, .attr.stack_type = BTHREAD_STACKTYPE_PTHREAD});
}

static OPAQUE void *use_large_frame(void *unused)
{
    volatile char frame[40 * SMALL_STACK];
    size_t lowest = !for_ever; /* with a constant index, clang keeps only that byte */
    frame[lowest] = 1;
    return frame[lowest] ? unused : NULL;
}

Test(overflow, by_a_frame_larger_than_stack_and_guard)
{
    check_overflows((struct victim){.body = use_large_frame});
}

/* As a large frame does in code that was compiled without stack probes. */
static UNSANITIZED void *leap(void *unused)
{
    ((volatile char *)__builtin_frame_address(0))[-SMALL_STACK - 48 * 1024] = 1;
    return unused;
}

Test(overflow, by_a_leap_over_many_pages)
{
    check_overflows((struct victim){.body = leap});
}

static void *switch_away(void *unused)
{
    bthread_t id;
    CHECK_OK(bthread_start_urgent(&id, NULL, do_nothing, NULL));
    return unused;
}

Test(overflow, inside_the_scheduler)
{
    skip_under_thread_sanitizer();
    check_overflows((struct victim){.body = recurse, .argument = switch_away});
}

static void overflow_in_child(void *unused)
{
    recurse(unused);
}

static void *fork_and_overflow(void *unused)
{
    check_dies_at_guard(overflow_in_child, unused);
    return unused;
}

Test(overflow, in_the_child_of_a_bthread_that_forks)
{
    skip_under_thread_sanitizer();
    CHECK_CHILD_OK(run_in_child(run_victim, &(struct victim){.body = fork_and_overflow}));
}

static void ignore(int signal)
{
    (void)signal;
}

static void *take_signal(void *unused)
{
    signal(SIGUSR1, ignore);
    raise(SIGUSR1);
    return unused;
}

Test(overflow, by_the_frame_of_a_signal)
{
    skip_under_thread_sanitizer();
    check_overflows((struct victim){.body = recurse, .argument = take_signal});
}

static void deny_guard_markers(void)
{
    CHECK_OK(deny_features("madvise", EINVAL));
}

Test(overflow, without_guard_markers)
{
    check_overflows((struct victim){.body = recurse, .prepare = deny_guard_markers});
}

static void make_guards_float(void)
{
    deny_guard_markers();
    btu_guards_refund((size_t)-btu_guard_support()->budget);
}

enum { RECENT_MAPPINGS = 8 };

/* Neighbours differ, so that the kernel cannot merge them. Returns the last few. */
static void **use_up_mappings(void)
{
    static void *recent[RECENT_MAPPINGS];
    static unsigned count;
    for (void *page; (page = mmap(NULL, 1, count % 2 ? PROT_READ : PROT_NONE,
                                  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0)) != MAP_FAILED;)
        recent[count++ % RECENT_MAPPINGS] = page;
    return recent;
}

static void skip_unless_mappings_can_run_out(void)
{
    if (IS_SANITIZED)
        cr_skip_test("the sanitizer needs mappings of its own");
    long long limit = 0;
    btu_read_numbers("/proc/sys/vm", "max_map_count", &limit, 1);
    if (limit > 1 << 21)
        cr_skip_test("vm.max_map_count is too large to use up");
}

static struct gate resumption;

static void *leap_once_resumed(void *unused)
{
    wait_at_gate(&resumption);
    return leap(unused);
}

/* On return, a bthread is parked without its guard, and the process can map nothing. */
static bthread_t park_victim_and_use_up_mappings(void)
{
    configure("concurrency", "1");
    make_guards_float();
    bthread_attr_t attr = BTHREAD_ATTR_SMALL;
    bthread_attr_set_name(&attr, "victim");
    bthread_t victim = start(&attr, leap_once_resumed, NULL);
    WAIT_UNTIL(resumption.arrived == 1);
    run(&BTHREAD_ATTR_PTHREAD, do_nothing, NULL);
    use_up_mappings();
    return victim;
}

static void resume_without_mappings(void *unused)
{
    bthread_t victim = park_victim_and_use_up_mappings();
    CHECK_OK(bthread_sem_post(&resumption.passes));
    CHECK_OK(bthread_join(victim, unused));
}

Test(overflow, when_the_program_has_used_up_the_mappings)
{
    skip_unless_mappings_can_run_out();
    check_dies_at_guard(resume_without_mappings, NULL);
}

static void *free_mappings(void *pages)
{
    CHECK_EQ(write(STDERR_FILENO, "others ran\n", 11), 11);
    for (int i = 0; i < RECENT_MAPPINGS; i++)
        CHECK_OK(munmap(((void **)pages)[i], 1));
    return NULL;
}

static void resume_without_reserve(void *unused)
{
    bthread_t victim = park_victim_and_use_up_mappings();
    while (btu_map_reserve_spend())
        continue;
    void **pages = use_up_mappings();
    CHECK_OK(bthread_sem_post(&resumption.passes));
    start(&BTHREAD_ATTR_PTHREAD, free_mappings, pages);
    CHECK_OK(bthread_join(victim, unused));
}

Test(overflow, a_bthread_waits_for_its_guard_while_others_run)
{
    skip_unless_mappings_can_run_out();
    CHECK_CONTAINS(check_dies_at_guard(resume_without_reserve, NULL), "others ran");
}

static void *keep_taking_mappings(void *unused)
{
    for (int round = 0; round < 200; round++) {
        use_up_mappings();
        CHECK_OK(bthread_usleep(1));
    }
    _exit(0);
    return unused;
}

static void run_greedy_bthread(void *unused)
{
    configure("concurrency", "1");
    make_guards_float();
    start(NULL, keep_taking_mappings, unused);
    WAIT_UNTIL(statistic("live") == 0);
}

Test(overflow, a_bthread_that_maps_all_it_can_keeps_its_guard)
{
    skip_unless_mappings_can_run_out();
    CHECK_CHILD_OK(run_in_child(run_greedy_bthread, NULL));
}

static void reuse_floating_stacks(void *unused)
{
    configure("concurrency", "1");
    deny_guard_markers();
    static struct gate gate;
    run(&BTHREAD_ATTR_SMALL, do_nothing, NULL);
    long before = process_status("VmRSS:");
    void **pages = use_up_mappings();
    for (int i = 0; i < RECENT_MAPPINGS; i++)
        CHECK_OK(munmap(pages[i], 1));
    for (int i = 1; i <= RECENT_MAPPINGS; i++) { /* they hold the few stacks with lasting guards */
        start(NULL, wait_at_gate, &gate);
        WAIT_UNTIL(gate.arrived == i);
    }
    for (int i = 0; i < 500; i++)
        run(NULL, do_nothing, unused);
    CHECK_LT(process_status("VmRSS:") - before, 8 * 1024);
}

Test(overflow, stacks_are_reused_when_mappings_run_out_before_the_budget)
{
    skip_unless_mappings_can_run_out();
    CHECK_CHILD_OK(run_in_child(reuse_floating_stacks, NULL));
}

static void *fault_elsewhere(void *unused)
{
    volatile char *page = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    return unused;
}

static void *send_segv(void *unused)
{
    raise(SIGSEGV);
    return unused;
}

Test(overflow, other_faults_kill_without_the_message)
{
    body_t *bodies[] = {fault_elsewhere, send_segv};
    for (size_t i = 0; i < ARRAY_LENGTH(bodies); i++) {
        child_t child = run_in_child(run_victim, &(struct victim){.body = bodies[i]});
        CHECK_EQ(child.signal, SIGSEGV);
        CHECK(!strstr(child.err, "overflow"));
    }
}

static void exit_from_handler(int signal)
{
    (void)signal;
    _exit(HANDLER_EXIT_CODE);
}

static void install_handler(void)
{
    struct sigaction action = {.sa_handler = exit_from_handler, .sa_flags = SA_ONSTACK};
    CHECK_OK(sigaction(SIGSEGV, &action, NULL));
}

Test(overflow, a_handler_of_the_program_is_left_alone)
{
    child_t child =
        run_in_child(run_victim, &(struct victim){.body = recurse, .prepare = install_handler});
    CHECK_EQ(child.exit_code, HANDLER_EXIT_CODE);
    CHECK(!child.err[0]);
}

static struct sigaction earlier;

static void pass_on(int signal, siginfo_t *info, void *context)
{
    earlier.sa_sigaction(signal, info, context);
}

static void install_chaining_handler(void)
{
    run(NULL, do_nothing, NULL);
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    CHECK_OK(sigaction(SIGSEGV, &action, &earlier));
}

Test(overflow, a_later_handler_may_pass_the_fault_on)
{
    check_overflows((struct victim){.body = recurse, .prepare = install_chaining_handler});
}
