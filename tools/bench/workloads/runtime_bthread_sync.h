/* Waiting, for any implementation of the bthread API and any kind of caller. */
#ifndef BENCH_RUNTIME_BTHREAD_SYNC_H
#define BENCH_RUNTIME_BTHREAD_SYNC_H

#include <bthread/bthread.h>

#define RT_HAS_BTHREAD 1
#define RT_HAS_SLEEP 1
#define RT_HAS_TIMED 1
#define RT_HAS_RWLOCK 1
#define RT_HAS_KEYS 1
#define RT_HAS_CALLS 1

typedef bthread_mutex_t rt_mutex_t;
typedef bthread_cond_t rt_cond_t;
typedef bthread_sem_t rt_sem_t;
typedef bthread_rwlock_t rt_rwlock_t;
typedef bthread_once_t rt_once_t;
typedef bthread_key_t rt_key_t;

#define rt_self bthread_self
#define rt_once bthread_once
#define rt_yield bthread_yield
#define rt_usleep bthread_usleep

#define rt_mutex_init(mutex) must(bthread_mutex_init(mutex, NULL), "bthread_mutex_init")
#define rt_mutex_lock bthread_mutex_lock
#define rt_mutex_trylock bthread_mutex_trylock
#define rt_mutex_unlock bthread_mutex_unlock

#define rt_cond_init(cond) must(bthread_cond_init(cond, NULL), "bthread_cond_init")
#define rt_cond_wait bthread_cond_wait
#define rt_cond_timedwait bthread_cond_timedwait
#define rt_cond_signal bthread_cond_signal
#define rt_cond_broadcast bthread_cond_broadcast

#define rt_sem_init(sem) must(bthread_sem_init(sem, 0), "bthread_sem_init")
#define rt_sem_wait bthread_sem_wait
#define rt_sem_timedwait(sem, at) must(bthread_sem_timedwait(sem, at), "bthread_sem_timedwait")
#define rt_sem_post bthread_sem_post

#define rt_rwlock_init(lock) must(bthread_rwlock_init(lock, NULL), "bthread_rwlock_init")
#define rt_rwlock_rdlock bthread_rwlock_rdlock
#define rt_rwlock_wrlock bthread_rwlock_wrlock
#define rt_rwlock_unlock bthread_rwlock_unlock

#define rt_key_create(key) must(bthread_key_create(key, NULL), "bthread_key_create")
#define rt_key_set bthread_setspecific
#define rt_key_get bthread_getspecific

#endif
