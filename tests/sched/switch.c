/* What a switch carries. */
#include "sched/helpers.h"

#include <fenv.h>

static void *keep_own_state(void *mode_pointer)
{
    int mode = *(int *)mode_pointer;
    volatile double one = 1, three = 3;
    CHECK_EQ(fegetround(), FE_TONEAREST);
    CHECK_OK(fesetround(mode));
    volatile double third = one / three;
    for (int i = 0; i < 200; i++) {
        errno = 1000 + mode;
        CHECK_OK(bthread_usleep(i % 50 == 0));
        CHECK_EQ(errno, 1000 + mode);
        CHECK_EQ(fegetround(), mode);
        CHECK(one / three == third);
    }
    return NULL;
}

static void *set_rounding_and_end(void *unused)
{
    CHECK_EQ(fegetround(), FE_TONEAREST);
    CHECK_OK(fesetround(FE_UPWARD));
    return unused;
}

static void *start_rounders(void *unused)
{
    int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    bthread_t ids[12];
    CHECK_OK(fesetround(FE_DOWNWARD));
    for (int i = 0; i < 12; i++)
        ids[i] = start(i < 4 ? keep_own_state : set_rounding_and_end, &modes[i % 4]);
    for (int i = 0; i < 12; i++)
        join(ids[i]);
    CHECK_EQ(fegetround(), FE_DOWNWARD);
    return unused;
}

Test(switching, carries_errno_and_the_rounding_mode, .timeout = 60)
{
    use_workers(2);
    run(start_rounders, NULL);
}

static void *fill(void *numbers)
{
    for (int i = 0; i < 64; i++)
        ((int *)numbers)[i]++;
    return NULL;
}

/* Plain memory: ThreadSanitizer reports a start or a join that does not order it. */
static void *fill_and_check(void *unused)
{
    int numbers[64] = {0};
    for (int round = 1; round <= 300; round++) {
        bthread_t child = start(fill, numbers);
        spin_us(round % 20);
        join(child);
        for (int i = 0; i < 64; i++)
            CHECK_EQ(numbers[i], round);
    }
    return unused;
}

Test(switching, a_joiner_sees_all_writes, .timeout = 60)
{
    use_workers(2);
    run(fill_and_check, NULL);
    fill_and_check(NULL);
}

static void *sleep_and_check(void *span_pointer)
{
    int64_t span = *(int *)span_pointer, began = now_ns();
    CHECK_OK(bthread_usleep((uint64_t)span));
    CHECK_GE(elapsed_us(began), span);
    return NULL;
}

Test(switching, sleeps_never_end_early, .timeout = 60)
{
    enum { SLEEPERS = 200 };
    rng_t rng = rng_stream(0);
    bthread_t ids[SLEEPERS];
    int spans[SLEEPERS];
    for (int i = 0; i < SLEEPERS; i++) {
        spans[i] = 1 + (int)rng_below(&rng, 2U << (i % 14));
        ids[i] = start(sleep_and_check, &spans[i]);
    }
    for (int i = 0; i < SLEEPERS; i++)
        join(ids[i]);
}
