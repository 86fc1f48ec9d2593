/* Exit, unloading, signals and backtraces. */
#include "life/life.h"

#include <bthread/numa.h>
#include <criterion/criterion.h>
#include <dirent.h>
#include <execinfo.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

TestSuite(process, .timeout = 120);

static void check_exit_code_is_kept(const char *scene)
{
    for (int i = 0; i < 4; i++) {
        child_t child =
            run_program((const char *[]){build_path("tests/life/subject"), scene, NULL});
        if (child.exit_code != 42 || child.err[0])
            FAIL("status %d, signal %d: %s", child.exit_code, child.signal, child.err);
    }
}

Test(process, returning_from_main_while_busy_keeps_the_exit_code)
{
    check_exit_code_is_kept("return-while-busy");
}

Test(process, exit_from_a_bthread_while_busy_keeps_the_exit_code)
{
    check_exit_code_is_kept("exit-from-bthread");
}

Test(process, dlclose_leaves_running_bthreads_alone)
{
    const char *library = build_path(".libs/libbthread-uring.so");
    if (access(library, R_OK) != 0)
        cr_skip_test("built without the shared library");
    CHECK_CHILD_OK(run_program((const char *[]){build_path("tests/life/loader"), library, NULL}));
}

enum { MANY_FRAMES = 64 };

static OPAQUE int count_frames(int depth)
{
    void *frames[MANY_FRAMES];
    volatile int count = depth ? count_frames(depth - 1) : backtrace(frames, MANY_FRAMES);
    for (int i = 0; !depth && i < count; i++)
        CHECK(frames[i] != NULL);
    return count;
}

static void *trace_own_stack(void *unused)
{
    enum { DEPTH = 5, MOST_OTHER_FRAMES = 6 };
    int count = count_frames(DEPTH);
    CHECK_GT(count, DEPTH + 1);
    CHECK_LE(count, DEPTH + 1 + MOST_OTHER_FRAMES);
    CHECK_OK(bthread_usleep(100));
    CHECK_EQ(count_frames(DEPTH), count);
    return unused;
}

static void *start_tracer(void *unused)
{
    bthread_t id;
    CHECK_OK(bthread_start_urgent(&id, NULL, trace_own_stack, NULL));
    CHECK_OK(bthread_join(id, NULL));
    return unused;
}

Test(process, a_backtrace_ends_where_its_bthread_began)
{
    run(NULL, trace_own_stack, NULL);
    run(&BTHREAD_ATTR_PTHREAD, trace_own_stack, NULL);
    run(NULL, start_tracer, NULL);
}

static _Atomic int samples_on_workers;

/* As a profiler does. It may interrupt a switch, so this tries the unwind tables there too. */
static void take_sample(int signal)
{
    (void)signal;
    void *frames[MANY_FRAMES];
    CHECK_LT(backtrace(frames, MANY_FRAMES), MANY_FRAMES);
    samples_on_workers += bthread_self_worker() >= 0;
}

static void signal_every_thread(void)
{
    DIR *threads = opendir("/proc/self/task");
    CHECK(threads != NULL);
    for (const struct dirent *entry; (entry = readdir(threads));)
        if (entry->d_name[0] != '.')
            tgkill(getpid(), (pid_t)strtol(entry->d_name, NULL, 10), SIGPROF);
    closedir(threads);
}

static _Atomic bool stop_profiled;

static void *wait_out_deadlines(void *unused)
{
    bthread_sem_t empty = {0};
    while (!stop_profiled) {
        struct timespec due = deadline_in_ms(CLOCK_MONOTONIC, 5);
        CHECK_EQ(bthread_sem_clockwait(&empty, CLOCK_MONOTONIC, &due), ETIMEDOUT);
        CHECK(deadline_passed(CLOCK_MONOTONIC, &due));
    }
    return unused;
}

static void *keep_switching(void *unused)
{
    while (!stop_profiled)
        run(NULL, do_nothing, NULL);
    return unused;
}

static void profile(void *unused)
{
    count_frames(0); /* the first call loads the unwinder */
    CHECK_OK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = take_sample}, NULL));
    configure("concurrency", "2");
    bthread_t ids[BUSY_THREADS + 2];
    keep_busy(ids, &stop_profiled);
    ids[BUSY_THREADS] = start(NULL, wait_out_deadlines, unused);
    ids[BUSY_THREADS + 1] = start(NULL, keep_switching, unused);
    pthread_t plain;
    CHECK_OK(pthread_create(&plain, NULL, wait_out_deadlines, unused));
    while (samples_on_workers < 300) {
        signal_every_thread();
        nap_us(900);
    }
    stop_profiled = true;
    join_each(ids, ARRAY_LENGTH(ids));
    CHECK_OK(pthread_join(plain, NULL));
}

Test(process, deadlines_and_io_hold_under_sigprof_at_1_khz)
{
    CHECK_CHILD_OK(run_in_child(profile, NULL));
}

static void await_signal_in_main(void *unused)
{
    (void)unused;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    CHECK_OK(pthread_sigmask(SIG_BLOCK, &signals, NULL));
    CHECK_OK(use_everything());
    CHECK_OK(kill(getpid(), SIGTERM));
    CHECK_OK(use_everything());
    CHECK_EQ(sigwaitinfo(&signals, NULL), SIGTERM);
}

Test(process, no_thread_takes_a_signal_that_was_blocked_before_first_use)
{
    CHECK_CHILD_OK(run_in_child(await_signal_in_main, NULL));
}

Test(process, workers_have_their_rings_when_the_first_start_returns)
{
    configure("concurrency", "16");
    start(NULL, do_nothing, NULL);
    int rings = count_descriptors("io_uring");
    WAIT_UNTIL(statistic("parked") == 16);
    CHECK_EQ(count_descriptors("io_uring"), rings);
}
