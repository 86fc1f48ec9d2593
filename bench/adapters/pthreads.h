/* pthreads and plain system calls: the floor for sleeping, waking and I/O. */
#ifndef BENCH_ADAPTERS_PTHREADS_H
#define BENCH_ADAPTERS_PTHREADS_H

#include "os_threads.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#define RT_HAS_SLEEP 1
#define RT_HAS_TIMED 1
#define RT_HAS_RWLOCK 1
#define RT_HAS_KEYS 1
#define RT_HAS_CALLS 1
#define RT_HAS_BARRIER 1
#define RT_HAS_POOL 1
#define RT_HAS_IO 1

typedef pthread_mutex_t rt_mutex_t;
typedef pthread_cond_t rt_cond_t;
typedef sem_t rt_sem_t;
typedef pthread_rwlock_t rt_rwlock_t;
typedef pthread_barrier_t rt_barrier_t;
typedef pthread_once_t rt_once_t;
typedef pthread_key_t rt_key_t;

/* Through a pointer, or the compiler would call it only once. */
static pthread_t (*volatile const rt_self)(void) = pthread_self;
#define rt_once pthread_once
#define rt_yield sched_yield
#define rt_usleep(us) usleep((useconds_t)(us))

#define rt_mutex_init(mutex) pthread_mutex_init(mutex, NULL)
#define rt_mutex_lock pthread_mutex_lock
#define rt_mutex_trylock pthread_mutex_trylock
#define rt_mutex_unlock pthread_mutex_unlock

#define rt_cond_init(cond) pthread_cond_init(cond, NULL)
#define rt_cond_wait pthread_cond_wait
#define rt_cond_timedwait pthread_cond_timedwait
#define rt_cond_signal pthread_cond_signal
#define rt_cond_broadcast pthread_cond_broadcast

#define rt_sem_init(sem) sem_init(sem, 0, 0)
#define rt_sem_wait sem_wait
#define rt_sem_timedwait(sem, at) must(sem_timedwait(sem, at) ? errno : 0, "sem_timedwait")
#define rt_sem_post sem_post

#define rt_rwlock_init(lock) pthread_rwlock_init(lock, NULL)
#define rt_rwlock_rdlock pthread_rwlock_rdlock
#define rt_rwlock_wrlock pthread_rwlock_wrlock
#define rt_rwlock_unlock pthread_rwlock_unlock

#define rt_key_create(key) must(pthread_key_create(key, NULL), "pthread_key_create")
#define rt_key_set pthread_setspecific
#define rt_key_get pthread_getspecific

#define rt_barrier_init(barrier, count) pthread_barrier_init(barrier, NULL, count)
#define rt_barrier_wait pthread_barrier_wait

typedef size_t rt_pool_t;
#define rt_pool_init(pool, size) (*(pool) = (size))
#define rt_pool_get malloc
#define rt_pool_put(pool, object) free(object)

#define rt_pread pread
#define rt_pwrite pwrite
#define rt_recv recv
#define rt_send send

#endif
