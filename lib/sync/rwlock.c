/* The rwlock calls. */
#include "sync/lock.h"

#include <bthread/rwlock.h>
#include <pthread.h>

ASSERT_FITS(struct lock, bthread_rwlock_t);

/* An attr holds its kind's difference from this one, so that a zeroed attr means the default. */
enum { DEFAULT_KIND = PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP };

static struct lock *lock_of(bthread_rwlock_t *rwlock)
{
    return (struct lock *)rwlock;
}

static ALWAYS_INLINE int read_lock(struct lock *lock, clockid_t clock,
                                   const struct timespec *abstime)
{
    return likely(lock_shared_fast(lock)) ? 0 : btu_lock_shared(lock, clock, abstime);
}

static ALWAYS_INLINE int write_lock(struct lock *lock, clockid_t clock,
                                    const struct timespec *abstime)
{
    return likely(lock_exclusive_fast(lock))
               ? 0
               : btu_lock_exclusive(lock, WAIT_RWLOCK, clock, abstime);
}

BTU_API int bthread_rwlock_rdlock(bthread_rwlock_t *rwlock)
{
    return read_lock(lock_of(rwlock), CLOCK_REALTIME, NULL);
}

BTU_API int bthread_rwlock_timedrdlock(bthread_rwlock_t *rwlock, const struct timespec *abstime)
{
    return read_lock(lock_of(rwlock), CLOCK_REALTIME, abstime);
}

BTU_API int bthread_rwlock_clockrdlock(bthread_rwlock_t *rwlock, clockid_t clock,
                                       const struct timespec *abstime)
{
    return read_lock(lock_of(rwlock), clock, abstime);
}

BTU_API int bthread_rwlock_tryrdlock(bthread_rwlock_t *rwlock)
{
    return lock_shared_fast(lock_of(rwlock)) ? 0 : btu_lock_try_shared(lock_of(rwlock));
}

BTU_API int bthread_rwlock_wrlock(bthread_rwlock_t *rwlock)
{
    return write_lock(lock_of(rwlock), CLOCK_REALTIME, NULL);
}

BTU_API int bthread_rwlock_timedwrlock(bthread_rwlock_t *rwlock, const struct timespec *abstime)
{
    return write_lock(lock_of(rwlock), CLOCK_REALTIME, abstime);
}

BTU_API int bthread_rwlock_clockwrlock(bthread_rwlock_t *rwlock, clockid_t clock,
                                       const struct timespec *abstime)
{
    return write_lock(lock_of(rwlock), clock, abstime);
}

BTU_API int bthread_rwlock_trywrlock(bthread_rwlock_t *rwlock)
{
    return lock_exclusive_fast(lock_of(rwlock)) ? 0 : btu_lock_try_exclusive(lock_of(rwlock));
}

BTU_API int bthread_rwlock_unlock(bthread_rwlock_t *rwlock)
{
    struct lock *lock = lock_of(rwlock);
    if (likely(lock_release_fast(lock, WAITQ_COUNT_ONE)))
        return 0;
    return btu_lock_release(lock) ? 0 : EINVAL;
}

BTU_API int bthread_rwlock_init(bthread_rwlock_t *rwlock, const bthread_rwlockattr_t *attr)
{
    bool prefers_readers = attr && (attr->kind ^ DEFAULT_KIND) == PTHREAD_RWLOCK_PREFER_READER_NP;
    *lock_of(rwlock) = (struct lock){.queue.word = prefers_readers ? LOCK_PREFERS_READERS : 0};
    return 0;
}

BTU_API int bthread_rwlock_destroy(bthread_rwlock_t *rwlock)
{
    (void)rwlock;
    return 0;
}

BTU_API int bthread_rwlockattr_init(bthread_rwlockattr_t *attr)
{
    return bthread_rwlockattr_setkind_np(attr, DEFAULT_KIND);
}

BTU_API int bthread_rwlockattr_destroy(bthread_rwlockattr_t *attr)
{
    (void)attr;
    return 0;
}

BTU_API int bthread_rwlockattr_getkind_np(const bthread_rwlockattr_t *attr, int *kind)
{
    *kind = attr->kind ^ DEFAULT_KIND;
    return 0;
}

BTU_API int bthread_rwlockattr_setkind_np(bthread_rwlockattr_t *attr, int kind)
{
    if (kind != PTHREAD_RWLOCK_PREFER_READER_NP && kind != PTHREAD_RWLOCK_PREFER_WRITER_NP &&
        kind != PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP)
        return EINVAL;
    attr->kind = kind ^ DEFAULT_KIND;
    return 0;
}
