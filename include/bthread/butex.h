/* A futex for bthreads and pthreads alike. As with futex(2), failure is -1 and errno. */
#ifndef BTHREAD_URING_BUTEX_H
#define BTHREAD_URING_BUTEX_H

#include <bthread/errno.h>
#include <bthread/types.h>

#define BUTEX_WAITV_MAX 128

BTHREAD_BEGIN_NAMESPACE

typedef struct butex_waitv_t {
    void *butex;
    int expected;
} butex_waitv_t;

BTHREAD_END_NAMESPACE

BTHREAD_BEGIN_DECLS

/* A 32-bit word that can be waited on, or NULL. Set its value before use. */
void *butex_create(void) BTHREAD_LINK(butex_create);
/* Wakes nobody. A wake that comes after it is harmless. */
void butex_destroy(void *butex) BTHREAD_LINK(butex_destroy);

/* Parks if the word holds `expected`, until a wake or abstime, which is on CLOCK_REALTIME.
 * EWOULDBLOCK, ETIMEDOUT, EINTR or EINVAL. */
int butex_wait(void *butex, int expected, const struct timespec *abstime) BTHREAD_LINK(butex_wait);
int butex_clockwait(void *butex, int expected, clockid_t clock, const struct timespec *abstime)
    BTHREAD_LINK(butex_clockwait);
/* butex_wait, but ahead of those who already wait. */
int butex_wait_front(void *butex, int expected, const struct timespec *abstime)
    BTHREAD_LINK(butex_wait_front);
/* Waits on 1 to BUTEX_WAITV_MAX words and returns the index of the one that woke it. It uses up
 * one wake, never two. */
int butex_waitv(const butex_waitv_t *words, size_t n, clockid_t clock,
                const struct timespec *abstime) BTHREAD_LINK(butex_waitv);

/* These wake the oldest waiters first and return how many they woke. */
int butex_wake(void *butex) BTHREAD_LINK(butex_wake);
/* An n of 0 means all. */
int butex_wake_n(void *butex, size_t n) BTHREAD_LINK(butex_wake_n);
int butex_wake_all(void *butex) BTHREAD_LINK(butex_wake_all);
int butex_wake_except(void *butex, bthread_t excluded) BTHREAD_LINK(butex_wake_except);
/* Wakes one, and moves the rest to `to` with their deadlines. */
int butex_requeue(void *from, void *to) BTHREAD_LINK(butex_requeue);

BTHREAD_END_DECLS

#ifdef __cplusplus
namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

using ::butex_clockwait;
using ::butex_create;
using ::butex_destroy;
using ::butex_requeue;
using ::butex_wait;
using ::butex_waitv;
using ::butex_wake;
using ::butex_wake_all;
using ::butex_wake_except;
using ::butex_wake_n;

static const int64_t MIN_SLEEP_US = 2; /* brpc's; shorter waits work here */

template <typename T> T *butex_create_checked()
{
    static_assert(sizeof(T) == sizeof(int), "a butex is a 32-bit word");
    return static_cast<T *>(butex_create());
}

inline int butex_wait(void *butex, int expected, const timespec *abstime, bool prepend)
{
    return (prepend ? ::butex_wait_front : ::butex_wait)(butex, expected, abstime);
}

/* brpc's nosignal keeps the waker running, which here it always does. */
inline int butex_wake(void *butex, bool /* nosignal */)
{
    return ::butex_wake(butex);
}

inline int butex_wake_n(void *butex, size_t n, bool /* nosignal */)
{
    return ::butex_wake_n(butex, n);
}

inline int butex_wake_all(void *butex, bool /* nosignal */)
{
    return ::butex_wake_all(butex);
}

BTHREAD_END_NAMESPACE
} // namespace bthread
#endif

#endif
