#include "numa/stack.h"
#include "base/sanitizer.h"
#include "numa/common.h"
#include "numa/guard.h"
#include "numa/trim.h"

#include <bthread/bthread.h>

#include <criterion/criterion.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { SMALL, NORMAL, LARGE };
enum { MANY = 2000 };

static struct stack_cache cache;
static struct stack *stacks[MANY];

TestSuite(stack, .timeout = 60);

/* The kernel reads the byte, and so reports a fault instead of raising it. */
static bool is_readable(const char *address)
{
    static int ends[2] = {-1, -1};
    if (ends[0] < 0)
        CHECK_OK(pipe2(ends, O_CLOEXEC));
    char byte;
    return syscall(SYS_write, ends[1], address, 1) == 1 && read(ends[0], &byte, 1) == 1;
}

static bool is_guarded(const struct stack *stack)
{
    return is_readable(stack->base) && !is_readable(stack->base - 1) &&
           !is_readable(stack->base - STACK_GUARD_SIZE);
}

static void get_many(int size_class, size_t count)
{
    for (size_t i = 0; i < count; i++)
        CHECK((stacks[i] = stack_get(&cache, size_class)));
}

static void put_many(size_t count)
{
    for (size_t i = 0; i < count; i++)
        stack_put(&cache, stacks[i]);
}

Test(stack, every_class_is_large_enough_aligned_and_guarded)
{
    CHECK_OK(bthread_configure("stack_size_small", "20000"));
    CHECK_GE(btu_stack_class_size(SMALL), 20000);
    for (int size_class = 0; size_class < STACK_CLASSES; size_class++) {
        struct stack *stack = stack_get(&cache, size_class);
        CHECK(stack && stack->size_class == size_class);
        CHECK_EQ(stack->size, btu_stack_class_size(size_class));
        CHECK_GE((char *)stack->top - stack->base, stack->size);
        CHECK_EQ((uintptr_t)stack->top % 16, 0);
        CHECK(is_guarded(stack));
        CHECK(btu_stack_guard_hit(stack, stack->base - 1));
        CHECK(btu_stack_guard_hit(stack, stack->base - STACK_GUARD_SIZE));
        CHECK(!btu_stack_guard_hit(stack, stack->base) && !btu_stack_guard_hit(stack, NULL));
    }
}

Test(stack, a_size_gets_the_smallest_class_that_holds_it)
{
    CHECK_EQ(btu_stack_class_size(btu_stack_class(1)), max_u64(MIN_STACK_SIZE, getpagesize()));
    CHECK_EQ(btu_stack_class_size(btu_stack_class(1 << 17)), 1 << 17);
    CHECK_EQ(btu_stack_class_size(btu_stack_class((1 << 17) + 1)), 1 << 18);
    CHECK_EQ(btu_stack_class(MAX_STACK_SIZE), STACK_CLASSES - 1);
    CHECK_EQ(btu_stack_class((size_t)MAX_STACK_SIZE + 1), -1);
}

Test(stack, tops_are_staggered_within_one_page)
{
    get_many(SMALL, 256);
    uint64_t sets = 0;
    for (size_t i = 0; i < 256; i++) {
        uintptr_t top = (uintptr_t)stacks[i]->top;
        sets |= UINT64_C(1) << (top / CACHE_LINE % 64);
        CHECK_GE(top % (uintptr_t)getpagesize(), 2048);
        CHECK(!is_resident((char *)stacks[i]->top - getpagesize()));
    }
    CHECK_GE(__builtin_popcountll(sets), 24);
}

static uintptr_t *mark_of(struct stack *stack)
{
    return (uintptr_t *)stack->top - 1;
}

Test(stack, random_use_keeps_stacks_distinct_local_and_guarded)
{
    use_several_nodes();
    static struct stack_cache caches[3];
    btu_stack_cache_init(&caches[2], 1);
    rng_t rng = rng_stream(0);
    size_t held = 0;
    for (int step = 0; step < 60; step++) {
        struct stack_cache *own = &caches[rng_below(&rng, 3)];
        size_t target = rng_below(&rng, 300);
        while (held < target) {
            struct stack *stack = stack_get(own, (int)rng_below(&rng, 2));
            CHECK_EQ(*mark_of(stack), 0);
            CHECK_EQ(stack->node, own->node);
            CHECK(rng_below(&rng, 16) || is_guarded(stack));
            *mark_of(stack) = (uintptr_t)stack;
            stacks[held++] = stack;
        }
        while (held > target) {
            size_t i = rng_below(&rng, held);
            struct stack *stack = stacks[i];
            stacks[i] = stacks[--held];
            CHECK_EQ(*mark_of(stack), (uintptr_t)stack);
            *mark_of(stack) = 0;
            stack_put(own, stack);
        }
        if (rng_below(&rng, 4) == 0)
            btu_stack_cache_drain(own);
        if (rng_below(&rng, 2) == 0)
            btu_memory_trim();
    }
}

Test(stack, the_one_just_put_stays_private)
{
    use_several_nodes();
    static struct stack_cache others[2];
    btu_stack_cache_init(&others[1], 1);
    for (int i = 0; i < 200; i++)
        stacks[i] = stack_get(&others[i % 3 == 0], LARGE);
    for (int i = 0; i < 200; i++) {
        struct stack_cache *other = &others[stacks[i]->node];
        stack_put(&cache, stacks[i]);
        CHECK(stack_get(other, LARGE) != stacks[i]);
    }
}

Test(stack, freed_stacks_are_reused_without_system_calls, .disabled = BTU_ASAN || BTU_TSAN)
{
    get_many(NORMAL, 2000);
    put_many(2000);
    CHECK_OK(deny_features("madvise", EPERM));
    CHECK_OK(deny_syscall(SYS_mprotect, EPERM));
    limit_address_space(0);
    get_many(NORMAL, 2000);
    lift_address_space_limit();
    for (size_t i = 0; i < 2000; i++)
        CHECK(!stacks[i]->floating_guard);
}

Test(stack, only_those_idle_for_a_round_are_released)
{
    enum { COUNT = 2000 };
    get_many(SMALL, COUNT);
    put_many(COUNT);
    for (int round = 0; round < 3; round++) {
        trim_once();
        get_many(SMALL, COUNT);
        for (size_t i = 0; i < COUNT; i++)
            *mark_of(stacks[i]) += 1;
        put_many(COUNT);
    }
    size_t survivors = 0;
    for (size_t i = 0; i < COUNT; i++)
        survivors += *mark_of(stacks[i]) == 3;
    CHECK_GE(survivors, COUNT - 4 * MAX_STACK_BATCH);

    get_many(SMALL, COUNT);
    struct stack *kept = stacks[COUNT - 1];
    *mark_of(kept) = 42;
    put_many(COUNT - 1);
    btu_stack_cache_drain(&cache);
    trim_fully();
    size_t resident = 0;
    size_t mapped = 0;
    for (size_t i = 0; i < COUNT - 1; i++) {
        resident += is_resident(stacks[i]);
        mapped += is_mapped(stacks[i]);
    }
    CHECK_LE(resident, 2 * MAX_STACK_BATCH);
    CHECK_LT(mapped, COUNT - 1);
    CHECK_EQ(*mark_of(kept), 42);
    get_many(SMALL, COUNT);
    for (size_t i = 0; i < COUNT; i += 7)
        CHECK(is_guarded(stacks[i]));
}

Test(stack, guards_float_past_the_budget_and_it_comes_back, .disabled = BTU_TSAN)
{
    /* Without process_madvise or this advice, as before Linux 6.13. */
    CHECK_OK(deny_features("madvise", EINVAL));
    CHECK(!btu_guard_support()->markers);
    /* Whatever vm.max_map_count is, leave only 300 guards of the budget unspent. */
    btu_guards_refund((size_t)(300 - btu_guard_support()->budget));

    get_many(SMALL, 1000);
    size_t lasting = 0;
    for (size_t i = 0; i < 1000; i++) {
        lasting += !stacks[i]->floating_guard;
        CHECK_EQ(is_guarded(stacks[i]), !stacks[i]->floating_guard);
    }
    CHECK_EQ(lasting, 300);
    struct stack *floating = stacks[999];
    CHECK(btu_stack_guard(floating) && is_guarded(floating));
    btu_stack_unguard(floating);
    CHECK(!is_guarded(floating));

    put_many(1000);
    get_many(SMALL, 300);
    for (size_t i = 0; i < 300; i++)
        CHECK(!stacks[i]->floating_guard);
    put_many(300);
    btu_stack_cache_drain(&cache);
    trim_fully();
    CHECK(!stack_get(&cache, NORMAL)->floating_guard);
}

static long count_mappings(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    long lines = 0;
    for (int byte; (byte = fgetc(maps)) != EOF;)
        lines += byte == '\n';
    fclose(maps);
    return lines;
}

static void trim_around_survivors(void)
{
    enum { COUNT = 1000, PERIOD = 50 };
    get_many(NORMAL, COUNT);
    long mappings = count_mappings();
    for (size_t i = 0; i < COUNT; i++) {
        *mark_of(stacks[i]) = i;
        if (i % PERIOD)
            stack_put(&cache, stacks[i]);
    }
    trim_fully();
    if (!BTU_TSAN) /* it maps its shadow anew */
        CHECK_LE(count_mappings(), mappings);
    for (size_t i = 0; i < COUNT; i += PERIOD)
        CHECK(*mark_of(stacks[i]) == i && is_guarded(stacks[i]));
    get_many(NORMAL, COUNT);
    for (size_t i = 0; i < COUNT; i++)
        CHECK(is_guarded(stacks[i]));
}

Test(stack, gaps_between_survivors_cost_no_mapping_and_get_guards_again)
{
    trim_around_survivors();
}

Test(stack, gaps_get_guards_again_without_markers)
{
    ((struct guard_support *)btu_guard_support())->markers = false;
    trim_around_survivors();
}

Test(stack, gaps_are_not_filled_once_new_mappings_are_locked, .disabled = BTU_ASAN || BTU_TSAN)
{
    enum { COUNT = 300, PERIOD = 10 };
    get_many(NORMAL, COUNT);
    if (mlockall(MCL_FUTURE) != 0)
        cr_skip_test("RLIMIT_MEMLOCK is too low");
    for (size_t i = 0; i < COUNT; i++)
        if (i % PERIOD)
            stack_put(&cache, stacks[i]);
    btu_stack_cache_drain(&cache);
    trim_fully();
    size_t resident = 0;
    for (size_t i = 0; i < COUNT; i++)
        resident += i % PERIOD && is_resident(stacks[i]);
    CHECK_LE(resident, 2 * MAX_STACK_BATCH);
}

Test(stack, locked_memory_still_gets_guards, .disabled = BTU_ASAN || BTU_TSAN)
{
    btu_guard_support();
    if (mlockall(MCL_FUTURE | MCL_ONFAULT) != 0 || !(stacks[0] = stack_get(&cache, SMALL)))
        cr_skip_test("RLIMIT_MEMLOCK is too low");
    CHECK(is_guarded(stacks[0]));
}

Test(stack, running_out_gives_null_then_borrows_then_recovers, .disabled = BTU_ASAN || BTU_TSAN)
{
    use_several_nodes();
    struct stack_cache other;
    btu_stack_cache_init(&other, 1);
    limit_address_space(40 << 20);
    size_t count = 0;
    while ((stacks[count] = stack_get(&cache, NORMAL)))
        CHECK_LT(++count, 40);
    CHECK_GT(count, 30);
    CHECK(!stack_get(&other, NORMAL));
    put_many(count);
    btu_stack_cache_drain(&cache);
    for (size_t i = 0; i < count; i++)
        CHECK(stack_get(&other, NORMAL));
    CHECK(!stack_get(&cache, NORMAL));
    lift_address_space_limit();
    CHECK(stack_get(&cache, NORMAL));
}
