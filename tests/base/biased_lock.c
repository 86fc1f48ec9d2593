#include "base/biased_lock.h"

#include "base/futex.h"
#include "support/support.h"

#include <criterion/criterion.h>
#include <pthread.h>

enum { VISITORS = 2, VISITS = 300 };

static struct biased_lock lock;
static volatile long inside, total;
static _Atomic int visitors_done;

static void critical_section(void)
{
    CHECK_EQ(++inside, 1);
    total++;
    CHECK_EQ(--inside, 0);
}

static void *visit(void *stream)
{
    rng_t rng = rng_stream(*(int *)stream);
    for (int visits = 0; visits < VISITS;) {
        spin_us((int64_t)rng_below(&rng, 40)); /* long enough, at times, for the bias to return */
        if (rng_below(&rng, 2))
            btu_biased_visit(&lock);
        else if (!btu_biased_try_visit(&lock))
            continue;
        critical_section();
        btu_biased_end_visit(&lock);
        visits++;
    }
    visitors_done++;
    return NULL;
}

static void contend(void)
{
    pthread_t threads[VISITORS];
    int streams[VISITORS];
    for (int i = 0; i < VISITORS; i++) {
        streams[i] = i + 1;
        CHECK_OK(pthread_create(&threads[i], NULL, visit, &streams[i]));
    }
    rng_t rng = rng_stream(0);
    long own = 0;
    for (; visitors_done < VISITORS; own++) {
        biased_lock(&lock);
        critical_section();
        if (rng_below(&rng, 4096) == 0)
            spin_us(50);
        biased_unlock(&lock);
        if (rng_below(&rng, 1024) == 0)
            spin_us(20); /* too busy to answer */
        if (rng_below(&rng, 4096) == 0)
            btu_biased_lock_unbias(&lock);
    }
    for (int i = 0; i < VISITORS; i++)
        CHECK_OK(pthread_join(threads[i], NULL));
    CHECK_EQ(total, own + (long)VISITORS * VISITS);
}

static void use_alone(void)
{
    for (int i = 0; i < 1000; i++) {
        biased_lock(&lock);
        biased_unlock(&lock);
    }
}

Test(biased_lock, excludes_owner_and_visitors, .timeout = 60)
{
    contend();
}

Test(biased_lock, is_biased_until_visited, .timeout = 60)
{
    if (!btu_membarrier_is_available())
        cr_skip_test("membarrier is denied");
    use_alone();
    CHECK_EQ(lock.state, BIASED_TO_OWNER);
    btu_biased_lock_synchronize(&lock);
    CHECK_EQ(lock.state, BIASED_FREE);
}

Test(biased_lock, stays_atomic_without_membarrier, .timeout = 60)
{
    CHECK_OK(deny_features("membarrier", EPERM));
    use_alone();
    CHECK_EQ(lock.state, BIASED_FREE);
    contend();
}
