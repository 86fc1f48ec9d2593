/* Timers, descriptor waits, worker hooks and key table pools, under brpc's header name. */
#ifndef BTHREAD_URING_UNSTABLE_H
#define BTHREAD_URING_UNSTABLE_H

#include <pthread.h>
#include <sys/socket.h>

#include <bthread/errno.h>
#include <bthread/types.h>

BTHREAD_BEGIN_DECLS

/* Workers: 0 or an errno value. */

/* Wakes workers for the bthreads that the caller started with BTHREAD_NOSIGNAL. */
void bthread_flush(void) BTHREAD_LINK(bthread_flush);
/* A hint that the calling bthread ends soon. EPERM on a plain pthread. */
int bthread_about_to_quit(void) BTHREAD_LINK(bthread_about_to_quit);
/* fn runs first on each worker that starts from now on; the tagged one runs second. */
int bthread_set_worker_startfn(void (*fn)(void)) BTHREAD_LINK(bthread_set_worker_startfn);
int bthread_set_tagged_worker_startfn(void (*fn)(bthread_tag_t tag))
    BTHREAD_LINK(bthread_set_tagged_worker_startfn);
/* Ends the workers for good. Parked bthreads are abandoned. */
void bthread_stop_world(void) BTHREAD_LINK(bthread_stop_world);

/* Timers */

/* Calls fn(arg) at abstime, which is on CLOCK_REALTIME. 0 or an errno value. */
int bthread_timer_add(bthread_timer_t *timer, struct timespec abstime, void (*fn)(void *),
                      void *arg) BTHREAD_LINK(bthread_timer_add);
/* 0: cancelled. 1: its callback is running. EINVAL: it has run, was cancelled or never existed. */
int bthread_timer_del(bthread_timer_t timer) BTHREAD_LINK(bthread_timer_del);

/* Descriptors: 0, or -1 and errno. */

/* Parks until one of the EPOLL* events, an error, a hang-up or bthread_close. */
int bthread_fd_wait(int fd, unsigned events) BTHREAD_LINK(bthread_fd_wait);
int bthread_fd_timedwait(int fd, unsigned events, const struct timespec *abstime)
    BTHREAD_LINK(bthread_fd_timedwait);
/* close(2), which also ends the calls that wait on fd. */
int bthread_close(int fd) BTHREAD_LINK(bthread_close);
/* connect(2). A bthread waits for the outcome even if the socket is non-blocking. */
int bthread_connect(int fd, const struct sockaddr *address, socklen_t length)
    BTHREAD_LINK(bthread_connect);
int bthread_timed_connect(int fd, const struct sockaddr *address, socklen_t length,
                          const struct timespec *abstime) BTHREAD_LINK(bthread_timed_connect);

/* Keys: 0 or an errno value. */

/* bthread_key_create, with a second argument for the destructor. */
int bthread_key_create2(bthread_key_t *key, void (*destructor)(void *value, const void *arg),
                        const void *arg) BTHREAD_LINK(bthread_key_create2);

/* A bthread whose attr names a pool leaves its values there when it ends, without destructors,
 * and a later one takes them over. The destructors run when the pool is destroyed. */
int bthread_keytable_pool_init(bthread_keytable_pool_t *pool)
    BTHREAD_LINK(bthread_keytable_pool_init);
int bthread_keytable_pool_destroy(bthread_keytable_pool_t *pool)
    BTHREAD_LINK(bthread_keytable_pool_destroy);
int bthread_keytable_pool_getstat(bthread_keytable_pool_t *pool, bthread_keytable_pool_stat_t *stat)
    BTHREAD_LINK(bthread_keytable_pool_getstat);
/* Tops the pool up to n tables, each with key set to create(arg). Stops at a NULL result. */
void bthread_keytable_pool_reserve(bthread_keytable_pool_t *pool, size_t n, bthread_key_t key,
                                   void *(*create)(const void *arg), const void *arg)
    BTHREAD_LINK(bthread_keytable_pool_reserve);
/* 0, since all free tables are in the pool itself and workers keep none; EINVAL for NULL. */
int get_thread_local_keytable_list_length(bthread_keytable_pool_t *pool)
    BTHREAD_LINK(get_thread_local_keytable_list_length);

BTHREAD_END_DECLS

#endif
