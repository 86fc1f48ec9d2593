/* The mutex, as the condition variable needs to know it. */
#ifndef BTU_SYNC_MUTEX_H
#define BTU_SYNC_MUTEX_H

#include "sync/lock.h"

#include <bthread/mutex.h>

struct mutex {
    struct lock lock;
    _Atomic bool just_waited; /* the holder got it back from a condition variable */
    uint8_t type;
    /* The rest is for LOCK_CHECKED mutexes. */
    uint32_t extra_holds;
    _Atomic(struct task *) owner;
};

ASSERT_FITS(struct mutex, bthread_mutex_t);

static inline struct mutex *mutex_of(bthread_mutex_t *mutex)
{
    return (struct mutex *)mutex;
}

static inline bool mutex_is_checked(struct mutex *mutex)
{
    return mutex->type != BTHREAD_MUTEX_NORMAL;
}

/* Records are reused, so the id must match too; plain pthreads all have the id 0. */
static inline bool mutex_is_owned_by(struct mutex *mutex, struct task *task)
{
    return load_relaxed(&mutex->owner) == task &&
           load_relaxed(&mutex->lock.holder) == task_id(task);
}

int btu_mutex_lock(struct mutex *mutex, clockid_t clock, const struct timespec *abstime);
int btu_mutex_unlock(struct mutex *mutex);

static ALWAYS_INLINE int mutex_lock(struct mutex *mutex, clockid_t clock,
                                    const struct timespec *abstime)
{
    return likely(lock_exclusive_fast(&mutex->lock)) ? 0 : btu_mutex_lock(mutex, clock, abstime);
}

static ALWAYS_INLINE int mutex_unlock(struct mutex *mutex)
{
    if (unlikely(load_relaxed(&mutex->just_waited)))
        store_relaxed(&mutex->just_waited, false);
    return likely(lock_release_fast(&mutex->lock, LOCK_HELD)) ? 0 : btu_mutex_unlock(mutex);
}

#endif
