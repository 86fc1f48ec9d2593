/* M:N threads, their keys and their locks.
 *
 * Calls return 0 or an errno value unless noted. Each works from a bthread or a plain pthread, and
 * none needs an init call. Deadlines are absolute and on CLOCK_REALTIME unless the call takes a
 * clock; NULL means none. A bthread may continue on another OS thread after any call that waits.
 */
#ifndef BTHREAD_URING_BTHREAD_H
#define BTHREAD_URING_BTHREAD_H

#include <pthread.h>
#include <sys/socket.h>

#include <bthread/cleanup.h>
#include <bthread/condition_variable.h>
#include <bthread/errno.h>
#include <bthread/id.h>
#include <bthread/mutex.h>
#include <bthread/rwlock.h>
#include <bthread/types.h>

BTHREAD_BEGIN_DECLS

/* Threads */

/* Queues fn(arg). The id is stored before it can run. A NULL attr means BTHREAD_ATTR_NORMAL. */
int bthread_start_background(bthread_t *tid, const bthread_attr_t *attr, void *(*fn)(void *),
                             void *arg) BTHREAD_LINK(bthread_start_background);
/* From a bthread of the same tag, runs the new one at once and queues the caller. */
int bthread_start_urgent(bthread_t *tid, const bthread_attr_t *attr, void *(*fn)(void *), void *arg)
    BTHREAD_LINK(bthread_start_urgent);
/* Optional and repeatable. *result is NULL unless it was started with BTHREAD_JOINABLE. */
int bthread_join(bthread_t tid, void **result) BTHREAD_LINK(bthread_join);
/* Unwinds the stack, as pthread_exit does. */
void bthread_exit(void *result) BTHREAD_LINK(bthread_exit) __attribute__((__noreturn__));
/* 0 on a plain pthread. */
bthread_t bthread_self(void) BTHREAD_LINK(bthread_self);
int bthread_equal(bthread_t a, bthread_t b) BTHREAD_LINK(bthread_equal);

/* Ends the bthread's present or next interruptible wait. EINVAL if it has ended. */
int bthread_interrupt(bthread_t tid) BTHREAD_LINK(bthread_interrupt);
/* Sets the flag that bthread_stopped reads, then interrupts once. */
int bthread_stop(bthread_t tid) BTHREAD_LINK(bthread_stop);
/* 1 if it was stopped, has ended or never existed. */
int bthread_stopped(bthread_t tid) BTHREAD_LINK(bthread_stopped);

int bthread_yield(void) BTHREAD_LINK(bthread_yield);
/* 0, or -1 with errno EINTR or ESTOP. A sleep of 0 yields. */
int bthread_usleep(uint64_t microseconds) BTHREAD_LINK(bthread_usleep);
/* Runs fn(arg) on a helper pthread while the caller parks. result may be NULL. */
int bthread_run_blocking(void *(*fn)(void *), void *arg, void **result)
    BTHREAD_LINK(bthread_run_blocking);
/* The CPU time that the calling bthread has used; 0 on a plain pthread. */
uint64_t bthread_cpu_clock_ns(void) BTHREAD_LINK(bthread_cpu_clock_ns);

/* Attributes */

int bthread_attr_init(bthread_attr_t *attr) BTHREAD_LINK(bthread_attr_init);
int bthread_attr_destroy(bthread_attr_t *attr) BTHREAD_LINK(bthread_attr_destroy);
int bthread_attr_setstacksize(bthread_attr_t *attr, size_t size)
    BTHREAD_LINK(bthread_attr_setstacksize);
/* 0, or -1 with errno EINVAL if it has ended. */
int bthread_getattr(bthread_t tid, bthread_attr_t *attr) BTHREAD_LINK(bthread_getattr);

/* Workers. Tags are isolated groups of them. */

/* Changes a setting, such as "concurrency". EBUSY once the runtime has started. */
int bthread_configure(const char *name, const char *value) BTHREAD_LINK(bthread_configure);
int bthread_getconcurrency(void) BTHREAD_LINK(bthread_getconcurrency);
/* Once the runtime has started, it can only grow: EPERM. */
int bthread_setconcurrency(int workers) BTHREAD_LINK(bthread_setconcurrency);
int bthread_getconcurrency_by_tag(bthread_tag_t tag) BTHREAD_LINK(bthread_getconcurrency_by_tag);
int bthread_setconcurrency_by_tag(int workers, bthread_tag_t tag)
    BTHREAD_LINK(bthread_setconcurrency_by_tag);
/* 0 on a plain pthread. */
bthread_tag_t bthread_self_tag(void) BTHREAD_LINK(bthread_self_tag);

/* Lists of bthreads, to stop or join together. Not thread-safe; the sizes are ignored. */

int bthread_list_init(bthread_list_t *list, unsigned size, unsigned conflict_size)
    BTHREAD_LINK(bthread_list_init);
void bthread_list_destroy(bthread_list_t *list) BTHREAD_LINK(bthread_list_destroy);
int bthread_list_add(bthread_list_t *list, bthread_t tid) BTHREAD_LINK(bthread_list_add);
int bthread_list_stop(bthread_list_t *list) BTHREAD_LINK(bthread_list_stop);
/* Joins them all and empties the list. */
int bthread_list_join(bthread_list_t *list) BTHREAD_LINK(bthread_list_join);

/* Keys: a value for each bthread, or for each pthread outside one. */

/* The destructor may be NULL. It runs at thread exit, on values other than NULL, and may park. */
int bthread_key_create(bthread_key_t *key, void (*destructor)(void *value))
    BTHREAD_LINK(bthread_key_create);
/* Runs no destructor, now or later. */
int bthread_key_delete(bthread_key_t key) BTHREAD_LINK(bthread_key_delete);
int bthread_setspecific(bthread_key_t key, void *value) BTHREAD_LINK(bthread_setspecific);
/* NULL if it is unset or the key was deleted. */
void *bthread_getspecific(bthread_key_t key) BTHREAD_LINK(bthread_getspecific);
/* One more pointer for each thread, which needs no key. */
void bthread_assign_data(void *data) BTHREAD_LINK(bthread_assign_data);
void *bthread_get_assigned_data(void) BTHREAD_LINK(bthread_get_assigned_data);

/* Semaphores. Waiters are served in order. */

int bthread_sem_init(bthread_sem_t *sem, unsigned value) BTHREAD_LINK(bthread_sem_init);
int bthread_sem_destroy(bthread_sem_t *sem) BTHREAD_LINK(bthread_sem_destroy);
int bthread_sem_wait(bthread_sem_t *sem) BTHREAD_LINK(bthread_sem_wait);
/* EAGAIN if it would have to wait. */
int bthread_sem_trywait(bthread_sem_t *sem) BTHREAD_LINK(bthread_sem_trywait);
int bthread_sem_timedwait(bthread_sem_t *sem, const struct timespec *abstime)
    BTHREAD_LINK(bthread_sem_timedwait);
int bthread_sem_clockwait(bthread_sem_t *sem, clockid_t clock, const struct timespec *abstime)
    BTHREAD_LINK(bthread_sem_clockwait);
/* Takes n units at once. Unlike the other waits, it can be interrupted: EINTR. */
int bthread_sem_wait_n(bthread_sem_t *sem, size_t n, clockid_t clock,
                       const struct timespec *abstime) BTHREAD_LINK(bthread_sem_wait_n);
/* EOVERFLOW if the count would wrap. */
int bthread_sem_post(bthread_sem_t *sem) BTHREAD_LINK(bthread_sem_post);
int bthread_sem_post_n(bthread_sem_t *sem, size_t n) BTHREAD_LINK(bthread_sem_post_n);
/* Accepted for programs written for brpc; there is no contention profiler. */
int bthread_sem_disable_csite(bthread_sem_t *sem) BTHREAD_LINK(bthread_sem_disable_csite);

/* Barriers and one-time initialisation */

int bthread_barrier_init(bthread_barrier_t *__restrict barrier,
                         const bthread_barrierattr_t *__restrict attr, unsigned count)
    BTHREAD_LINK(bthread_barrier_init);
int bthread_barrier_destroy(bthread_barrier_t *barrier) BTHREAD_LINK(bthread_barrier_destroy);
/* BTHREAD_BARRIER_SERIAL_THREAD for one caller of each round, 0 for the others. */
int bthread_barrier_wait(bthread_barrier_t *barrier) BTHREAD_LINK(bthread_barrier_wait);
/* The routine may park; other callers wait until it has returned. */
int bthread_once(bthread_once_t *once, void (*routine)(void)) BTHREAD_LINK(bthread_once);

BTHREAD_END_DECLS

#ifdef __cplusplus
#include <iostream> /* programs written for brpc count on it */

BTHREAD_BEGIN_NAMESPACE

inline int bthread_interrupt(bthread_t tid, bthread_tag_t /* unused, as in brpc */)
{
    return ::bthread_interrupt(tid);
}

BTHREAD_END_NAMESPACE
#endif

#endif
