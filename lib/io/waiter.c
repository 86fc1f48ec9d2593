#include "io/waiter.h"

#include "base/counters.h"
#include "base/race.h"
#include "io/bell.h"
#include "sched/park.h"
#include "uring/poller.h"
#include "uring/ring.h"

#include <bthread/bthread.h>
#include <poll.h>

enum {
    STICKY_SIGNALS = SIGNAL_CLOSED | SIGNAL_CANCELLED,
    ENDING_SIGNALS = SIGNAL_COMPLETED | SIGNAL_RECHECK | STICKY_SIGNALS,
    /* Readiness can be untrue for ever, as for an unconnected datagram socket whose receiver is
     * full. After this many waits in a row that were quick and useless, the next ones pause. */
    QUICK_WAITS_BEFORE_PAUSE = 4,
    QUICK_WAITS_MAX = QUICK_WAITS_BEFORE_PAUSE + 7,
};

#define QUICK_WAIT MILLISECOND
#define FIRST_PAUSE (32 * MICROSECOND)
#define CANCEL_AGAIN_AFTER MILLISECOND

static void raise_and_unlock(struct io_waiter *waiter, unsigned signals)
{
    struct task *task = waiter->parked;
    waiter->raised |= signals;
    bool claimed = task && (signals & waiter->awaited) && park_claim(task, 0);
    if (waiter->bell)
        btu_bell_ring(waiter->bell);
    spin_unlock(&waiter->lock);
    if (claimed)
        btu_unpark(task);
}

void btu_io_waiter_signal(struct io_waiter *waiter, unsigned signals)
{
    spin_lock(&waiter->lock);
    raise_and_unlock(waiter, signals);
}

bool btu_io_waiter_has_signal(struct io_waiter *waiter, unsigned signals)
{
    spin_lock(&waiter->lock);
    bool raised = waiter->raised & signals;
    spin_unlock(&waiter->lock);
    return raised;
}

static void watch_ended(struct request *request)
{
    struct watch *watch = container_of(request, struct watch, request);
    struct io_waiter *waiter = watch->waiter;
    store_relaxed(&watch->ended, true);
    RACE_POINT();
    spin_lock(&waiter->lock);
    raise_and_unlock(waiter, SIGNAL_COMPLETED | (--waiter->watches ? 0 : SIGNAL_DRAINED));
}

/* Lowers the signals that do not stay. Under the lock. */
static long take_signals(struct io_waiter *waiter)
{
    waiter->raised &= STICKY_SIGNALS;
    if (!waiter->raised)
        return 0;
    return waiter->raised & SIGNAL_CLOSED ? -EBADF : -ECANCELED;
}

/* Parks until one of `awaited` is raised. Returns as btu_await; *drained says whether all watches
 * have ended. */
static long park_for(struct io_waiter *waiter, unsigned awaited, unsigned flags,
                     struct deadline deadline, bool *drained)
{
    struct task *self = btu_task_self();
    int outcome = 0;
    spin_lock(&waiter->lock);
    if (!(waiter->raised & awaited)) {
        outcome = PARK_INTERRUPTED;
        if (park_prepare(self, flags | PARK_MANY_WAKERS | park_flags_for(deadline))) {
            waiter->awaited = (uint8_t)awaited;
            waiter->parked = self;
            spin_unlock(&waiter->lock);
            outcome = btu_park_until(self, WAIT_POLL, deadline);
            spin_lock(&waiter->lock);
            waiter->parked = NULL;
        }
    }
    long ending = take_signals(waiter);
    *drained = waiter->watches == 0;
    spin_unlock(&waiter->lock);

    if (outcome == PARK_INTERRUPTED)
        return -EINTR;
    return !ending && outcome == PARK_TIMED_OUT ? -ETIMEDOUT : ending;
}

static unsigned interrupt_rule(const struct io_waiter *waiter)
{
    return waiter->uninterruptible ? 0 : PARK_INTERRUPTIBLE;
}

struct ring *btu_io_waiter_ring(const struct io_waiter *waiter)
{
    struct ring *ring = btu_own_ring();
    return ring && ring_is_open(ring) && !waiter->refused_by_ring ? ring : NULL;
}

static void start_watches(struct io_waiter *waiter, struct ring *ring, struct watch *watches,
                          size_t count)
{
    waiter->watches = (uint32_t)count;
    btu_count(ring ? COUNTER_IO_RING : COUNTER_IO_HELPER, (int64_t)count);
    for (struct watch *watch = watches; watch < watches + count; watch++) {
        watch->waiter = waiter;
        watch->request.done = watch_ended;
        store_relaxed(&watch->request.cancelled, false);
        store_relaxed(&watch->ended, false);
        if (ring)
            btu_ring_submit(ring, &watch->request);
        else
            btu_poller_submit(&watch->request);
    }
}

/* The kernel may hold a buffer until its request has ended, so this waits for all of them. */
static SLOW_PATH void cancel_watches(struct io_waiter *waiter, struct ring *ring,
                                     struct watch *watches, size_t count)
{
    for (bool drained = false; !drained;) {
        for (struct watch *watch = watches; watch < watches + count; watch++) {
            if (load_relaxed(&watch->ended))
                continue;
            if (ring)
                btu_ring_cancel(ring, &watch->request);
            else
                btu_poller_cancel(&watch->request);
        }
        park_for(waiter, SIGNAL_DRAINED, 0, ring ? deadline_after(CANCEL_AGAIN_AFTER) : NO_DEADLINE,
                 &drained);
    }
}

static SLOW_PATH long pause_before_waiting(struct io_waiter *waiter, struct deadline deadline)
{
    uint64_t pause = FIRST_PAUSE << (waiter->quick_waits - QUICK_WAITS_BEFORE_PAUSE);
    bool drained;
    long ending = park_for(waiter, STICKY_SIGNALS, interrupt_rule(waiter),
                           btu_earlier_deadline(deadline, deadline_after(pause)), &drained);
    return ending == -ETIMEDOUT && !deadline_has_passed(deadline) ? 0 : ending;
}

/* A ring's poll ends for POLLRDHUP whether asked to or not, so it cannot wait for anything else
 * once the peer has stopped sending. */
static bool ring_cannot_wait_for(const struct request *request)
{
    if (request->result == -ECANCELED)
        return !load_relaxed(&request->cancelled);
    return request->call.number == CALL_READINESS && request->result == POLLRDHUP;
}

static long watch_and_park(struct io_waiter *waiter, struct watch *watches, size_t count,
                           struct deadline deadline)
{
    struct ring *ring = btu_io_waiter_ring(waiter);
    start_watches(waiter, ring, watches, count);
    bool drained;
    long ending = park_for(waiter, ENDING_SIGNALS, interrupt_rule(waiter), deadline, &drained);
    if (unlikely(!drained))
        cancel_watches(waiter, ring, watches, count);
    for (struct watch *watch = watches; watch < watches + count; watch++)
        if (ring_cannot_wait_for(&watch->request))
            waiter->refused_by_ring = true;
    return ending;
}

/* A plain pthread has a thread to spare, and going through the poller's would double its wait. */
static long watch_and_block(struct io_waiter *waiter, struct bell *bell, const struct watch *watch,
                            uint64_t deadline_ns)
{
    const union argument *arg = watch->request.call.arg;
    spin_lock(&waiter->lock);
    if (!(waiter->raised & ENDING_SIGNALS)) {
        waiter->bell = bell;
        spin_unlock(&waiter->lock);
        btu_bell_poll(bell, (int)arg[0].number, (short)arg[1].number, deadline_ns);
        spin_lock(&waiter->lock);
        waiter->bell = NULL;
    }
    long ending = take_signals(waiter);
    spin_unlock(&waiter->lock);
    btu_bell_give_back(bell);
    return ending; /* callers look at the clock after a wait that brought nothing */
}

static long watch_and_wait(struct io_waiter *waiter, struct watch *watches, size_t count,
                           struct deadline deadline)
{
    uint64_t start = monotonic_ns();
    btu_count(COUNTER_IO_INFLIGHT, (int64_t)count);
    bool may_block = btu_task_self()->kind == TASK_PLAIN_PTHREAD && count == 1 &&
                     deadline.clock == CLOCK_MONOTONIC;
    struct bell *bell = may_block ? btu_bell_take() : NULL;
    long ending = bell ? watch_and_block(waiter, bell, watches, deadline.ns)
                       : watch_and_park(waiter, watches, count, deadline);
    btu_count(COUNTER_IO_INFLIGHT, -(int64_t)count);

    waiter->last_wait_ns = monotonic_ns() - start;
    if (waiter->last_wait_ns > QUICK_WAIT)
        waiter->quick_waits = 0;
    else if (waiter->quick_waits < QUICK_WAITS_MAX)
        waiter->quick_waits++;
    return ending;
}

long btu_await(struct io_waiter *waiter, struct watch *watches, size_t count,
               struct deadline deadline)
{
    for (size_t i = 0; i < count; i++)
        watches[i].request.result = -ECANCELED;
    if (unlikely(waiter->quick_waits >= QUICK_WAITS_BEFORE_PAUSE)) {
        long ending = pause_before_waiting(waiter, deadline);
        /* The caller may be on another worker now, with no ring for its socket call. */
        if (ending || (count && watches->request.call.number != CALL_READINESS &&
                       !btu_io_waiter_ring(waiter)))
            return ending;
    }
    return watch_and_wait(waiter, watches, count, deadline);
}

void btu_keep_interrupt_pending(void)
{
    bthread_interrupt(bthread_self());
}

struct deadline btu_io_deadline(void)
{
    const struct locals *locals = &btu_task_self()->locals;
    if (!locals->has_io_deadline)
        return NO_DEADLINE;
    return (struct deadline){locals->io_deadline_ns, locals->io_deadline_clock};
}

void btu_set_io_deadline(struct deadline deadline)
{
    struct locals *locals = &btu_task_self()->locals;
    locals->has_io_deadline = true;
    locals->io_deadline_ns = deadline.ns;
    locals->io_deadline_clock = (uint8_t)deadline.clock;
}

static uint64_t time_left(struct deadline deadline)
{
    uint64_t now = clock_ns(deadline.clock);
    return deadline.ns - min_u64(deadline.ns, now);
}

struct deadline btu_earlier_deadline(struct deadline a, struct deadline b)
{
    if (a.clock == b.clock || a.ns == NEVER || b.ns == NEVER)
        return a.ns <= b.ns ? a : b;
    return time_left(a) <= time_left(b) ? a : b;
}
