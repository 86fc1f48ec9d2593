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

#endif
