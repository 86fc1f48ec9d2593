#include "io/disk.h"

#include "base/counters.h"
#include "sched/park.h"
#include "uring/helpers.h"
#include "uring/ring.h"
#include "uring/sqe.h"

#include <sys/resource.h>

#define SLOW_CALL (500 * MICROSECOND)
#define VERY_SLOW_CALL (20 * MILLISECOND) /* longer than being preempted usually takes */
#define LONGEST_PENALTY (2 * SECOND)
enum { PENALTY_FACTOR = 32 }; /* so a slow descriptor costs a worker about 3% of its time */

enum { IOPRIO_CLASS_BITS_START = 13, IOPRIO_IDLE_CLASS = 3 };

struct errand {
    struct request request;
    struct task *task;
};

static void errand_done(struct request *request)
{
    struct task *task = container_of(request, struct errand, request)->task;
    park_claim(task, 0);
    btu_unpark(task);
}

static void prepare_errand(struct errand *errand, struct task *self, const struct call *call)
{
    errand->request.call = *call;
    errand->request.done = errand_done;
    errand->request.io_priority = self->locals.io_priority;
    store_relaxed(&errand->request.cancelled, false);
    errand->task = self;
    park_prepare(self, 0);
}

static long await_errand(struct errand *errand, enum counter route, enum wait_reason reason)
{
    btu_count(route, 1);
    btu_count(COUNTER_IO_INFLIGHT, 1);
    btu_park(errand->task, reason);
    btu_count(COUNTER_IO_INFLIGHT, -1);
    return errand->request.result;
}

static long call_in_ring(struct ring *ring, struct task *self, const struct call *call)
{
    struct errand errand;
    prepare_errand(&errand, self, call);
    btu_ring_submit(ring, &errand.request);
    return await_errand(&errand, COUNTER_IO_RING, WAIT_IO);
}

long btu_ring_call(struct access *access, struct ring *ring, const struct call *call)
{
    return btu_access_enter(access) != 0 ? -EBADF : call_in_ring(ring, btu_task_self(), call);
}

static bool is_background(const struct task *self)
{
    return btu_task_is_low_priority(self) ||
           self->locals.io_priority >> IOPRIO_CLASS_BITS_START == IOPRIO_IDLE_CLASS;
}

static long call_on_helper(struct task *self, const struct call *call)
{
    struct errand errand;
    prepare_errand(&errand, self, call);
    if (btu_helpers_submit(is_background(self) ? HELPERS_FOR_LOW_IO : HELPERS_FOR_IO,
                           &errand.request) != 0)
        return btu_inline_call(call);
    return await_errand(&errand, COUNTER_IO_HELPER, WAIT_HELPER);
}

int btu_unbounded_call(struct call *call, long *result)
{
    struct task *self = btu_task_self();
    struct errand errand;
    prepare_errand(&errand, self, call);
    int error = btu_helpers_submit(
        is_background(self) ? HELPERS_FOR_LOW_FUNCTIONS : HELPERS_FOR_FUNCTIONS, &errand.request);
    if (error)
        return error;
    btu_park(self, WAIT_HELPER);
    *call = errand.request.call;
    *result = errand.request.result;
    return 0;
}

long btu_inline_call(const struct call *call)
{
    btu_count(COUNTER_IO_INLINE, 1);
    return btu_call_at_priority(call, btu_task_self()->locals.io_priority);
}

/* A ring gives a priority only to O_DIRECT transfers. And its io-wq threads are shared, so
 * background work, which must not take them all, uses it only for what needs none. */
static bool suits_ring(const struct task *self, const struct access *access,
                       const struct call *call)
{
    if (!btu_sqe_exists(call))
        return false;
    bool direct = call_is_transfer(call) && access &&
                  load_relaxed(&access->descriptor->file_hints) & HINT_DIRECT;
    return (direct || !self->locals.io_priority) && (call_is_read(call) || !is_background(self));
}

static bool can_grow_file(const struct call *call)
{
    return call_is_transfer(call) || call->number == SYS_write || call->number == SYS_ftruncate ||
           call->number == SYS_fallocate;
}

long btu_disk_call(struct access *access, const struct call *call)
{
    struct ring *ring = btu_own_ring();
    if (!ring)
        return btu_inline_call(call);
    if (access && btu_access_enter(access) != 0)
        return -EBADF;

    struct task *self = btu_task_self();
    long result = -ECANCELED;
    if (ring_is_open(ring) && suits_ring(self, access, call))
        result = call_in_ring(ring, self, call);
    /* The ring could not take it, found it no thread, or heeded O_NONBLOCK on a file. */
    if (unlikely(result == -ECANCELED || (result == -EAGAIN && call_is_transfer(call))))
        result = call_on_helper(self, call);
    /* SIGXFSZ went to a thread that blocks it. */
    return unlikely(result == -EFBIG) && can_grow_file(call) ? btu_call(call) : result;
}

/* Whether a long call was asleep in the kernel, rather than busy or preempted. It compares with the
 * thread's previous long call, as looking before every call would cost too much. */
static SLOW_PATH bool was_blocked(uint64_t elapsed)
{
    static _Thread_local long sleeps, preemptions;
    struct rusage usage;
    if (getrusage(RUSAGE_THREAD, &usage) != 0)
        return true;
    bool slept = usage.ru_nvcsw != sleeps, preempted = usage.ru_nivcsw != preemptions;
    sleeps = usage.ru_nvcsw;
    preemptions = usage.ru_nivcsw;
    return slept && (!preempted || elapsed > VERY_SLOW_CALL);
}

/* One stall, such as a journal commit, says little about the next call. Two close together do. */
static SLOW_PATH void note_long_call(struct descriptor *descriptor, uint64_t start, uint64_t end)
{
    if (!was_blocked(end - start))
        return;
    uint64_t penalty = min_u64((end - start) * PENALTY_FACTOR, LONGEST_PENALTY);
    bool repeated = start < load_relaxed(&descriptor->suspect_until);
    if (repeated)
        store_relaxed(&descriptor->slow_until, end + penalty);
    store_relaxed(&descriptor->suspect_until, end + (repeated ? 2 * penalty : penalty));
}

bool btu_disk_call_while_fast(struct access *access, const struct call *call, long *result)
{
    uint64_t start = monotonic_ns();
    if (unlikely(start < load_relaxed(&access->descriptor->slow_until)))
        return false;
    *result = btu_inline_call(call);
    uint64_t end = monotonic_ns();
    if (unlikely(end - start > SLOW_CALL))
        note_long_call(access->descriptor, start, end);
    return true;
}
