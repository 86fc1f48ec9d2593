#include "uring/ring_internal.h"

#include "uring/sqe.h"

#include <bthread/errno.h>
#include <linux/futex.h>
#include <sys/eventfd.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SUBMISSIONS = 64,
    COMPLETIONS = 1024, /* more wait in the kernel's overflow list */
    FEW_SUBMISSIONS = 8,
    FEW_COMPLETIONS = 64,
    DISK_BATCH = 4, /* the device may idle while they wait */
};

static void confine_iowq(struct ring *ring, const cpu_set_t *node_cpus)
{
    unsigned limits[2] = {RING_IOWQ_THREADS, RING_IOWQ_THREADS}; /* for files, for the rest */
    io_uring_register_iowq_max_workers(&ring->uring, limits);
    if (node_cpus)
        io_uring_register_iowq_aff(&ring->uring, sizeof(*node_cpus), node_cpus);
}

/* Rings keep to the lower half of a small RLIMIT_NOFILE, so that the program can open files. */
static bool descriptors_are_scarce(void)
{
    struct rlimit limit;
    int lowest_free = eventfd(0, EFD_CLOEXEC);
    if (lowest_free < 0)
        return true;
    close(lowest_free);
    return getrlimit(RLIMIT_NOFILE, &limit) == 0 && (rlim_t)lowest_free >= limit.rlim_cur / 2;
}

void btu_ring_open(struct ring *ring, const cpu_set_t *node_cpus)
{
    if (!btu_ring_backend_is_io_uring() || descriptors_are_scarce())
        return;
    ring->eventfd = -1;
    if (!btu_ring_wakes_by_futex()) {
        ring->eventfd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (ring->eventfd < 0)
            return;
    }
    /* Some kernels charge rings to RLIMIT_MEMLOCK. */
    if (btu_ring_create(&ring->uring, SUBMISSIONS, COMPLETIONS) != 0 &&
        btu_ring_create(&ring->uring, FEW_SUBMISSIONS, FEW_COMPLETIONS) != 0) {
        if (ring->eventfd >= 0)
            close(ring->eventfd);
        return;
    }
    ring->enter_flags = IORING_ENTER_GETEVENTS;
    if (ring->uring.features & RING_FEATURE_NO_IOWAIT)
        ring->enter_flags |= RING_ENTER_NO_IOWAIT;
    confine_iowq(ring, node_cpus);
    store_release(&ring->open, true);
}

void btu_ring_forget(struct ring *ring)
{
    if (ring_is_open(ring)) {
        io_uring_queue_exit(&ring->uring); /* only unmaps and closes */
        if (ring->eventfd >= 0)
            close(ring->eventfd);
    }
    *ring = (struct ring){0};
}

/* Not io_uring_submit, which can neither pass NO_IOWAIT nor take SQEs back. */
unsigned btu_ring_enter(struct ring *ring, unsigned wait_for, int *error)
{
    struct io_uring_sq *sq = &ring->uring.sq;
    unsigned prepared = sq->sqe_tail - sq->sqe_head;
    io_uring_smp_store_release(sq->ktail, sq->sqe_tail);
    int result =
        io_uring_enter((unsigned)ring->uring.ring_fd, prepared, wait_for, ring->enter_flags, NULL);
    *error = result < 0 ? -result : 0;

    unsigned head = io_uring_smp_load_acquire(sq->khead);
    unsigned refused = sq->sqe_tail - head;
    sq->sqe_head = sq->sqe_tail = head;
    if (unlikely(refused))
        io_uring_smp_store_release(sq->ktail, head);
    return refused;
}

static void finish(struct ring *ring, struct request *request, long result)
{
    add_exclusive(&ring->requests, -1);
    add_exclusive(&ring->transfers, -call_is_transfer(&request->call));
    request_complete(request, result);
}

static void submit_some(struct ring *ring)
{
    struct request *batch[SUBMISSIONS]; /* NULL for a tether */
    struct futex_waitv tether_word;
    unsigned count = 0;
    while (ring->queue.first) {
        bool is_tethered = call_waits_on_listener(&ring->queue.first->call) && ring->eventfd < 0;
        if (count + is_tethered >= ring->uring.sq.ring_entries)
            break;
        struct request *request = request_queue_pop(&ring->queue);
        add_exclusive(&ring->queued, -1);
        if (unlikely(load_relaxed(&request->cancelled))) {
            finish(ring, request, -ECANCELED);
            continue;
        }
        struct io_uring_sqe *sqe = io_uring_get_sqe(&ring->uring);
        btu_sqe_prepare(sqe, request);
        btu_fixed_apply(&ring->fixed, &ring->uring, sqe);
        batch[count++] = request;
        if (unlikely(is_tethered)) {
            btu_sqe_tether(sqe, io_uring_get_sqe(&ring->uring), &tether_word);
            batch[count++] = NULL;
        }
    }
    RACE_POINT();
    int error;
    for (unsigned i = count - btu_ring_enter(ring, 0, &error); i < count; i++)
        if (batch[i])
            finish(ring, batch[i], -ECANCELED);
}

static void submit_queued(struct ring *ring)
{
    while (ring->queue.first)
        submit_some(ring);
}

void btu_ring_reap(struct ring *ring)
{
    struct io_uring_cq *cq = &ring->uring.cq;
    unsigned head = *cq->khead, tail = io_uring_smp_load_acquire(cq->ktail);
    if (head == tail)
        return;
    for (; head != tail; head++) {
        const struct io_uring_cqe *cqe = &cq->cqes[head & cq->ring_mask];
        if (cqe->user_data & ALARM_TAG)
            btu_alarm_completed(ring, cqe->user_data, cqe->res);
        else if (cqe->user_data)
            finish(ring, io_uring_cqe_get_data(cqe), cqe->res);
    }
    io_uring_smp_store_release(cq->khead, head);
}

static void poll_locked(struct ring *ring, bool must_enter)
{
    int error = 0;
    if (ring->queue.first)
        submit_queued(ring);
    else if (must_enter || ring_has_hidden_cqes(ring))
        btu_ring_enter(ring, 0, &error);
    btu_ring_reap(ring);
    while (!error && ring_has_flag(ring, IORING_SQ_CQ_OVERFLOW)) {
        btu_ring_enter(ring, 0, &error);
        btu_ring_reap(ring);
    }
    /* A timeout that outlived the I/O would interrupt some bthread's own system call. */
    if (!ring_is_busy(ring) && ring->alarm.id && ring->alarm.deadline != NEVER)
        btu_alarm_cancel(ring);
}

void btu_ring_poll(struct ring *ring)
{
    if (!ring_needs_poll(ring))
        return;
    int saved_errno = errno;
    /* The kernel can raise this flag just after the work has run, and would then leave it up. */
    bool has_work = ring_has_flag(ring, IORING_SQ_TASKRUN);
    if (has_work)
        __atomic_fetch_and(ring->uring.sq.kflags, ~IORING_SQ_TASKRUN, __ATOMIC_SEQ_CST);
    biased_lock(&ring->lock);
    poll_locked(ring, has_work);
    biased_unlock(&ring->lock);
    errno = saved_errno;
}

void btu_ring_rescue(struct ring *ring)
{
    if (!ring_needs_poll(ring) || load_relaxed(&ring->asleep))
        return;
    int saved_errno = errno;
    /* Only the submitter's thread can post these. The interrupt makes it, if it is spinning. */
    if (ring_has_flag(ring, IORING_SQ_TASKRUN))
        btu_membarrier();
    if (btu_biased_try_visit(&ring->lock)) {
        if (!load_acquire(&ring->asleep))
            poll_locked(ring, false);
        btu_biased_end_visit(&ring->lock);
    }
    errno = saved_errno;
}

/* With this call last in the queue, the length at which waiting for company no longer pays. */
static unsigned batch_size(const struct call *call)
{
    if (call_is_transfer(call))
        return DISK_BATCH;
    if (call->number == SYS_recvfrom || call->number == SYS_sendto ||
        call->number == CALL_READINESS)
        return SUBMISSIONS;
    return 1; /* it goes to an io-wq thread, which should be the owner's and on the owner's node */
}

void btu_ring_submit(struct ring *ring, struct request *request)
{
    biased_lock(&ring->lock);
    request_queue_push(&ring->queue, request);
    add_exclusive(&ring->requests, 1);
    add_exclusive(&ring->transfers, call_is_transfer(&request->call));
    add_exclusive(&ring->queued, 1);
    if (load_relaxed(&ring->queued) >= batch_size(&request->call))
        poll_locked(ring, false);
    biased_unlock(&ring->lock);
}

/* The timeout of zero keeps it from waiting for an operation that is running. */
void btu_ring_cancel_id(struct ring *ring, uint64_t user_data)
{
    struct io_uring_sync_cancel_reg cancel = {.addr = user_data, .fd = -1};
    io_uring_register((unsigned)ring->uring.ring_fd, IORING_REGISTER_SYNC_CANCEL, &cancel, 1);
}

void btu_ring_cancel(struct ring *ring, struct request *request)
{
    store_relaxed(&request->cancelled, true);
    RACE_POINT();
    btu_ring_cancel_id(ring, (uintptr_t)request);
}
