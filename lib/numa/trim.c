#include "numa/trim.h"

#include "base/clock.h"
#include "base/settings.h"
#include "numa/map_reserve.h"
#include "numa/pool_registry.h"
#include "numa/stack_depot.h"

/* The last piece of work begins before this has passed, and may end after it. */
#define STEP_TIME (500 * MICROSECOND)

static atomic_bool round_is_open;

bool btu_memory_trim(void)
{
    uint64_t deadline = monotonic_ns() + STEP_TIME;
    if (!load_relaxed(&round_is_open)) {
        btu_stacks_age();
        btu_pools_age();
    }
    bool unfinished = btu_stacks_release(deadline) || btu_pools_release(deadline);
    store_relaxed(&round_is_open, unfinished);
    return unfinished;
}

bool btu_memory_has_surplus(void)
{
    return load_relaxed(&round_is_open) || btu_stacks_have_surplus() || btu_pools_have_surplus();
}

void btu_memory_before_fork(void)
{
    btu_settings_lock();
    btu_pools_lock();
    btu_stacks_lock();
    btu_map_reserve_lock();
}

/* The child keeps every slab. What other threads had cached or in use stays mapped, and unused. */
void btu_memory_after_fork(void)
{
    btu_map_reserve_unlock();
    btu_stacks_unlock();
    btu_pools_unlock();
    btu_settings_unlock();
}
