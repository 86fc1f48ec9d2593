#include "numa/guard.h"

#include "base/clock.h"
#include "base/valgrind.h"
#include "numa/machine.h"
#include "numa/map_reserve.h"
#include "numa/memory.h"
#include "numa/stack.h"

#include <bthread/errno.h>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif

enum {
    OWN_PIDFD = -10000, /* PIDFD_SELF */
    DEFAULT_MAP_LIMIT = 65530,
    VALGRIND_MAP_LIMIT = 24000, /* it aborts at 30,000 segments */
};

static struct guard_support support;
static atomic_long mapping_guards;
static atomic_bool markers_are_probed; /* not while there is no page to try them on */
static atomic_bool batches_fail;
static atomic_bool markers_fail;           /* as they do after mlockall */
static _Atomic uint64_t retry_mappings_at; /* the program has left fewer than the budget */

/* Emulators accept advice that they do not follow, so see whether the page really faults. */
static void probe_markers(void)
{
    size_t size = btu_page_size();
    void *page = btu_node_map(size, 0);
    if (!page)
        return;
    support.markers = !RUNNING_ON_VALGRIND && madvise(page, size, MADV_GUARD_INSTALL) == 0 &&
                      madvise(page, size, MADV_POPULATE_READ) != 0 && errno == EFAULT;
    markers_are_probed = true;
    btu_node_unmap(page, size);
}

static void read_limits(void)
{
    long long limit = DEFAULT_MAP_LIMIT;
    btu_read_numbers("/proc/sys/vm", "max_map_count", &limit, 1);
    support.map_limit = (long)limit;
    if (RUNNING_ON_VALGRIND && limit > VALGRIND_MAP_LIMIT)
        limit = VALGRIND_MAP_LIMIT;
    /* A quarter of the limit is left for the rest of the program. */
    support.budget = (long)(limit * 3 / 4 / MAPPINGS_OF_GUARD);
}

const struct guard_support *btu_guard_support(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_limits);
    if (unlikely(!markers_are_probed))
        probe_markers();
    return &support;
}

size_t btu_advise_batch(char *const *starts, size_t count, size_t length, int advice)
{
    /* A kernel without markers is too old for this too. */
    if (count < 2 || !btu_guard_support()->markers || load_relaxed(&batches_fail))
        return 0;
    struct iovec ranges[MAX_STACK_BATCH];
    for (size_t i = 0; i < count; i++)
        ranges[i] = (struct iovec){starts[i], length};
    long done = syscall(SYS_process_madvise, OWN_PIDFD, ranges, count, advice, 0);
    if (done >= 0)
        return (size_t)done / length;
    if (errno != ENOMEM && errno != EINTR)
        store_relaxed(&batches_fail, true);
    return 0;
}

static enum guard_kind install_one(char *guard)
{
    if (support.markers) {
        bool failed = madvise(guard, STACK_GUARD_SIZE, MADV_GUARD_INSTALL) != 0;
        if (failed != load_relaxed(&markers_fail))
            store_relaxed(&markers_fail, failed);
        if (!failed)
            return GUARD_MARKER;
    }
    btu_map_reserve_take(SIZE_MAX);
    if (atomic_fetch_add(&mapping_guards, 1) < support.budget) {
        if (mprotect(guard, STACK_GUARD_SIZE, PROT_NONE) == 0)
            return GUARD_MAPPING;
        store_relaxed(&retry_mappings_at, monotonic_ns() + SECOND);
    }
    btu_guards_refund(1);
    return GUARD_NONE;
}

void btu_guards_install(char *const *guards, size_t count, enum guard_kind *kinds)
{
    btu_guard_support();
    size_t marked = btu_advise_batch(guards, count, STACK_GUARD_SIZE, MADV_GUARD_INSTALL);
    for (size_t i = 0; i < count; i++)
        kinds[i] = i < marked ? GUARD_MARKER : install_one(guards[i]);
}

bool btu_guards_are_exhausted(void)
{
    return (!btu_guard_support()->markers || load_relaxed(&markers_fail)) &&
           (load_relaxed(&mapping_guards) >= support.budget ||
            monotonic_ns() < load_relaxed(&retry_mappings_at));
}

void btu_guards_refund(size_t count)
{
    atomic_fetch_sub(&mapping_guards, (long)count);
}

static bool protect_guard(struct stack *stack, int protection)
{
    return mprotect(stack->base - STACK_GUARD_SIZE, STACK_GUARD_SIZE, protection) == 0;
}

/* mmap may go one past the limit, and a guard may not. If the program has done so, that one is
 * taken back: left free, it would go to the program again at each switch, out of the reserve. */
static bool guard_from_reserve(struct stack *stack)
{
    void *probe = btu_node_map(btu_page_size(), 0);
    btu_node_unmap(probe, btu_page_size());
    bool done = false;
    while (!done && btu_map_reserve_spend())
        done = protect_guard(stack, PROT_NONE);
    if (!probe)
        btu_map_reserve_take(1);
    return done;
}

bool btu_stack_guard(struct stack *stack)
{
    int saved_errno = errno;
    bool done = protect_guard(stack, PROT_NONE) || guard_from_reserve(stack);
    errno = saved_errno;
    return done;
}

void btu_stack_unguard(struct stack *stack)
{
    int saved_errno = errno;
    protect_guard(stack, PROT_READ | PROT_WRITE);
    btu_map_reserve_take(MAPPINGS_OF_GUARD);
    errno = saved_errno;
}

bool btu_stack_guard_hit(const struct stack *stack, const void *address)
{
    return (uintptr_t)stack->base - 1 - (uintptr_t)address < STACK_GUARD_SIZE;
}
