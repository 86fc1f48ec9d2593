/* A mutex that parks the bthread, not its worker. Calls return 0 or an errno value. */
#ifndef BTHREAD_URING_MUTEX_H
#define BTHREAD_URING_MUTEX_H

#include <bthread/errno.h>
#include <bthread/types.h>

BTHREAD_BEGIN_DECLS

int bthread_mutex_init(bthread_mutex_t *__restrict mutex,
                       const bthread_mutexattr_t *__restrict attr) BTHREAD_LINK(bthread_mutex_init);
int bthread_mutex_destroy(bthread_mutex_t *mutex) BTHREAD_LINK(bthread_mutex_destroy);
int bthread_mutex_lock(bthread_mutex_t *mutex) BTHREAD_LINK(bthread_mutex_lock);
/* The same, for a caller that has just failed a trylock. */
int bthread_mutex_lock_contended(bthread_mutex_t *mutex) BTHREAD_LINK(bthread_mutex_lock_contended);
/* EBUSY if it is held. */
int bthread_mutex_trylock(bthread_mutex_t *mutex) BTHREAD_LINK(bthread_mutex_trylock);
/* ETIMEDOUT at abstime, which is on CLOCK_REALTIME. */
int bthread_mutex_timedlock(bthread_mutex_t *__restrict mutex,
                            const struct timespec *__restrict abstime)
    BTHREAD_LINK(bthread_mutex_timedlock);
int bthread_mutex_clocklock(bthread_mutex_t *mutex, clockid_t clock, const struct timespec *abstime)
    BTHREAD_LINK(bthread_mutex_clocklock);
int bthread_mutex_unlock(bthread_mutex_t *mutex) BTHREAD_LINK(bthread_mutex_unlock);

int bthread_mutexattr_init(bthread_mutexattr_t *attr) BTHREAD_LINK(bthread_mutexattr_init);
int bthread_mutexattr_destroy(bthread_mutexattr_t *attr) BTHREAD_LINK(bthread_mutexattr_destroy);
/* BTHREAD_MUTEX_NORMAL, BTHREAD_MUTEX_RECURSIVE or BTHREAD_MUTEX_ERRORCHECK. */
int bthread_mutexattr_settype(bthread_mutexattr_t *attr, int type)
    BTHREAD_LINK(bthread_mutexattr_settype);
int bthread_mutexattr_gettype(const bthread_mutexattr_t *attr, int *type)
    BTHREAD_LINK(bthread_mutexattr_gettype);
/* Accepted for programs written for brpc; there is no contention profiler. */
int bthread_mutexattr_disable_csite(bthread_mutexattr_t *attr)
    BTHREAD_LINK(bthread_mutexattr_disable_csite);

BTHREAD_END_DECLS

#ifdef __cplusplus
#include <mutex>

BTHREAD_BEGIN_NAMESPACE

inline void bthread_mutex_t::lock()
{
    bthread_mutex_lock(this);
}

inline bool bthread_mutex_t::try_lock()
{
    return bthread_mutex_trylock(this) == 0;
}

inline void bthread_mutex_t::unlock()
{
    bthread_mutex_unlock(this);
}

BTHREAD_END_NAMESPACE

namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

class Mutex
{
  public:
    using native_handler_type = bthread_mutex_t *;

    Mutex() = default;
    Mutex(const Mutex &) = delete;
    Mutex &operator=(const Mutex &) = delete;

    void lock()
    {
        mutex_.lock();
    }
    bool try_lock()
    {
        return mutex_.try_lock();
    }
    bool timed_lock(const timespec *abstime)
    {
        return bthread_mutex_timedlock(&mutex_, abstime) == 0;
    }
    void unlock()
    {
        mutex_.unlock();
    }
    native_handler_type native_handler()
    {
        return &mutex_;
    }

  private:
    bthread_mutex_t mutex_ = BTHREAD_MUTEX_INITIALIZER;
};

BTHREAD_END_NAMESPACE
} // namespace bthread
#endif

#endif
