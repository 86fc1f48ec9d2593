/* The mutex calls, and the owner checks of the recursive and error-checking types. */
#include "sync/mutex.h"

static int hold_again(struct mutex *mutex, int error_unless_recursive)
{
    if (mutex->type != BTHREAD_MUTEX_RECURSIVE)
        return error_unless_recursive;
    if (mutex->extra_holds == UINT32_MAX)
        return EAGAIN;
    mutex->extra_holds++;
    return 0;
}

static int become_owner_unless(int error, struct mutex *mutex)
{
    if (!error)
        store_relaxed(&mutex->owner, btu_task_self());
    return error;
}

OPAQUE int btu_mutex_lock(struct mutex *mutex, clockid_t clock, const struct timespec *abstime)
{
    if (!mutex_is_checked(mutex))
        return btu_lock_exclusive(&mutex->lock, WAIT_MUTEX, clock, abstime);
    if (mutex_is_owned_by(mutex, btu_task_self()))
        return hold_again(mutex, EDEADLK);
    return become_owner_unless(btu_lock_exclusive(&mutex->lock, WAIT_MUTEX, clock, abstime), mutex);
}

OPAQUE int btu_mutex_unlock(struct mutex *mutex)
{
    if (mutex_is_checked(mutex)) {
        if (!mutex_is_owned_by(mutex, btu_task_self()))
            return EPERM;
        if (mutex->extra_holds) {
            mutex->extra_holds--;
            return 0;
        }
        store_relaxed(&mutex->owner, NULL);
    }
    btu_lock_release(&mutex->lock);
    return 0;
}

BTU_API int bthread_mutex_lock(bthread_mutex_t *mutex)
{
    return mutex_lock(mutex_of(mutex), CLOCK_REALTIME, NULL);
}

BTU_API int bthread_mutex_lock_contended(bthread_mutex_t *mutex)
{
    return btu_mutex_lock(mutex_of(mutex), CLOCK_REALTIME, NULL);
}

BTU_API int bthread_mutex_timedlock(bthread_mutex_t *mutex, const struct timespec *abstime)
{
    return mutex_lock(mutex_of(mutex), CLOCK_REALTIME, abstime);
}

BTU_API int bthread_mutex_clocklock(bthread_mutex_t *mutex, clockid_t clock,
                                    const struct timespec *abstime)
{
    return mutex_lock(mutex_of(mutex), clock, abstime);
}

BTU_API int bthread_mutex_trylock(bthread_mutex_t *mutex)
{
    struct mutex *inner = mutex_of(mutex);
    if (likely(lock_exclusive_fast(&inner->lock)))
        return 0;
    if (!mutex_is_checked(inner))
        return btu_lock_try_exclusive(&inner->lock);
    if (mutex_is_owned_by(inner, btu_task_self()))
        return hold_again(inner, EBUSY);
    return become_owner_unless(btu_lock_try_exclusive(&inner->lock), inner);
}

BTU_API int bthread_mutex_unlock(bthread_mutex_t *mutex)
{
    return mutex_unlock(mutex_of(mutex));
}

static bool is_mutex_type(int type)
{
    return type == BTHREAD_MUTEX_NORMAL || type == BTHREAD_MUTEX_RECURSIVE ||
           type == BTHREAD_MUTEX_ERRORCHECK;
}

BTU_API int bthread_mutex_init(bthread_mutex_t *mutex, const bthread_mutexattr_t *attr)
{
    int type = attr ? attr->type : BTHREAD_MUTEX_NORMAL;
    if (!is_mutex_type(type))
        return EINVAL;
    *mutex_of(mutex) = (struct mutex){
        .lock.queue.word = type == BTHREAD_MUTEX_NORMAL ? 0 : LOCK_CHECKED,
        .type = (uint8_t)type,
    };
    return 0;
}

BTU_API int bthread_mutex_destroy(bthread_mutex_t *mutex)
{
    (void)mutex;
    return 0;
}

BTU_API int bthread_mutexattr_init(bthread_mutexattr_t *attr)
{
    *attr = (bthread_mutexattr_t){.enable_csite = true, .type = BTHREAD_MUTEX_NORMAL};
    return 0;
}

BTU_API int bthread_mutexattr_destroy(bthread_mutexattr_t *attr)
{
    return bthread_mutexattr_init(attr);
}

BTU_API int bthread_mutexattr_settype(bthread_mutexattr_t *attr, int type)
{
    if (!is_mutex_type(type))
        return EINVAL;
    attr->type = type;
    return 0;
}

BTU_API int bthread_mutexattr_gettype(const bthread_mutexattr_t *attr, int *type)
{
    *type = attr->type;
    return 0;
}

BTU_API int bthread_mutexattr_disable_csite(bthread_mutexattr_t *attr)
{
    attr->enable_csite = false;
    return 0;
}
