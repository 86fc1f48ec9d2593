#include "api/common.h"

#include <stdatomic.h>

TestSuite(workers, .timeout = 60);

static atomic_int started, started_with_tag[2];
static _Thread_local bool ran_startfn;

static void count_start(void)
{
    ran_startfn = true;
    started++;
}

static void count_tagged_start(bthread_tag_t tag)
{
    CHECK(ran_startfn);
    started_with_tag[tag]++;
}

struct meeting {
    atomic_int present;
    int expected;
};

/* Spins without parking, so the meeting takes as many workers as it has members. */
static void *meet(void *arg)
{
    struct meeting *meeting = arg;
    int64_t began = now_ns();
    for (meeting->present++; meeting->present < meeting->expected; sched_yield())
        CHECK_LT(elapsed_us(began), 20000000);
    return NULL;
}

static void expect_parallel(int workers, bthread_tag_t tag)
{
    struct meeting meeting = {.expected = workers};
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    attr.tag = tag;
    bthread_t ids[workers];
    for (int i = 0; i < workers; i++)
        ids[i] = start_with(&attr, meet, &meeting);
    for (int i = 0; i < workers; i++)
        join(ids[i]);
}

Test(workers, concurrency_only_grows_once_started)
{
    CHECK_GE(bthread_getconcurrency(), 1);
    CHECK_EQ(bthread_setconcurrency(BTHREAD_MIN_CONCURRENCY - 1), EINVAL);
    CHECK_EQ(bthread_setconcurrency(BTHREAD_MAX_CONCURRENCY + 1), EINVAL);
    CHECK_OK(bthread_setconcurrency(3));
    CHECK_EQ(bthread_getconcurrency(), 3);
    expect_parallel(3, BTHREAD_TAG_DEFAULT);

    CHECK_EQ(bthread_setconcurrency(2), EPERM);
    CHECK_OK(bthread_setconcurrency(3));
    CHECK_OK(bthread_setconcurrency(5));
    CHECK_EQ(bthread_getconcurrency(), 5);
    expect_parallel(5, BTHREAD_TAG_DEFAULT);
}

Test(workers, a_smaller_second_request_before_the_start_does_nothing)
{
    CHECK_OK(bthread_setconcurrency(6));
    CHECK_OK(bthread_setconcurrency(4));
    CHECK_EQ(bthread_getconcurrency(), 6);
}

Test(workers, configure_works_only_before_the_start)
{
    CHECK_OK(bthread_configure("concurrency", "3"));
    CHECK_EQ(bthread_getconcurrency(), 3);
    join(start(echo, NULL));
    CHECK_EQ(bthread_configure("concurrency", "4"), EBUSY);
}

Test(workers, min_concurrency_adds_the_rest_on_demand)
{
    CHECK_OK(bthread_configure("min_concurrency", "1"));
    CHECK_OK(bthread_setconcurrency(32));
    CHECK_OK(bthread_set_worker_startfn(count_start));
    join(start(echo, NULL));
    CHECK_EQ(bthread_getconcurrency(), 32);
    CHECK_LT(started, 16);
    expect_parallel(4, BTHREAD_TAG_DEFAULT);
    CHECK_GE(started, 4);
}

static void *expect_startfn_ran(void *unused)
{
    CHECK(ran_startfn);
    return unused;
}

Test(workers, start_functions_run_on_each_worker_in_order)
{
    CHECK_EQ(bthread_set_worker_startfn(NULL), EINVAL);
    CHECK_EQ(bthread_set_tagged_worker_startfn(NULL), EINVAL);
    CHECK_OK(bthread_configure("tags", "2"));
    CHECK_OK(bthread_setconcurrency(4));
    CHECK_OK(bthread_set_worker_startfn(count_start));
    CHECK_OK(bthread_set_tagged_worker_startfn(count_tagged_start));
    join(start(expect_startfn_ran, NULL));
    WAIT_UNTIL(started_with_tag[0] == 2 && started_with_tag[1] == 2);
    CHECK(!ran_startfn);
}

static void use_two_tags(void)
{
    CHECK_OK(bthread_configure("tags", "2"));
    CHECK_OK(bthread_setconcurrency(2));
}

static void *expect_tag(void *tag)
{
    CHECK_EQ(bthread_self_tag(), (intptr_t)tag);
    return NULL;
}

static void *roam_within_tag(void *tag)
{
    bthread_attr_t other = BTHREAD_ATTR_NORMAL, own;
    other.tag = !tag;
    for (int i = 0; i < 20; i++) {
        join(start(expect_tag, tag));
        bthread_t foreign;
        CHECK_OK(bthread_start_urgent(&foreign, &other, expect_tag, (void *)(intptr_t)other.tag));
        expect_tag(tag);
        join(foreign);
        expect_tag(tag);
        CHECK_OK(bthread_usleep(20));
        expect_tag(tag);
    }
    CHECK_OK(bthread_getattr(bthread_self(), &own));
    return expect_tag((void *)(intptr_t)own.tag);
}

Test(workers, bthreads_keep_their_tag_and_pass_it_on)
{
    use_two_tags();
    CHECK_EQ(bthread_self_tag(), BTHREAD_TAG_DEFAULT);
    bthread_t ids[6];
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    for (int i = 0; i < 6; i++) {
        attr.tag = i % 2;
        ids[i] = start_with(&attr, roam_within_tag, (void *)(intptr_t)attr.tag);
    }
    for (int i = 0; i < 6; i++)
        join(ids[i]);
}

Test(workers, each_tag_has_its_own_concurrency)
{
    use_two_tags();
    CHECK_OK(bthread_setconcurrency_by_tag(9, BTHREAD_TAG_INVALID));
    CHECK_EQ(bthread_setconcurrency_by_tag(2, 2), EINVAL);
    CHECK_EQ(bthread_setconcurrency_by_tag(0, 1), EINVAL);
    CHECK_EQ(bthread_setconcurrency_by_tag(BTHREAD_MAX_CONCURRENCY + 1, 1), EINVAL);
    CHECK_OK(bthread_setconcurrency_by_tag(3, 1));
    CHECK_EQ(bthread_getconcurrency_by_tag(0), 1);
    CHECK_EQ(bthread_getconcurrency_by_tag(1), 3);
    CHECK_EQ(bthread_getconcurrency(), 4);
    CHECK_EQ(bthread_setconcurrency_by_tag(2, 1), EPERM);
    expect_parallel(3, 1);
}

static atomic_int ended;

static void count_end(void *unused)
{
    (void)unused;
    ended++;
}

static pthread_key_t end_hook;

static void watch_worker(bthread_tag_t tag)
{
    (void)tag;
    CHECK_OK(pthread_setspecific(end_hook, &end_hook));
    started++;
}

Test(workers, stop_world_ends_them_and_abandons_parked_bthreads)
{
    static bthread_sem_t never_opened;
    CHECK_OK(pthread_key_create(&end_hook, count_end));
    CHECK_OK(bthread_setconcurrency(3));
    CHECK_OK(bthread_set_tagged_worker_startfn(watch_worker));
    start(wait_at_gate, &never_opened);
    WAIT_UNTIL(started >= 3);
    let_others_park();
    bthread_stop_world();
    CHECK_EQ(ended, started);
    bthread_stop_world();
    bthread_t id;
    CHECK_NE(bthread_start_background(&id, NULL, echo, NULL), 0);
}
