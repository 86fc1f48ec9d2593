/* A worker's io_uring.
 *
 * A request is first QUEUED, in a list that has no limit; then SUBMITTED; then done. It gets an SQE
 * only on its way into the kernel, so the submission queue is empty whenever the lock is free.
 *
 * The lock covers the list and both of the kernel's queues. The owner takes it to queue and to
 * poll, the monitor to rescue. The owner sleeps without it, but sets `asleep` under it first, which
 * keeps the monitor off the queues. Cancelling takes no lock.
 */
#ifndef BTU_URING_RING_H
#define BTU_URING_RING_H

#include "base/biased_lock.h"
#include "base/futex.h"
#include "uring/backend.h"
#include "uring/fixed.h"
#include "uring/request.h"

/* The operation through which wakers end the owner's sleep, and the timeout linked to it. */
struct ring_alarm {
    uint64_t id;       /* its user_data; 0 once it has ended or is being cancelled */
    uint64_t deadline; /* of the linked timeout, or NEVER */
    uint64_t last_id;
    unsigned cqes_owed; /* by it, its timeout, and earlier ones that are being cancelled */
};

/* A zeroed ring is closed. */
struct ring {
    struct biased_lock lock;
    _Atomic bool open;
    _Atomic bool asleep;
    _Atomic uint32_t queued;
    _Atomic uint32_t requests;  /* queued or submitted */
    _Atomic uint32_t transfers; /* those of them that read or write a file */
    struct request_queue queue;
    struct io_uring uring;
    unsigned enter_flags;
    int eventfd; /* -1 where the kernel has futex operations */
    struct ring_alarm alarm;
    struct fixed_table fixed;
};

/* On the worker's thread. If it fails, the ring stays closed. */
void btu_ring_open(struct ring *ring, const cpu_set_t *node_cpus);
/* In a forked child: closes the ring without touching the parent's. */
void btu_ring_forget(struct ring *ring);

static inline bool ring_is_open(const struct ring *ring)
{
    return load_acquire(&ring->open);
}

static inline bool ring_is_busy(const struct ring *ring)
{
    return load_relaxed(&ring->requests) != 0;
}

/* The device has so much to do that it will not notice how long the owner takes to wake. */
static inline bool ring_keeps_disk_busy(const struct ring *ring)
{
    enum { DEEP_QUEUE = 12 };
    return load_relaxed(&ring->transfers) >= DEEP_QUEUE;
}

static inline bool ring_has_flag(const struct ring *ring, unsigned flags)
{
    return __atomic_load_n(ring->uring.sq.kflags, __ATOMIC_RELAXED) & flags;
}

static inline bool ring_has_cqes(const struct ring *ring)
{
    return __atomic_load_n(ring->uring.cq.ktail, __ATOMIC_RELAXED) !=
           __atomic_load_n(ring->uring.cq.khead, __ATOMIC_RELAXED);
}

/* Completions that only entering the kernel brings into the queue. */
static inline bool ring_has_hidden_cqes(const struct ring *ring)
{
    return ring_has_flag(ring, IORING_SQ_TASKRUN | IORING_SQ_CQ_OVERFLOW);
}

static inline bool ring_needs_poll(const struct ring *ring)
{
    return ring_is_open(ring) &&
           (load_relaxed(&ring->queued) || ring_has_cqes(ring) || ring_has_hidden_cqes(ring));
}

/* Owner: queues a request that btu_sqe_exists for. It may be done before this returns. */
void btu_ring_submit(struct ring *ring, struct request *request);

/* Any thread that knows the request's memory to be valid. This can miss a request that is moving,
 * even when the kernel reports success: older ones forget a cancel that comes between a wake and
 * the next try. So the caller repeats it until the request is done. */
void btu_ring_cancel(struct ring *ring, struct request *request);

/* Owner: submits, reaps and calls the requests' `done`. Keeps errno, as do the three below. */
void btu_ring_poll(struct ring *ring);
/* The same, from another thread, for an owner that is stuck. Does nothing rather than wait. */
void btu_ring_rescue(struct ring *ring);

/* Owner: sleeps until a completion, a wake of either word, or the CLOCK_MONOTONIC deadline. It may
 * return early, as it does if ring_needs_poll, and completes no request. The words must be the
 * same each time. Wakers increment the first, then wake all of its waiters, then kick. */
void btu_ring_sleep(struct ring *ring, const struct futex_watch watch[2], uint64_t deadline_ns);
void btu_ring_kick(struct ring *ring);

#endif
