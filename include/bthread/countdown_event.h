/* Waits for a count to reach zero. Calls return 0 or an errno value. */
#ifndef BTHREAD_URING_COUNTDOWN_EVENT_H
#define BTHREAD_URING_COUNTDOWN_EVENT_H

#include <bthread/bthread.h>

BTHREAD_BEGIN_NAMESPACE

/* A zeroed event is valid and has a count of 0. */
typedef struct bthread_countdown_t {
    uint64_t private_[4];
} bthread_countdown_t;

BTHREAD_END_NAMESPACE

BTHREAD_BEGIN_DECLS

/* A negative count or n is EINVAL in every call, and changes nothing. */
int bthread_countdown_init(bthread_countdown_t *event, int count)
    BTHREAD_LINK(bthread_countdown_init);
int bthread_countdown_destroy(bthread_countdown_t *event) BTHREAD_LINK(bthread_countdown_destroy);
int bthread_countdown_add(bthread_countdown_t *event, int n) BTHREAD_LINK(bthread_countdown_add);
/* Sets the count, and wakes nobody. */
int bthread_countdown_reset(bthread_countdown_t *event, int count)
    BTHREAD_LINK(bthread_countdown_reset);
/* Subtracts n; at or below 0 it wakes every waiter, who may destroy the event at once. */
int bthread_countdown_signal(bthread_countdown_t *event, int n)
    BTHREAD_LINK(bthread_countdown_signal);

int bthread_countdown_wait(bthread_countdown_t *event) BTHREAD_LINK(bthread_countdown_wait);
/* ETIMEDOUT at abstime, which is on CLOCK_REALTIME. */
int bthread_countdown_timedwait(bthread_countdown_t *event, const struct timespec *abstime)
    BTHREAD_LINK(bthread_countdown_timedwait);
int bthread_countdown_clockwait(bthread_countdown_t *event, clockid_t clock,
                                const struct timespec *abstime)
    BTHREAD_LINK(bthread_countdown_clockwait);

BTHREAD_END_DECLS

#ifdef __cplusplus
#include <cstdio>
#include <cstdlib>

namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

class CountdownEvent
{
  public:
    /* Implicit, as in brpc. A negative count aborts, since a constructor cannot return EINVAL. */
    CountdownEvent(int count = 1)
    {
        if (bthread_countdown_init(&event_, count) != 0) {
            std::fprintf(stderr, "bthread: CountdownEvent with a negative count, %d\n", count);
            std::abort();
        }
    }
    CountdownEvent(const CountdownEvent &) = delete;
    CountdownEvent &operator=(const CountdownEvent &) = delete;
    ~CountdownEvent()
    {
        bthread_countdown_destroy(&event_);
    }

    void add_count(int n = 1)
    {
        bthread_countdown_add(&event_, n);
    }
    void reset(int count = 1)
    {
        bthread_countdown_reset(&event_, count);
    }
    void signal(int n = 1, bool /* flush: a wake never needs one */ = false)
    {
        bthread_countdown_signal(&event_, n);
    }
    int wait()
    {
        return bthread_countdown_wait(&event_);
    }
    int timed_wait(const timespec &abstime)
    {
        return bthread_countdown_timedwait(&event_, &abstime);
    }

  private:
    bthread_countdown_t event_ = {};
};

BTHREAD_END_NAMESPACE
} // namespace bthread
#endif

#endif
