/* Batches. Each chain of linked ops runs as a small bthread that makes the ordinary calls, so an op
 * behaves as its call does, a chain may have any length, and every kernel breaks it alike. Their
 * requests reach the ring together.
 *
 * An op is RUNNING from its submission until it has SUCCEEDED or FAILED. That last store releases
 * the result, and is the chain's last use of the op. A thread that waits lists its range of ops in
 * a bucket chosen by address; the chain looks there after the store. The store, the look, the
 * listing and the waiter's own look at the ops are all sequentially consistent.
 */
#include "base/race.h"
#include "io/disk.h"
#include "io/result.h"
#include "io/transfer.h"
#include "sched/park.h"
#include "uring/ring.h"

#include <bthread/bthread.h>
#include <bthread/io.h>
#include <pthread.h>

/* Unlikely numbers, so that an op that was never submitted is seldom taken for one. */
enum op_state { OP_RUNNING = 0x6f700a51, OP_SUCCEEDED, OP_FAILED };

struct __attribute__((may_alias)) op_private {
    _Atomic uint32_t state;
    int error; /* found at submission */
    struct access access;
    /* In the first op of a chain: */
    size_t chain_length;
    struct deadline deadline;
    uint16_t io_priority;
};

_Static_assert(sizeof(struct op_private) <= sizeof(((bthread_io_t *)NULL)->private_),
               "bthread_io_t must have room");

static struct op_private *private_of(bthread_io_t *op)
{
    return (struct op_private *)op->private_;
}

/* Waiting */

enum { BUCKET_BITS = 8, BUCKETS = 1 << BUCKET_BITS, WIDE_BUCKET = BUCKETS, AREA_BITS = 16 };

struct range_waiter {
    struct range_waiter *next;
    uintptr_t first, last;
    struct task *task;
};

/* One for each hashed area of memory, and one for the ranges that span several areas. */
static struct bucket {
    struct spinlock lock;
    _Atomic uint32_t length;
    struct range_waiter *waiters;
} CACHE_ALIGNED buckets[BUCKETS + 1];

static struct bucket *bucket_of(uintptr_t first, uintptr_t last)
{
    uint64_t area = first >> AREA_BITS;
    if (area != last >> AREA_BITS)
        return &buckets[WIDE_BUCKET];
    return &buckets[area * UINT64_C(0x9e3779b97f4a7c15) >> (64 - BUCKET_BITS)];
}

static void wake_waiters(struct bucket *bucket, uintptr_t op)
{
    if (!atomic_load(&bucket->length))
        return;
    struct wake_list wakes = {0};
    spin_lock(&bucket->lock);
    for (struct range_waiter *waiter = bucket->waiters; waiter; waiter = waiter->next)
        if (waiter->first <= op && op <= waiter->last && park_claim(waiter->task, 0))
            wake_list_add(&wakes, waiter->task);
    spin_unlock(&bucket->lock);
    if (wakes.first)
        btu_unpark_all(&wakes, true);
}

static void end_op(bthread_io_t *op, long result, bool succeeded)
{
    uintptr_t address = (uintptr_t)op;
    op->result = result;
    atomic_store(&private_of(op)->state, succeeded ? OP_SUCCEEDED : OP_FAILED);
    RACE_POINT();
    wake_waiters(bucket_of(address, address), address);
    wake_waiters(&buckets[WIDE_BUCKET], address);
}

/* The first ended op's index; else -EAGAIN if some are running, and -EINVAL if none was submitted.
 */
static long find_ended(bthread_io_t *ops, size_t n)
{
    long result = -EINVAL;
    for (size_t i = 0; i < n; i++) {
        uint32_t state = atomic_load(&private_of(&ops[i])->state);
        if (state == OP_SUCCEEDED || state == OP_FAILED)
            return (long)i;
        if (state == OP_RUNNING)
            result = -EAGAIN;
    }
    return result;
}

/* May return early: the address of an op that has ended can be reused before its wake arrives. */
static int park_for_range(bthread_io_t *ops, size_t n, struct deadline deadline)
{
    struct task *self = btu_task_self();
    struct range_waiter waiter = {NULL, (uintptr_t)ops, (uintptr_t)&ops[n - 1], self};
    struct bucket *bucket = bucket_of(waiter.first, waiter.last);
    park_prepare(self, PARK_MANY_WAKERS | park_flags_for(deadline));
    spin_lock(&bucket->lock);
    waiter.next = bucket->waiters;
    bucket->waiters = &waiter;
    atomic_fetch_add(&bucket->length, 1);
    spin_unlock(&bucket->lock);

    int outcome = 0;
    if (find_ended(ops, n) == -EAGAIN || !park_cancel(self))
        outcome = btu_park_until(self, WAIT_IO, deadline);

    spin_lock(&bucket->lock);
    struct range_waiter **link = &bucket->waiters;
    while (*link != &waiter)
        link = &(*link)->next;
    *link = waiter.next;
    atomic_fetch_sub(&bucket->length, 1);
    spin_unlock(&bucket->lock);
    return outcome;
}

static long await_any(bthread_io_t *ops, size_t n, struct deadline deadline)
{
    for (bool timed_out = false;;) {
        long index = find_ended(ops, n);
        if (index != -EAGAIN)
            return index;
        if (timed_out)
            return -ETIMEDOUT;
        timed_out = park_for_range(ops, n, deadline) == PARK_TIMED_OUT;
    }
}

static long await_all(bthread_io_t *ops, size_t n)
{
    long result = 0;
    /* Backwards: the last usually ends last, so one park is enough. */
    for (size_t i = n; i-- > 0;) {
        if (await_any(&ops[i], 1, NO_DEADLINE) < 0)
            result = -EINVAL;
        else if (load_acquire(&private_of(&ops[i])->state) == OP_FAILED)
            result = ops[i].result < 0 ? ops[i].result : -EIO;
    }
    return result;
}

static void forget_waiters(void)
{
    for (struct bucket *bucket = buckets; bucket <= &buckets[WIDE_BUCKET]; bucket++)
        if (bucket->waiters || load_relaxed(&bucket->lock.held) || load_relaxed(&bucket->length))
            *bucket = (struct bucket){0};
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_waiters);
}

/* Running */

static long run_transfer(bthread_io_t *op, const struct iovec *vector, size_t count, bool *whole)
{
    enum direction direction =
        op->op == BTHREAD_IO_READ || op->op == BTHREAD_IO_READV ? READS : WRITES;
    long result =
        btu_transfer(&private_of(op)->access, direction, vector, count, op->offset, op->rw_flags);
    size_t wanted = 0;
    for (size_t i = 0; result >= 0 && i < count; i++)
        wanted += vector[i].iov_len;
    *whole = (size_t)result >= wanted;
    return result;
}

static long run_op(bthread_io_t *op, bool *whole)
{
    struct access *access = &private_of(op)->access;
    switch (op->op) {
    case BTHREAD_IO_READ:
    case BTHREAD_IO_WRITE:
        return run_transfer(op, &(struct iovec){op->buf, op->len}, 1, whole);
    case BTHREAD_IO_READV:
    case BTHREAD_IO_WRITEV:
        return run_transfer(op, op->buf, op->len, whole);
    case BTHREAD_IO_FSYNC:
        return btu_disk_call(access, &CALL(SYS_fsync, {op->fd}));
    case BTHREAD_IO_FDATASYNC:
        return btu_disk_call(access, &CALL(SYS_fdatasync, {op->fd}));
    case BTHREAD_IO_FALLOCATE:
        return btu_disk_call(access,
                             &CALL(SYS_fallocate, {op->fd}, {0}, {op->offset}, {(long)op->len}));
    default:
        return -EINVAL;
    }
}

/* Returns whether it fully succeeded. */
static bool run_and_end(bthread_io_t *op)
{
    struct op_private *private = private_of(op);
    bool whole = true;
    long result = -private->error;
    if (result == 0 && btu_io_waiter_has_signal(&private->access.own_waiter, SIGNAL_CANCELLED))
        result = -ECANCELED;
    if (result == 0)
        result = btu_access_enter(&private->access);
    if (result == 0)
        result = run_op(op, &whole);
    access_end(&private->access);
    end_op(op, result, result >= 0 && whole);
    return result >= 0 && whole;
}

static void run_chain(bthread_io_t *ops, size_t length)
{
    size_t next = 0;
    while (next < length && run_and_end(&ops[next++]))
        btu_yield_if_overdue();
    while (next < length)
        end_op(&ops[next++], -ECANCELED, false);
}

static void *chain_main(void *first)
{
    const struct op_private *private = private_of(first);
    btu_set_io_deadline(private->deadline);
    btu_task_self()->locals.io_priority = private->io_priority;
    run_chain(first, private->chain_length);
    return NULL;
}

/* Started urgently, a chain runs up to its first wait before the caller goes on. */
static void start_chain(bthread_io_t *ops, size_t length)
{
    const struct task *self = btu_task_self();
    struct op_private *private = private_of(ops);
    private->chain_length = length;
    private->deadline = btu_io_deadline();
    private->io_priority = self->locals.io_priority;

    bthread_attr_t attr = BTHREAD_ATTR_SMALL;
    attr.flags = (btu_own_ring() ? BTHREAD_NOSIGNAL : 0) |
                 (btu_task_is_low_priority(self) ? BTHREAD_LOW_PRIORITY : 0);
    bthread_t id;
    int error = bthread_start_urgent(&id, &attr, chain_main, ops);
    if (error) {
        private->error = error;
        run_chain(ops, length);
    }
}

static void prepare_op(bthread_io_t *op)
{
    struct op_private *private = private_of(op);
    private->access = (struct access){0};
    private->error =
        op->flags & ~BTHREAD_IO_LINK ? EINVAL : (int)-access_begin(&private->access, op->fd);
    private->access.own_waiter.uninterruptible = true;
    store_release(&private->state, OP_RUNNING);
}

/* A caller that is going to wait anyway runs the last chain itself. */
static long submit(bthread_io_t *ops, size_t n, bool will_wait)
{
    if (!ops && n)
        return -EINVAL;
    for (size_t i = 0; i < n; i++)
        prepare_op(&ops[i]);
    for (size_t first = 0, end = 1; end <= n; end++) {
        if (end < n && ops[end - 1].flags & BTHREAD_IO_LINK)
            continue;
        if (end == n && will_wait)
            run_chain(&ops[first], end - first);
        else
            start_chain(&ops[first], end - first);
        first = end;
    }
    struct ring *ring = btu_own_ring();
    if (ring && !will_wait)
        btu_ring_poll(ring);
    return 0;
}

BTU_API int bthread_io_submit(bthread_io_t *ops, size_t n)
{
    return (int)libc_result(submit(ops, n, false));
}

BTU_API int bthread_io_wait(bthread_io_t *ops, size_t n)
{
    return (int)libc_result(!ops && n ? -EINVAL : await_all(ops, n));
}

BTU_API int bthread_io_batch(bthread_io_t *ops, size_t n)
{
    long result = submit(ops, n, true);
    return (int)libc_result(result < 0 ? result : await_all(ops, n));
}

BTU_API ssize_t bthread_io_wait_any(bthread_io_t *ops, size_t n, clockid_t clock,
                                    const struct timespec *abstime)
{
    struct deadline deadline = NO_DEADLINE;
    if (!ops || (abstime && deadline_from_timespec(&deadline, clock, abstime) != 0))
        return libc_result(-EINVAL);
    return libc_result(await_any(ops, n, deadline));
}

BTU_API int bthread_io_cancel(bthread_io_t *ops, size_t n)
{
    if (!ops && n)
        return (int)libc_result(-EINVAL);
    for (size_t i = 0; i < n; i++)
        if (load_acquire(&private_of(&ops[i])->state) == OP_RUNNING)
            btu_io_waiter_signal(&private_of(&ops[i])->access.own_waiter, SIGNAL_CANCELLED);
    return 0;
}
