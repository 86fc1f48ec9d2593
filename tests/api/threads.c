#include "api/common.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

TestSuite(threads, .timeout = 60);

static void *expect_own_id(void *id)
{
    CHECK_NE(bthread_self(), INVALID_BTHREAD);
    CHECK_EQ(bthread_equal(bthread_self(), *(bthread_t *)id), 1);
    return NULL;
}

TEST_EACH_CALLER(threads, id_is_stored_before_the_thread_runs)
{
    for (int i = 0; i < 100; i++) {
        bthread_t id = INVALID_BTHREAD;
        CHECK_OK((i % 2 ? bthread_start_urgent : bthread_start_background)(&id, NULL, expect_own_id,
                                                                           &id));
        join(id);
        CHECK_EQ(bthread_equal(id, bthread_self()), 0);
    }
    CHECK_EQ(bthread_self() == INVALID_BTHREAD, caller == CALLER_PTHREAD);
}

TEST_EACH_CALLER(threads, misuse_is_refused)
{
    bthread_t id;
    CHECK_EQ(bthread_start_background(&id, NULL, NULL, NULL), EINVAL);
    CHECK_EQ(bthread_start_urgent(&id, NULL, NULL, NULL), EINVAL);
    CHECK_EQ(bthread_join(INVALID_BTHREAD, NULL), EINVAL);
    CHECK_EQ(bthread_join(bthread_self(), NULL), EINVAL);
    CHECK_EQ(bthread_join(1ULL << 32 | 0x7fffffff, NULL), EINVAL);
    CHECK_EQ(bthread_about_to_quit(), caller == CALLER_PTHREAD ? EPERM : 0);
}

static void *set_flag(void *flag)
{
    *(bool *)flag = true;
    return NULL;
}

static void start_both_ways(caller_t caller)
{
    (void)caller;
    bool urgent_ran = false, background_ran = false;
    bthread_t urgent;
    CHECK_OK(bthread_start_urgent(&urgent, NULL, set_flag, &urgent_ran));
    CHECK(urgent_ran);
    bthread_t background = start(set_flag, &background_ran);
    CHECK(!background_ran);
    CHECK_OK(bthread_yield());
    CHECK(background_ran);
    join(urgent);
    join(background);
}

Test(threads, urgent_runs_at_once_and_background_waits_its_turn)
{
    CHECK_OK(bthread_setconcurrency(1));
    run_as(CALLER_BTHREAD, start_both_ways);
}

static void *join_other(void *id)
{
    return join(*(bthread_t *)id);
}

TEST_EACH_CALLER(threads, join_is_repeatable_and_shared)
{
    static bthread_sem_t gate;
    bthread_t target = start(wait_at_gate, &gate), joiners[5];
    for (int i = 0; i < 5; i++)
        joiners[i] = start(join_other, &target);
    let_others_park();
    open_gate(&gate);
    CHECK(join(target) == NULL);
    for (int i = 0; i < 5; i++)
        join(joiners[i]);
    CHECK(join(target) == NULL);
}

TEST_EACH_CALLER(threads, joinable_keeps_its_result_for_one_join)
{
    bthread_attr_t attr = attr_with(BTHREAD_JOINABLE);
    bthread_t id = start_with(&attr, echo, &attr);
    while (!bthread_stopped(id))
        bthread_usleep(100);
    for (int i = 0; i < 1000; i++) /* none of these may take over its record */
        join(start(echo, NULL));
    CHECK(join(id) == &attr);
    CHECK(join(id) == NULL);
}

static void *stay_on_one_thread(void *unused)
{
    long thread = syscall(SYS_gettid);
    for (int i = 0; i < 60; i++) {
        if (i % 3 == 0)
            CHECK_OK(bthread_usleep(50));
        else if (i % 3 == 1)
            CHECK_OK(bthread_yield());
        else
            join(start(echo, NULL));
        spin_us(10);
        CHECK_EQ(syscall(SYS_gettid), thread);
    }
    return unused;
}

Test(threads, pinned_never_changes_os_thread)
{
    CHECK_OK(bthread_setconcurrency(4));
    bthread_attr_t attr = attr_with(BTHREAD_PINNED);
    bthread_t ids[16];
    for (int i = 0; i < 16; i++)
        ids[i] = start_with(&attr, stay_on_one_thread, NULL);
    for (int i = 0; i < 16; i++)
        join(ids[i]);
}

static void *count_call(void *calls)
{
    atomic_fetch_add((atomic_int *)calls, 1);
    return NULL;
}

TEST_EACH_CALLER(threads, nosignal_work_runs_after_a_flush)
{
    atomic_int calls = 0;
    bthread_attr_t attr = attr_with(BTHREAD_NOSIGNAL);
    bthread_t ids[50];
    for (int i = 0; i < 50; i++)
        ids[i] = start_with(&attr, count_call, &calls);
    bthread_flush();
    WAIT_UNTIL(calls == 50);
    for (int i = 0; i < 50; i++)
        join(ids[i]);
}

TEST_EACH_CALLER(threads, sleeps_never_end_early)
{
    CHECK_OK(bthread_usleep(0));
    CHECK_OK(bthread_yield());
    for (int us = 1; us <= 2000; us *= 6) {
        int64_t began = now_ns();
        CHECK_OK(bthread_usleep(us));
        CHECK_GE(elapsed_us(began), us);
    }
}

static int64_t os_thread_cpu_ns(void)
{
    struct timespec now;
    CHECK_OK(clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now));
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

TEST_EACH_CALLER(threads, cpu_clock_counts_work_and_not_sleep)
{
    if (caller == CALLER_PTHREAD) {
        CHECK_EQ(bthread_cpu_clock_ns(), 0);
        return;
    }
    int64_t began = now_ns();
    uint64_t before = bthread_cpu_clock_ns();
    for (int64_t from = os_thread_cpu_ns(); os_thread_cpu_ns() - from < 3000000;)
        continue;
    CHECK_OK(bthread_usleep(20000));
    uint64_t used_us = (bthread_cpu_clock_ns() - before) / 1000;
    CHECK_GE(used_us, 2000);
    CHECK_LE(used_us, elapsed_us(began) - 10000);
}

static void *block_in_libc(void *arg)
{
    nap_us(1000);
    return arg;
}

TEST_EACH_CALLER(threads, run_blocking_returns_the_result)
{
    void *result = NULL;
    CHECK_OK(bthread_run_blocking(block_in_libc, &result, &result));
    CHECK(result == &result);
    CHECK_OK(bthread_run_blocking(block_in_libc, NULL, NULL));
}

static void *set_errno_and_wait(void *code)
{
    for (int i = 0; i < 100; i++) {
        errno = (int)(intptr_t)code;
        bthread_yield();
        CHECK_EQ(errno, (intptr_t)code);
    }
    return NULL;
}

Test(threads, each_keeps_its_own_errno)
{
    bthread_t ids[8];
    for (intptr_t i = 0; i < 8; i++)
        ids[i] = start(set_errno_and_wait, (void *)(1000 + i));
    for (int i = 0; i < 8; i++)
        join(ids[i]);
    CHECK(strstr(berror(ESTOP), "stopped"));
    CHECK(strcmp(berror(EINVAL), strerror(EINVAL)) == 0);
}

static void *sleep_until_stopped(void *ended)
{
    CHECK_ERRNO(bthread_usleep(FOREVER_US), ESTOP);
    return count_call(ended);
}

TEST_EACH_CALLER(threads, list_stops_and_joins_all)
{
    atomic_int ended = 0;
    bthread_list_t list;
    CHECK_OK(bthread_list_init(&list, 0, 0));
    for (int i = 0; i < 100; i++) {
        CHECK_OK(bthread_list_add(&list, start(sleep_until_stopped, &ended)));
        CHECK_OK(bthread_list_add(&list, start(echo, NULL)));
    }
    CHECK_OK(bthread_list_stop(&list));
    CHECK_OK(bthread_list_join(&list));
    CHECK_EQ(ended, 100);

    bthread_list_destroy(&list);
    CHECK_EQ(bthread_list_add(&list, 1), EINVAL);
    CHECK_EQ(bthread_list_stop(&list), EINVAL);
    CHECK_EQ(bthread_list_join(&list), EINVAL);
}

Test(threads, list_collects_joinable_threads_that_ended_early)
{
    bthread_attr_t attr = attr_with(BTHREAD_JOINABLE);
    bthread_t early = start_with(&attr, echo, &attr);
    WAIT_UNTIL(bthread_stopped(early));
    bthread_list_t list;
    CHECK_OK(bthread_list_init(&list, 0, 0));
    CHECK_OK(bthread_list_add(&list, early));
    for (int i = 0; i < 100; i++)
        CHECK_OK(bthread_list_add(&list, start(echo, NULL)));
    CHECK_OK(bthread_list_join(&list));
    CHECK(join(early) == NULL);
    bthread_list_destroy(&list);
}
