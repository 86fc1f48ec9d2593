/* A readers-writer lock that prefers writers. Calls return 0 or an errno value. */
#ifndef BTHREAD_URING_RWLOCK_H
#define BTHREAD_URING_RWLOCK_H

#include <bthread/errno.h>
#include <bthread/types.h>

BTHREAD_BEGIN_DECLS

int bthread_rwlock_init(bthread_rwlock_t *__restrict rwlock,
                        const bthread_rwlockattr_t *__restrict attr)
    BTHREAD_LINK(bthread_rwlock_init);
int bthread_rwlock_destroy(bthread_rwlock_t *rwlock) BTHREAD_LINK(bthread_rwlock_destroy);

/* Readers wait while a writer holds the lock or waits for it, so do not nest read locks. */
int bthread_rwlock_rdlock(bthread_rwlock_t *rwlock) BTHREAD_LINK(bthread_rwlock_rdlock);
int bthread_rwlock_tryrdlock(bthread_rwlock_t *rwlock) BTHREAD_LINK(bthread_rwlock_tryrdlock);
int bthread_rwlock_timedrdlock(bthread_rwlock_t *__restrict rwlock,
                               const struct timespec *__restrict abstime)
    BTHREAD_LINK(bthread_rwlock_timedrdlock);
int bthread_rwlock_clockrdlock(bthread_rwlock_t *rwlock, clockid_t clock,
                               const struct timespec *abstime)
    BTHREAD_LINK(bthread_rwlock_clockrdlock);

int bthread_rwlock_wrlock(bthread_rwlock_t *rwlock) BTHREAD_LINK(bthread_rwlock_wrlock);
int bthread_rwlock_trywrlock(bthread_rwlock_t *rwlock) BTHREAD_LINK(bthread_rwlock_trywrlock);
int bthread_rwlock_timedwrlock(bthread_rwlock_t *__restrict rwlock,
                               const struct timespec *__restrict abstime)
    BTHREAD_LINK(bthread_rwlock_timedwrlock);
int bthread_rwlock_clockwrlock(bthread_rwlock_t *rwlock, clockid_t clock,
                               const struct timespec *abstime)
    BTHREAD_LINK(bthread_rwlock_clockwrlock);

/* Releases either mode. EINVAL if it is not held. */
int bthread_rwlock_unlock(bthread_rwlock_t *rwlock) BTHREAD_LINK(bthread_rwlock_unlock);

int bthread_rwlockattr_init(bthread_rwlockattr_t *attr) BTHREAD_LINK(bthread_rwlockattr_init);
int bthread_rwlockattr_destroy(bthread_rwlockattr_t *attr) BTHREAD_LINK(bthread_rwlockattr_destroy);
/* The kinds are glibc's PTHREAD_RWLOCK_PREFER_*_NP. */
int bthread_rwlockattr_getkind_np(const bthread_rwlockattr_t *attr, int *kind)
    BTHREAD_LINK(bthread_rwlockattr_getkind_np);
int bthread_rwlockattr_setkind_np(bthread_rwlockattr_t *attr, int kind)
    BTHREAD_LINK(bthread_rwlockattr_setkind_np);

BTHREAD_END_DECLS

#ifdef __cplusplus
#include <mutex>

namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

class RWLock
{
  public:
    using native_handler_type = bthread_rwlock_t *;

    RWLock() = default;
    RWLock(const RWLock &) = delete;
    RWLock &operator=(const RWLock &) = delete;

    void rdlock()
    {
        bthread_rwlock_rdlock(&rwlock_);
    }
    bool try_rdlock()
    {
        return bthread_rwlock_tryrdlock(&rwlock_) == 0;
    }
    bool timed_rdlock(const timespec *abstime)
    {
        return bthread_rwlock_timedrdlock(&rwlock_, abstime) == 0;
    }
    void wrlock()
    {
        bthread_rwlock_wrlock(&rwlock_);
    }
    bool try_wrlock()
    {
        return bthread_rwlock_trywrlock(&rwlock_) == 0;
    }
    bool timed_wrlock(const timespec *abstime)
    {
        return bthread_rwlock_timedwrlock(&rwlock_, abstime) == 0;
    }
    void unlock()
    {
        bthread_rwlock_unlock(&rwlock_);
    }
    native_handler_type native_handler()
    {
        return &rwlock_;
    }

  private:
    bthread_rwlock_t rwlock_ = BTHREAD_RWLOCK_INITIALIZER;
};

/* Holds the lock, for reading or for writing, until the end of the scope. */
class RWLockGuard
{
  public:
    RWLockGuard(bthread_rwlock_t &rwlock, bool read) : rwlock_(&rwlock)
    {
        (read ? bthread_rwlock_rdlock : bthread_rwlock_wrlock)(rwlock_);
    }
    RWLockGuard(RWLock &rwlock, bool read) : RWLockGuard(*rwlock.native_handler(), read) {}
    RWLockGuard(const RWLockGuard &) = delete;
    RWLockGuard &operator=(const RWLockGuard &) = delete;
    ~RWLockGuard()
    {
        bthread_rwlock_unlock(rwlock_);
    }

  private:
    bthread_rwlock_t *rwlock_;
};

struct RWLockRdGuard : RWLockGuard {
    explicit RWLockRdGuard(bthread_rwlock_t &rwlock) : RWLockGuard(rwlock, true) {}
    explicit RWLockRdGuard(RWLock &rwlock) : RWLockGuard(rwlock, true) {}
};

struct RWLockWrGuard : RWLockGuard {
    explicit RWLockWrGuard(bthread_rwlock_t &rwlock) : RWLockGuard(rwlock, false) {}
    explicit RWLockWrGuard(RWLock &rwlock) : RWLockGuard(rwlock, false) {}
};

BTHREAD_END_NAMESPACE
} // namespace bthread

/* std::lock_guard<...> guard(rwlock, read), as brpc spells it. */
namespace std
{
template <> class lock_guard<bthread_rwlock_t> : public bthread::RWLockGuard
{
  public:
    using RWLockGuard::RWLockGuard;
};

template <> class lock_guard<bthread::RWLock> : public bthread::RWLockGuard
{
  public:
    using RWLockGuard::RWLockGuard;
};
} // namespace std
#endif

#endif
