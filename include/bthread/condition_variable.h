/* Condition variables. Calls return 0 or an errno value. */
#ifndef BTHREAD_URING_CONDITION_VARIABLE_H
#define BTHREAD_URING_CONDITION_VARIABLE_H

#include <bthread/mutex.h>

BTHREAD_BEGIN_DECLS

int bthread_cond_init(bthread_cond_t *__restrict cond, const bthread_condattr_t *__restrict attr)
    BTHREAD_LINK(bthread_cond_init);
int bthread_cond_destroy(bthread_cond_t *cond) BTHREAD_LINK(bthread_cond_destroy);
int bthread_cond_signal(bthread_cond_t *cond) BTHREAD_LINK(bthread_cond_signal);
int bthread_cond_broadcast(bthread_cond_t *cond) BTHREAD_LINK(bthread_cond_broadcast);
/* May return without a signal; an interrupt shows as such a return. */
int bthread_cond_wait(bthread_cond_t *__restrict cond, bthread_mutex_t *__restrict mutex)
    BTHREAD_LINK(bthread_cond_wait);
/* ETIMEDOUT at abstime, which is on CLOCK_REALTIME, with the mutex held again. */
int bthread_cond_timedwait(bthread_cond_t *__restrict cond, bthread_mutex_t *__restrict mutex,
                           const struct timespec *__restrict abstime)
    BTHREAD_LINK(bthread_cond_timedwait);
int bthread_cond_clockwait(bthread_cond_t *cond, bthread_mutex_t *mutex, clockid_t clock,
                           const struct timespec *abstime) BTHREAD_LINK(bthread_cond_clockwait);

BTHREAD_END_DECLS

#ifdef __cplusplus
namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

/* Waits take a std::unique_lock over a Mutex or a bthread_mutex_t. */
class ConditionVariable
{
  public:
    using native_handler_type = bthread_cond_t *;

    ConditionVariable() = default;
    ConditionVariable(const ConditionVariable &) = delete;
    ConditionVariable &operator=(const ConditionVariable &) = delete;
    ~ConditionVariable()
    {
        bthread_cond_destroy(&cond_);
    }

    template <typename M> void wait(std::unique_lock<M> &lock)
    {
        bthread_cond_wait(&cond_, native(lock.mutex()));
    }

    template <typename M, typename Predicate> void wait(std::unique_lock<M> &lock, Predicate ready)
    {
        while (!ready())
            wait(lock);
    }

    /* These two return 0 or ETIMEDOUT. */
    template <typename M> int wait_until(std::unique_lock<M> &lock, timespec abstime)
    {
        return bthread_cond_timedwait(&cond_, native(lock.mutex()), &abstime);
    }

    template <typename M> int wait_for(std::unique_lock<M> &lock, long microseconds)
    {
        const timespec deadline = monotonic_after(microseconds > 0 ? microseconds : 0);
        return bthread_cond_clockwait(&cond_, native(lock.mutex()), CLOCK_MONOTONIC, &deadline);
    }

    void notify_one()
    {
        bthread_cond_signal(&cond_);
    }
    void notify_all()
    {
        bthread_cond_broadcast(&cond_);
    }
    native_handler_type native_handler()
    {
        return &cond_;
    }

  private:
    static bthread_mutex_t *native(bthread_mutex_t *mutex)
    {
        return mutex;
    }
    static bthread_mutex_t *native(Mutex *mutex)
    {
        return mutex->native_handler();
    }

    static timespec monotonic_after(long microseconds)
    {
        timespec time = {};
        clock_gettime(CLOCK_MONOTONIC, &time);
        const long nanoseconds = time.tv_nsec + microseconds % 1000000 * 1000;
        time.tv_sec += microseconds / 1000000 + nanoseconds / 1000000000;
        time.tv_nsec = nanoseconds % 1000000000;
        return time;
    }

    bthread_cond_t cond_ = BTHREAD_COND_INITIALIZER;
};

BTHREAD_END_NAMESPACE
} // namespace bthread
#endif

#endif
