/* The wheel against a plain array, over deadlines of every magnitude. */
#include "base/wheel.h"

#include "support/support.h"

#include <criterion/criterion.h>

enum { ENTRIES = 300, STEPS = 30000 };

static struct wheel wheel;
static struct wheel_entry entries[ENTRIES];
static bool is_pending[ENTRIES];

static uint64_t true_earliest(void)
{
    uint64_t earliest = NEVER;
    for (int i = 0; i < ENTRIES; i++)
        if (is_pending[i])
            earliest = min_u64(earliest, entries[i].due);
    return earliest;
}

static uint64_t any_span(rng_t *rng, unsigned most_bits)
{
    return rng_below(rng, UINT64_C(2) << rng_below(rng, most_bits));
}

static void expire_all(uint64_t now, bool in_order)
{
    for (struct wheel_entry *entry; (entry = btu_wheel_pop(&wheel, now));) {
        CHECK(is_pending[entry - entries]);
        CHECK_LE(entry->due, now);
        if (in_order)
            CHECK_EQ(entry->due >> WHEEL_TICK_BITS, true_earliest() >> WHEEL_TICK_BITS);
        is_pending[entry - entries] = false;
    }
    CHECK(true_earliest() > now);
    CHECK(btu_wheel_earliest(&wheel) > now);
}

static void play(bool with_past)
{
    rng_t rng = rng_stream(0);
    uint64_t now = UINT64_C(1) << 60;
    for (int step = 0; step < STEPS; step++) {
        uint64_t i = rng_below(&rng, ENTRIES);
        if (is_pending[i]) {
            wheel_remove(&wheel, &entries[i]);
        } else {
            bool is_past = with_past && rng_below(&rng, 8) == 0;
            entries[i].due = is_past ? now - any_span(&rng, 58) : now + any_span(&rng, 61);
            wheel_add(&wheel, &entries[i]);
        }
        is_pending[i] = !is_pending[i];
        CHECK(btu_wheel_earliest(&wheel) <= true_earliest());
        if (rng_below(&rng, 10) != 0)
            continue;
        if (with_past && rng_below(&rng, 8) == 0)
            now -= any_span(&rng, 44);
        else
            now += any_span(&rng, 44);
        expire_all(now, !with_past);
    }
    expire_all(INT64_MAX, !with_past);
    CHECK_EQ(wheel.count, 0);
}

Test(wheel, expires_all_that_is_due_in_order_and_nothing_early, .timeout = 60)
{
    play(false);
}

Test(wheel, survives_past_deadlines_and_a_clock_that_steps_back, .timeout = 60)
{
    play(true);
}
