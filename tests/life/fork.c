/* A forked child starts a fresh runtime, and leaves its parent's alone. */
#include "life/life.h"

#include <bthread/io.h>
#include <bthread/unstable.h>
#include <criterion/criterion.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static int descriptors_before_use;

static void set_up(void)
{
    configure("concurrency", "2");
    descriptors_before_use = count_library_descriptors();
}

TestSuite(fork, .init = set_up, .timeout = 120);

/* The sanitizers do not lock their own allocators for a fork. */
static void calm_down_for_sanitizers(void)
{
    if (IS_SANITIZED)
        WAIT_UNTIL(statistic("parked") + (bthread_self() != 0) >= statistic("workers"));
}

static void skip_under_sanitizers(void)
{
    if (IS_SANITIZED)
        cr_skip_test("a sanitizer's allocator may be locked for good in the child");
}

static child_t run_in_calm_child(void (*body)(void *))
{
    calm_down_for_sanitizers();
    return run_in_child(body, NULL);
}

static void start_afresh(void *unused)
{
    (void)unused;
    CHECK_EQ(count_library_descriptors(), descriptors_before_use);
    CHECK_EQ(bthread_self(), 0);
    CHECK_EQ(statistic("live"), 0);
    CHECK_OK(use_everything());
}

Test(fork, before_use)
{
    CHECK_CHILD_OK(run_in_calm_child(start_afresh));
    CHECK_OK(use_everything());
}

static void use_and_fork_again(void *unused)
{
    start_afresh(unused);
    CHECK_CHILD_OK(run_in_calm_child(start_afresh));
}

Test(fork, after_use_and_again_in_the_child)
{
    CHECK_OK(use_everything());
    CHECK_CHILD_OK(run_in_calm_child(use_and_fork_again));
    CHECK_OK(use_everything());
}

static void has_no_descriptors(void *unused)
{
    (void)unused;
    CHECK_EQ(count_library_descriptors(), descriptors_before_use);
}

static void fork_soon_after_start(void *delay_us)
{
    configure("concurrency", "8");
    start(NULL, do_nothing, NULL);
    spin_us(*(int *)delay_us);
    CHECK_CHILD_OK(run_in_child(has_no_descriptors, NULL));
}

Test(fork, while_the_workers_open_their_rings)
{
    skip_under_sanitizers();
    for (int delay_us = 0; delay_us < 400; delay_us += 25)
        CHECK_CHILD_OK(run_in_child(fork_soon_after_start, &delay_us));
}

Test(fork, while_busy)
{
    skip_under_sanitizers();
    static _Atomic bool stop;
    bthread_t ids[BUSY_THREADS];
    keep_busy(ids, &stop);
    for (int i = 0; i < 12; i++)
        CHECK_CHILD_OK(run_in_child(start_afresh, NULL));
    stop = true;
    join_each(ids, BUSY_THREADS);
}

static bthread_keytable_pool_t key_pool;

static void look_at_key_pool(void *unused)
{
    (void)unused;
    bthread_keytable_pool_stat_t stat;
    CHECK_OK(bthread_keytable_pool_getstat(&key_pool, &stat));
}

static void *keep_key_pool_locked(void *stop)
{
    while (!*(_Atomic bool *)stop)
        look_at_key_pool(NULL);
    return NULL;
}

Test(fork, while_a_pool_of_key_tables_is_in_use)
{
    skip_under_sanitizers();
    static _Atomic bool stop;
    CHECK_OK(bthread_keytable_pool_init(&key_pool));
    bthread_t user = start(NULL, keep_key_pool_locked, &stop);
    for (int i = 0; i < 40; i++)
        CHECK_CHILD_OK(run_in_child(look_at_key_pool, NULL));
    stop = true;
    join_each(&user, 1);
}

static void *fork_and_check(void *unused)
{
    bthread_t self = bthread_self();
    CHECK_CHILD_OK(run_in_calm_child(start_afresh));
    CHECK_EQ(bthread_self(), self);
    CHECK_OK(use_everything());
    return unused;
}

Test(fork, from_a_bthread)
{
    run(NULL, fork_and_check, NULL);
    run(&BTHREAD_ATTR_PTHREAD, fork_and_check, NULL);
}

enum { EXIT_SEEN = 100 };

/* Ends the child before the exit handlers of Criterion and the sanitizers, which are the parent's.
 */
static void report_exit(int status, void *unused)
{
    (void)unused;
    _exit(EXIT_SEEN + status);
}

static void check_exits(pid_t pid, int code)
{
    CHECK_GT(pid, 0);
    int status = -1;
    WAIT_UNTIL(waitpid(pid, &status, WNOHANG) != 0);
    CHECK_EQ(status, W_EXITCODE(EXIT_SEEN + code, 0));
}

static void *fork_and_return(void *pid)
{
    calm_down_for_sanitizers();
    *(pid_t *)pid = fork();
    if (*(pid_t *)pid == 0)
        CHECK_OK(on_exit(report_exit, NULL));
    return NULL;
}

Test(fork, a_child_ends_when_its_bthread_returns)
{
    pid_t pid = -1;
    run(NULL, fork_and_return, &pid);
    check_exits(pid, 0);
}

static _Atomic pid_t forked;

static void *fork_and_use(void *unused)
{
    pid_t pid = 0;
    fork_and_return(&pid);
    if (pid == 0)
        run(NULL, do_nothing, NULL);
    forked = pid;
    return unused;
}

static void fork_in_callback(void *unused)
{
    fork_and_use(unused);
}

static void *fork_on_helper(void *unused)
{
    CHECK_OK(bthread_run_blocking(fork_and_use, NULL, NULL));
    return unused;
}

Test(fork, a_child_ends_when_its_callback_or_blocking_function_returns)
{
    skip_under_sanitizers();
    bthread_timer_t timer;
    CHECK_OK(bthread_timer_add(&timer, deadline_in_ms(CLOCK_REALTIME, 0), fork_in_callback, NULL));
    WAIT_UNTIL(forked);
    check_exits(forked, 0);
    run(NULL, fork_on_helper, NULL);
    check_exits(forked, 0);
}

static int handlers_run;
static bthread_key_t workers_key;

static void set_workers_key(void)
{
    CHECK_OK(bthread_setspecific(workers_key, &workers_key));
}

static void count_handler(void *unused)
{
    (void)unused;
    handlers_run++;
}

static void report_handlers(int status, void *unused)
{
    report_exit(status + handlers_run, unused);
}

static void *fork_and_exit(void *pid)
{
    struct _pthread_cleanup_buffer outer, inner;
    bthread_cleanup_register(&outer, count_handler, NULL);
    bthread_cleanup_register(&inner, count_handler, NULL);
    *(pid_t *)pid = fork();
    if (*(pid_t *)pid == 0) {
        CHECK_OK(on_exit(report_handlers, NULL));
        run(NULL, do_nothing, NULL); /* its own workers must not keep it alive */
        bthread_exit(NULL);
    }
    bthread_cleanup_unregister(&inner, false);
    bthread_cleanup_unregister(&outer, false);
    return NULL;
}

Test(fork, a_child_that_exits_its_bthread_runs_the_cleanup_handlers)
{
    skip_under_sanitizers();
    CHECK_OK(bthread_key_create(&workers_key, NULL));
    CHECK_OK(bthread_set_worker_startfn(set_workers_key));
    pid_t pid = -1;
    run(NULL, fork_and_exit, &pid);
    check_exits(pid, 2);
}

static struct {
    int pipe[2];
    bthread_t reader, waiter;
    struct gate gate;
    bthread_timer_t timer;
    _Atomic int resumed;
} parent;

static void *read_pipe(void *unused)
{
    char byte;
    CHECK_EQ(bthread_read(parent.pipe[0], &byte, 1), 1);
    parent.resumed++;
    return unused;
}

static void *pass_gate(void *unused)
{
    wait_at_gate(&parent.gate);
    parent.resumed++;
    return unused;
}

static void never_called(void *unused)
{
    (void)unused;
    FAIL("a timer fired an hour early");
}

static void try_to_wake_the_parents_bthreads(void *unused)
{
    CHECK_OK(bthread_sem_post(&parent.gate.passes));
    CHECK_OK(bthread_sem_trywait(&parent.gate.passes));
    CHECK_EQ(bthread_interrupt(parent.reader), EINVAL);
    CHECK_OK(bthread_join(parent.waiter, NULL));
    CHECK_EQ(bthread_timer_del(parent.timer), EINVAL);
    CHECK_OK(bthread_close(parent.pipe[0]));
    CHECK_OK(use_everything());
    CHECK_EQ(parent.resumed, 0);
    (void)unused;
}

Test(fork, the_parents_waits_stay_the_parents)
{
    CHECK_OK(pipe(parent.pipe));
    parent.reader = start(NULL, read_pipe, NULL);
    parent.waiter = start(NULL, pass_gate, NULL);
    struct timespec in_an_hour = deadline_in_ms(CLOCK_REALTIME, 3600 * 1000);
    CHECK_OK(bthread_timer_add(&parent.timer, in_an_hour, never_called, NULL));
    WAIT_UNTIL(parent.gate.arrived && statistic("io_inflight") && statistic("parked") == 2);

    CHECK_CHILD_OK(run_in_child(try_to_wake_the_parents_bthreads, NULL));

    CHECK_EQ(parent.resumed, 0);
    CHECK_EQ(write(parent.pipe[1], "x", 1), 1);
    CHECK_OK(bthread_sem_post(&parent.gate.passes));
    join_each((bthread_t[]){parent.reader, parent.waiter}, 2);
    CHECK_OK(bthread_timer_del(parent.timer));
}

static int descriptors_after_exec(void)
{
    child_t child = run_program((const char *[]){build_path("tests/life/subject"), "fds", NULL});
    CHECK_CHILD_OK(child);
    return (int)strtol(child.out, NULL, 10);
}

static void *count_after_exec(void *count)
{
    calm_down_for_sanitizers();
    *(int *)count = descriptors_after_exec();
    return NULL;
}

Test(fork, exec_inherits_no_descriptor)
{
    int before = descriptors_after_exec(), after = -1;
    CHECK_OK(use_everything());
    run(NULL, count_after_exec, &after);
    CHECK_EQ(after, before);
}

/* No fork handler runs here, as with posix_spawn and system. */
static void use_and_exec(void *unused)
{
    (void)unused;
    CHECK_OK(use_everything());
    execl(build_path("tests/life/subject"), "subject", "fds", NULL);
    FAIL("exec failed");
}

Test(fork, exec_without_fork_inherits_no_descriptor)
{
    int before = descriptors_after_exec();
    child_t child = run_in_child(use_and_exec, NULL);
    CHECK_CHILD_OK(child);
    CHECK_EQ(strtol(child.out, NULL, 10), before);
}
