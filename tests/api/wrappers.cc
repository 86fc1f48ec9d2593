#include "api/common.h"

#include <atomic>
#include <bthread/butex.h>
#include <bthread/singleton_on_bthread_once.h>
#include <climits>
#include <cstring>
#include <functional>
#include <set>
#include <sstream>
#include <vector>

TestSuite(wrappers, .timeout = 60);

// Runs a lambda on new bthreads, and joins them at the end of the scope.
class Threads
{
  public:
    Threads(int count, std::function<void()> body) : body_(std::move(body))
    {
        for (int i = 0; i < count; i++)
            ids_.push_back(start(run, this));
    }
    ~Threads()
    {
        for (bthread_t id : ids_)
            join(id);
    }

  private:
    static void *run(void *self)
    {
        static_cast<Threads *>(self)->body_();
        return nullptr;
    }

    std::function<void()> body_;
    std::vector<bthread_t> ids_;
};

template <typename Mutex> static void check_locks_and_waits(Mutex &mutex)
{
    bthread::ConditionVariable changed;
    int arrived = 0;
    std::unique_lock<Mutex> lock(mutex);
    CHECK(!std::unique_lock<Mutex>(mutex, std::try_to_lock).owns_lock());
    int64_t began = now_ns();
    CHECK_EQ(changed.wait_for(lock, 1500), ETIMEDOUT);
    CHECK_GE(elapsed_us(began), 1500);
    CHECK_EQ(changed.wait_for(lock, -1), ETIMEDOUT);
    CHECK_EQ(changed.wait_until(lock, deadline_in_ms(CLOCK_REALTIME, 1)), ETIMEDOUT);

    Threads guests(4, [&] {
        std::lock_guard<Mutex> guard(mutex);
        int before = arrived;
        bthread_yield();
        arrived = before + 1;
        before % 2 ? changed.notify_one() : changed.notify_all();
    });
    CHECK_OK(changed.wait_for(lock, LONG_MAX));
    changed.wait(lock, [&] { return arrived == 4; });
    lock.unlock();
}

TEST_EACH_CALLER(wrappers, mutex_and_condition_variable)
{
    bthread::Mutex mutex;
    bthread_mutex_t plain = BTHREAD_MUTEX_INITIALIZER;
    check_locks_and_waits(mutex);
    check_locks_and_waits(plain);

    timespec soon = deadline_in_ms(CLOCK_REALTIME, 1);
    CHECK(mutex.timed_lock(&soon));
    CHECK(!mutex.timed_lock(&soon));
    CHECK_OK(bthread_mutex_unlock(mutex.native_handler()));
}

template <typename Guard, typename... Arguments>
static void expect_guard(bthread::RWLock &rwlock, bool shares, Arguments &&...arguments)
{
    timespec past = deadline_in_ms(CLOCK_REALTIME, -1);
    {
        Guard guard(arguments...);
        CHECK(!rwlock.try_wrlock() && !rwlock.timed_wrlock(&past));
        CHECK_EQ(rwlock.try_rdlock(), shares);
        CHECK_EQ(rwlock.timed_rdlock(&past), shares);
        for (int i = 0; shares && i < 2; i++)
            rwlock.unlock();
    }
    CHECK(rwlock.try_wrlock());
    rwlock.unlock();
}

Test(wrappers, rwlock_and_its_guards)
{
    bthread::RWLock rwlock;
    bthread_rwlock_t &plain = *rwlock.native_handler();
    expect_guard<bthread::RWLockRdGuard>(rwlock, true, rwlock);
    expect_guard<bthread::RWLockRdGuard>(rwlock, true, plain);
    expect_guard<bthread::RWLockWrGuard>(rwlock, false, rwlock);
    expect_guard<bthread::RWLockWrGuard>(rwlock, false, plain);
    expect_guard<std::lock_guard<bthread::RWLock>>(rwlock, true, rwlock, true);
    expect_guard<std::lock_guard<bthread_rwlock_t>>(rwlock, false, plain, false);

    rwlock.rdlock();
    CHECK(!rwlock.try_wrlock());
    rwlock.unlock();
    rwlock.wrlock();
    CHECK(!rwlock.try_rdlock());
    rwlock.unlock();
}

TEST_EACH_CALLER(wrappers, countdown_event)
{
    bthread::CountdownEvent event;
    event.add_count(2);
    event.add_count(-5);
    event.signal(1, true);
    CHECK_EQ(event.timed_wait(deadline_in_ms(CLOCK_REALTIME, 1)), ETIMEDOUT);
    {
        Threads signallers(2, [&] { event.signal(); });
        CHECK_OK(event.wait());
    }
    event.reset();
    event.reset(-1);
    CHECK_EQ(event.timed_wait(deadline_in_ms(CLOCK_REALTIME, -1)), ETIMEDOUT);
}

static void wake_in_order(caller_t)
{
    using namespace bthread; // must not make the C names ambiguous
    auto *word = butex_create_checked<std::atomic<int>>();
    word->store(0);
    std::string order;
    {
        Threads back(1, [&] { order += butex_wait(word, 0, nullptr) == 0 ? "b" : "?"; });
        bthread_yield();
        Threads front(1, [&] { order += butex_wait(word, 0, nullptr, true) == 0 ? "f" : "?"; });
        bthread_yield();
        CHECK_EQ(butex_wake(word, true), 1);
        bthread_yield();
        CHECK_EQ(bthread::butex_wake_n(word, 5, false), 1);
    }
    CHECK(order == "fb");
    CHECK_EQ(butex_wake_all(word, true) + bthread::butex_wake(word), 0);
    bthread::butex_destroy(word);
}

Test(wrappers, butex)
{
    CHECK_OK(bthread_setconcurrency(1));
    run_as(CALLER_BTHREAD, wake_in_order);
}

Test(wrappers, operators_and_overloads)
{
    bthread_attr_t attr = BTHREAD_ATTR_SMALL | BTHREAD_NOSIGNAL | BTHREAD_JOINABLE;
    CHECK_EQ(attr.stack_type, BTHREAD_STACKTYPE_SMALL);
    CHECK_EQ(attr.flags, BTHREAD_NOSIGNAL | BTHREAD_JOINABLE);
    bthread_attr_set_name(&attr, "kept");
    attr.tag = 3;
    attr = BTHREAD_STACKTYPE_LARGE | BTHREAD_NEVER_QUIT;
    CHECK(attr.stack_type == BTHREAD_STACKTYPE_LARGE && attr.flags == BTHREAD_NEVER_QUIT);
    CHECK(attr.tag == BTHREAD_TAG_INVALID && std::strcmp(attr.name, "kept") == 0);

    const bthread_key_t low = {1, 9}, high = {2, 0};
    CHECK(low < high && low <= high && high > low && high >= low && low != high);
    CHECK_EQ(std::set<bthread_key_t>({low, high, low, {1, 8}}).size(), 3);
    const bthread_id_t id = {7};
    CHECK(id != INVALID_BTHREAD_ID && id > INVALID_BTHREAD_ID && id == bthread_id_t{7});
    std::ostringstream text;
    text << id << ' ' << low;
    CHECK(text.str() == "7 bthread_key_t{index=1 version=9}");

    CHECK_EQ(bthread_interrupt(INVALID_BTHREAD, BTHREAD_TAG_DEFAULT), EINVAL);
    errno = EINVAL;
    CHECK(std::strcmp(berror(), std::strerror(EINVAL)) == 0);
}

static int append_text(bthread_id_t id, void *log, int error, const std::string &text)
{
    *static_cast<std::string *>(log) += std::to_string(error) + text;
    return bthread_id_unlock(id);
}

TEST_EACH_CALLER(wrappers, id_errors_carry_text)
{
    std::string log;
    bthread_id_t id;
    CHECK_OK(bthread_id_create2(&id, &log, append_text));
    CHECK_OK(bthread_id_error2(id, 1, "now"));
    CHECK_OK(bthread_id_lock(id, nullptr));
    CHECK_OK(bthread_id_error2(id, 2, std::string("n\0l", 3)));
    CHECK_OK(bthread_id_error(id, 3));
    CHECK_OK(bthread_id_unlock(id));

    bthread_id_list_t list = {};
    pthread_mutex_t pthread_guard = PTHREAD_MUTEX_INITIALIZER;
    bthread_mutex_t bthread_guard = BTHREAD_MUTEX_INITIALIZER;
    CHECK_OK(bthread_id_list_add(&list, id));
    CHECK_OK(bthread_id_list_reset2(&list, 4, "a"));
    CHECK_OK(bthread_id_list_add(&list, id));
    CHECK_OK(bthread_id_list_reset2_pthreadsafe(&list, 5, "b", &pthread_guard));
    CHECK_OK(bthread_id_list_add(&list, id));
    CHECK_OK(bthread_id_list_reset2_bthreadsafe(&list, 6, "c", &bthread_guard));
    CHECK(log == std::string("1now2n\0l34a5b6c", 15));

    CHECK_OK(bthread_id_create2_ranged(&id, nullptr, nullptr, 2));
    CHECK_OK(bthread_id_error2(id, 1, "destroys it"));
    CHECK_EQ(bthread_id_lock(id, nullptr), EINVAL);
}

struct SlowToMake {
    static std::atomic<int> made;
    SlowToMake()
    {
        bthread_usleep(1000);
        made++;
    }
};
std::atomic<int> SlowToMake::made(0);

Test(wrappers, singleton_and_once)
{
    Threads users(4, [] {
        CHECK(bthread::get_leaky_singleton<SlowToMake>() != nullptr);
        CHECK_EQ(SlowToMake::made, 1);
    });

    static int calls;
    alignas(bthread_once_t) unsigned char dirty[sizeof(bthread_once_t)];
    std::memset(dirty, 0xff, sizeof(dirty));
    auto *once = new (dirty) bthread_once_t; // without an initialiser, as brpc allows
    for (int i = 0; i < 2; i++)
        CHECK_OK(bthread_once(once, [] { calls++; }));
    CHECK_EQ(calls, 1);
}
