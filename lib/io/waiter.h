/* A wait that a deadline, an interrupt, a close or a cancel can end.
 *
 * Other threads raise signals under the waiter's lock, and claim the task if it is parked for one
 * of them. The waiter takes that lock after each park, so it cannot leave while one is inside.
 */
#ifndef BTU_IO_WAITER_H
#define BTU_IO_WAITER_H

#include "base/clock.h"
#include "base/spin.h"
#include "uring/request.h"

enum signals {
    SIGNAL_COMPLETED = 1 << 0, /* one of its watches has ended */
    SIGNAL_DRAINED = 1 << 1,   /* all have */
    SIGNAL_RECHECK = 1 << 2,
    SIGNAL_CLOSED = 1 << 3, /* this and the next stay raised */
    SIGNAL_CANCELLED = 1 << 4,
};

/* Zero is ready for use. */
struct io_waiter {
    struct spinlock lock;
    uint8_t raised;
    uint8_t awaited;
    uint32_t watches; /* that have not ended */
    struct task *parked;
    struct bell *bell; /* to ring instead, while a plain pthread is in poll */

    /* The waiting thread's own. */
    bool uninterruptible;
    bool refused_by_ring;
    uint8_t quick_waits; /* in a row; a caller that makes progress resets it */
    uint64_t last_wait_ns;
};

/* A CALL_READINESS request or, if btu_io_waiter_ring gives a ring, a socket call that waits in it.
 */
struct watch {
    struct request request;
    struct io_waiter *waiter;
    _Atomic bool ended;
};

void btu_io_waiter_signal(struct io_waiter *waiter, unsigned signals);
bool btu_io_waiter_has_signal(struct io_waiter *waiter, unsigned signals);

/* The ring that the caller's next wait will use; NULL means the poller. */
struct ring *btu_io_waiter_ring(const struct io_waiter *waiter);

/* Starts the watches, parks until one ends, and cancels the others. On return all have ended and
 * have a result, which may be a success whatever this returns. Returns 0, perhaps spuriously, or
 * what ended the wait: -EBADF, -ECANCELED, -EINTR or -ETIMEDOUT. */
long btu_await(struct io_waiter *waiter, struct watch *watches, size_t count,
               struct deadline deadline);

/* For an interrupt that ended a wait, when the call succeeds nonetheless. */
void btu_keep_interrupt_pending(void);

/* The caller's bthread_io_deadline. */
struct deadline btu_io_deadline(void);
void btu_set_io_deadline(struct deadline deadline);
struct deadline btu_earlier_deadline(struct deadline a, struct deadline b);

static inline struct deadline deadline_after(uint64_t ns)
{
    return (struct deadline){time_after(monotonic_ns(), ns, 1), CLOCK_MONOTONIC};
}

#endif
