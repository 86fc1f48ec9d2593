#include "api/common.h"

#include <cstdlib>
#include <exception>
#include <string>

TestSuite(exceptions, .timeout = 60);

static void switch_away(int step)
{
    if (step % 8 == 0)
        bthread_usleep(20);
    else
        bthread_yield();
}

struct ParksWhileUnwinding {
    int step;
    ~ParksWhileUnwinding()
    {
        switch_away(step);
        CHECK(std::uncaught_exception());
    }
};

static void *rethrow_own(void *number)
{
    for (int step = 0; step < 40; step++) {
        CHECK(!std::current_exception() && !std::uncaught_exception());
        try {
            try {
                ParksWhileUnwinding guard{step};
                throw reinterpret_cast<intptr_t>(number);
            } catch (...) {
                switch_away(step);
                throw;
            }
        } catch (intptr_t caught) {
            CHECK_EQ(caught, number);
        }
        switch_away(step);
    }
    return nullptr;
}

static void rethrow_on(int workers)
{
    CHECK_OK(bthread_setconcurrency(workers));
    bthread_t ids[8];
    for (intptr_t i = 0; i < 8; i++)
        ids[i] = start(rethrow_own, reinterpret_cast<void *>(i));
    for (bthread_t id : ids)
        join(id);
}

Test(exceptions, each_bthread_rethrows_its_own)
{
    rethrow_on(1);
    rethrow_on(4);
}

struct Note {
    std::string *log;
    char letter;
    ~Note()
    {
        bthread_usleep(100);
        *log += letter;
    }
};

static void *exit_through_destructors(void *arg)
{
    auto *log = static_cast<std::string *>(arg);
    Note outer{log, 'c'};
    try {
        Note inner{log, 'a'};
        bthread_exit(nullptr);
    } catch (const std::exception &) {
        *log += '?';
    } catch (...) {
        bthread_usleep(100);
        *log += 'b';
        throw;
    }
    return nullptr;
}

static void *expect_no_exception(void *)
{
    CHECK(!std::current_exception() && !std::uncaught_exception());
    return nullptr;
}

TEST_EACH_CALLER(exceptions, exit_runs_destructors)
{
    for (int round = 0; round < 3; round++) {
        std::string log;
        run_thread_of_kind(caller, exit_through_destructors, &log);
        CHECK(log == "abc");
        run_thread_of_kind(caller, expect_no_exception, nullptr);
    }
}

static void *swallow_exit(void *result)
{
    try {
        bthread_exit(nullptr);
    } catch (...) {
    }
    return result;
}

Test(exceptions, catching_everything_cancels_an_exit)
{
    bthread_attr_t attr = attr_with(BTHREAD_JOINABLE);
    CHECK(join(start_with(&attr, swallow_exit, &attr)) == &attr);
}

static void *throw_out(void *)
{
    throw 1;
}

Test(exceptions, one_that_escapes_terminates_the_process, .exit_code = 42)
{
    std::set_terminate([] { _Exit(42); });
    join(start(throw_out, nullptr));
    FAIL("the process went on");
}
