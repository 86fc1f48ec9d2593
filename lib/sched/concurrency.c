/* The public calls on the number of workers. */
#include "base/settings.h"
#include "sched/runtime.h"

#include <bthread/bthread.h>

static bool was_set_before_start; /* under the runtime's lock */

static bool is_valid_count(int workers)
{
    return workers >= BTHREAD_MIN_CONCURRENCY && workers <= BTHREAD_MAX_CONCURRENCY;
}

static bool is_valid_tag(bthread_tag_t tag)
{
    return tag >= 0 && tag < btu_settings()->tags;
}

static bool has_started(void)
{
    return load_acquire(&btu_runtime.phase) != RUNTIME_UNSTARTED;
}

BTU_API int bthread_getconcurrency(void)
{
    if (!has_started())
        return btu_configured_concurrency();
    int total = 0;
    for (int id = 0; id < btu_runtime.tag_count; id++)
        total += load_relaxed(&btu_runtime.tags[id].concurrency);
    return total;
}

static struct tag *smallest_tag(void)
{
    struct tag *smallest = btu_runtime.tags;
    for (int id = 1; id < btu_runtime.tag_count; id++)
        if (load_relaxed(&btu_runtime.tags[id].concurrency) < load_relaxed(&smallest->concurrency))
            smallest = &btu_runtime.tags[id];
    return smallest;
}

/* Under the runtime's lock. A NULL tag spreads the new workers over all tags. */
static int grow(struct tag *only_tag, int workers, bool on_demand)
{
    int total = bthread_getconcurrency();
    int more = workers - (only_tag ? load_relaxed(&only_tag->concurrency) : total);
    if (more < 0 || runtime_is_stopped())
        return EPERM;
    if (total + more > BTHREAD_MAX_CONCURRENCY)
        return EINVAL;
    for (; more > 0; more--) {
        struct tag *tag = only_tag ? only_tag : smallest_tag();
        add_exclusive(&tag->concurrency, 1);
        if (!on_demand && btu_tag_fill(tag) != 0) {
            add_exclusive(&tag->concurrency, -1);
            return EAGAIN;
        }
    }
    return 0;
}

/* As in brpc, the first call may choose any number, and later ones only raise it. */
static int set_before_start(int workers)
{
    if (was_set_before_start && workers <= btu_configured_concurrency())
        return 0;
    int error = btu_settings_set_concurrency(workers);
    was_set_before_start |= !error;
    return error;
}

BTU_API int bthread_setconcurrency(int workers)
{
    if (!is_valid_count(workers))
        return EINVAL;
    btu_runtime_lock();
    int error = has_started() ? EBUSY : set_before_start(workers);
    btu_runtime_unlock();
    if (error != EBUSY)
        return error;
    error = runtime_start();
    if (error)
        return error == ESTOP ? EPERM : error;
    btu_runtime_lock();
    error = grow(NULL, workers, btu_settings()->min_concurrency != 0);
    btu_runtime_unlock();
    return error;
}

BTU_API int bthread_getconcurrency_by_tag(bthread_tag_t tag)
{
    if (!is_valid_tag(tag))
        return EINVAL;
    return has_started() ? load_relaxed(&btu_runtime.tags[tag].worker_count) : EPERM;
}

BTU_API int bthread_setconcurrency_by_tag(int workers, bthread_tag_t tag)
{
    if (tag == BTHREAD_TAG_INVALID)
        return 0;
    if (!is_valid_tag(tag) || !is_valid_count(workers))
        return EINVAL;
    int error = runtime_start();
    if (error)
        return error;
    btu_runtime_lock();
    error = grow(&btu_runtime.tags[tag], workers, false);
    btu_runtime_unlock();
    return error;
}
