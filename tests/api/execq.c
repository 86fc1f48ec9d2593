#include "api/common.h"

#include <bthread/execution_queue.h>
#include <stdatomic.h>
#include <string.h>

TestSuite(execq, .timeout = 60);

/*
 * Most tests queue letters, and read back the story: '|' ends a batch and '.' is the last one.
 * 'H' holds the consumer until the test lets it go; 'R' makes it return early.
 */
static bthread_execq_t queue;
static char story[64];
static bthread_sem_t held, let_go;
static pthread_t consumer_thread;
static bthread_t consumer_id;

static void tell(void *context, bthread_execq_batch_t *batch)
{
    CHECK(context == story);
    for (char *task = bthread_execq_next(batch); task; task = bthread_execq_next(batch)) {
        consumer_thread = pthread_self();
        consumer_id = bthread_self();
        strncat(story, task, 1);
        if (*task == 'H') {
            open_gate(&held);
            pass_gate(&let_go);
        }
        if (*task == 'R')
            break;
    }
    strncat(story, bthread_execq_is_last(batch) ? "." : "|", 2);
}

static void start_queue(const bthread_execq_options_t *options)
{
    story[0] = '\0';
    CHECK_OK(bthread_execq_start(&queue, 1, options, tell, story));
}

static void submit(const char *letters, unsigned flags)
{
    for (; *letters; letters++)
        CHECK_OK(bthread_execq_submit(queue, letters, flags, NULL));
}

static void hold_consumer(void)
{
    submit("H", 0);
    pass_gate(&held);
}

static void expect_story(const char *expected)
{
    CHECK_OK(bthread_execq_stop(queue));
    CHECK_OK(bthread_execq_join(queue));
    if (strcmp(story, expected) != 0)
        FAIL("the story is \"%s\", not \"%s\"", story, expected);
}

TEST_EACH_CALLER(execq, waiting_tasks_make_one_batch)
{
    start_queue(NULL);
    hold_consumer();
    submit("abRcd", 0);
    open_gate(&let_go);
    expect_story("H|abR|cd|.");
    CHECK(consumer_id != INVALID_BTHREAD && consumer_id != bthread_self());
}

TEST_EACH_CALLER(execq, urgent_tasks_go_first_and_cut_a_batch_short)
{
    start_queue(NULL);
    hold_consumer();
    submit("aHbc", 0);
    submit("12", BTHREAD_EXECQ_URGENT);
    open_gate(&let_go);
    pass_gate(&held);
    submit("d", 0);
    submit("3", BTHREAD_EXECQ_URGENT);
    open_gate(&let_go);
    expect_story("H|12|aH|3|bcd|.");
}

TEST_EACH_CALLER(execq, cancel_tells_how_far_the_task_got)
{
    bthread_execq_handle_t running, waiting, spared, none = {0};
    start_queue(NULL);
    CHECK_OK(bthread_execq_submit(queue, "H", 0, &running));
    pass_gate(&held);
    CHECK_OK(bthread_execq_submit(queue, "x", 0, &waiting));
    CHECK_OK(bthread_execq_submit(queue, "a", 0, &spared));
    CHECK_EQ(bthread_execq_cancel(running), 1);
    CHECK_EQ(bthread_execq_cancel(waiting), 0);
    CHECK_EQ(bthread_execq_cancel(waiting), -1);
    CHECK_EQ(bthread_execq_cancel(none), -1);
    open_gate(&let_go);
    expect_story("H|a|.");
    CHECK_EQ(bthread_execq_cancel(running), -1);
    CHECK_EQ(bthread_execq_cancel(spared), -1);
}

TEST_EACH_CALLER(execq, in_place_runs_on_the_producer_only_when_idle)
{
    start_queue(NULL);
    submit("ab", BTHREAD_EXECQ_IN_PLACE);
    CHECK(strcmp(story, "a|b|") == 0 && consumer_id == bthread_self());
    hold_consumer();
    submit("cd", BTHREAD_EXECQ_IN_PLACE);
    open_gate(&let_go);
    expect_story("a|b|H|cd|.");
}

static void *submit_while_held(void *unused)
{
    pass_gate(&held);
    submit("a", 0);
    open_gate(&let_go);
    return unused;
}

Test(execq, an_in_place_producer_leaves_other_tasks_to_a_consumer)
{
    start_queue(NULL);
    bthread_t other = start(submit_while_held, NULL);
    submit("H", BTHREAD_EXECQ_IN_PLACE);
    join(other);
    expect_story("H|a|.");
    CHECK_NE(consumer_id, INVALID_BTHREAD);
}

TEST_EACH_CALLER(execq, the_last_batch_waits_for_references)
{
    void *context = NULL, *reserved;
    start_queue(NULL);
    CHECK_OK(bthread_execq_acquire(queue, &context));
    CHECK_OK(bthread_execq_reserve(queue, &reserved, NULL));
    CHECK(context == story && !bthread_execq_stopped(queue));
    CHECK_OK(bthread_execq_stop(queue));
    CHECK(bthread_execq_stopped(queue));
    CHECK_EQ(bthread_execq_stop(queue), EINVAL);
    CHECK_EQ(bthread_execq_submit(queue, "x", 0, NULL), EINVAL);
    CHECK_EQ(bthread_execq_acquire(queue, NULL), EINVAL);

    *(char *)reserved = 'a';
    bthread_execq_commit(queue, reserved, BTHREAD_EXECQ_IN_PLACE);
    let_others_park();
    CHECK(strcmp(story, "a|") == 0);
    bthread_execq_release(queue);
    CHECK_OK(bthread_execq_join(queue));
    CHECK(strcmp(story, "a|.") == 0);
}

Test(execq, stale_ids_and_bad_input_are_harmless)
{
    start_queue(NULL);
    expect_story(".");
    bthread_execq_t stale = queue, none = {0}, wild = {UINT64_MAX};
    start_queue(NULL);
    CHECK_EQ(bthread_execq_submit(stale, "x", 0, NULL), EINVAL);
    CHECK_EQ(bthread_execq_submit(none, "x", 0, NULL), EINVAL);
    CHECK_EQ(bthread_execq_submit(queue, "x", 4, NULL), EINVAL);
    CHECK_EQ(bthread_execq_stop(stale), EINVAL);
    CHECK_OK(bthread_execq_join(stale));
    CHECK_EQ(bthread_execq_join(none), EINVAL);
    CHECK_EQ(bthread_execq_join(wild), EINVAL);
    CHECK(bthread_execq_stopped(stale) && bthread_execq_stopped(wild));
    expect_story(".");

    bthread_execq_options_t options = {.task_align = 24};
    CHECK_EQ(bthread_execq_start(&queue, 1, &options, tell, story), EINVAL);
    CHECK_EQ(bthread_execq_start(&queue, SIZE_MAX, NULL, tell, story), EINVAL);
    CHECK_EQ(bthread_execq_start(&queue, 1, NULL, NULL, story), EINVAL);
}

Test(execq, a_resident_pthread_can_consume)
{
    start_queue(&(bthread_execq_options_t){.use_pthread = true});
    hold_consumer();
    pthread_t first = consumer_thread;
    open_gate(&let_go);
    let_others_park();
    submit("a", 0);
    expect_story("H|a|.");
    CHECK(consumer_id == INVALID_BTHREAD && pthread_equal(consumer_thread, first));
    CHECK(!pthread_equal(first, pthread_self()));
}

Test(execq, the_consumer_gets_the_attr)
{
    bthread_attr_t attr = BTHREAD_ATTR_LARGE;
    start_queue(&(bthread_execq_options_t){.attr = &attr});
    attr = BTHREAD_ATTR_NORMAL;
    hold_consumer();
    CHECK_OK(bthread_getattr(consumer_id, &attr));
    CHECK_EQ(attr.stack_type, BTHREAD_STACKTYPE_LARGE);
    open_gate(&let_go);
    expect_story("H|.");
}

static int refuse(void *calls, void *(*fn)(void *), void *arg)
{
    (void)fn;
    (void)arg;
    ++*(int *)calls;
    return EAGAIN;
}

Test(execq, the_producer_consumes_if_the_executor_refuses)
{
    int calls = 0;
    start_queue(&(bthread_execq_options_t){.executor = refuse, .executor_context = &calls});
    submit("ab", 0);
    expect_story("a|b|.");
    CHECK_EQ(calls, 3);
}

static void ignore_batch(void *calls, bthread_execq_batch_t *batch)
{
    *(int *)calls += !bthread_execq_is_last(batch);
}

Test(execq, a_consumer_that_takes_nothing_still_ends)
{
    int calls = 0;
    CHECK_OK(bthread_execq_start(&queue, 1, NULL, ignore_batch, &calls));
    submit("abc", 0);
    expect_story("");
    CHECK_EQ(calls, 3);
}

/* Producers of every kind submit and cancel at random, until one of them stops the queue. */
enum { PRODUCERS = 4 };

struct numbered {
    int producer, urgent;
    long number;
};

static struct {
    long seen[PRODUCERS][2], consumed, destroyed, last_batches;
    atomic_long accepted, cancelled;
    long limit;
} tally;

static void check_order(void *context, bthread_execq_batch_t *batch)
{
    (void)context;
    CHECK_EQ(tally.last_batches, 0);
    tally.last_batches += bthread_execq_is_last(batch);
    const struct numbered *first = bthread_execq_next(batch);
    for (const struct numbered *task = first; task; task = bthread_execq_next(batch)) {
        CHECK_EQ(task->urgent, first->urgent);
        CHECK_GT(task->number, tally.seen[task->producer][task->urgent]);
        tally.seen[task->producer][task->urgent] = task->number;
        if (++tally.consumed % 101 == 0)
            break;
    }
}

static void count_destroyed(void *task)
{
    (void)task;
    tally.destroyed++;
}

static void *produce(void *index)
{
    rng_t rng = rng_stream((uintptr_t)index + tally.limit * PRODUCERS);
    for (long number = 1; number <= tally.limit; number++) {
        struct numbered task = {(int)(intptr_t)index, rng_below(&rng, 16) == 0, number};
        unsigned flags = (task.urgent ? BTHREAD_EXECQ_URGENT : 0) |
                         (rng_below(&rng, 4) == 0 ? BTHREAD_EXECQ_IN_PLACE : 0);
        bthread_execq_handle_t handle;
        bool cancels = rng_below(&rng, 8) == 0;
        if (bthread_execq_submit(queue, &task, flags, cancels ? &handle : NULL) != 0)
            return NULL;
        tally.accepted++;
        tally.cancelled += cancels && bthread_execq_cancel(handle) == 0;
        if (rng_below(&rng, 256) == 0)
            bthread_usleep(1);
    }
    bthread_execq_stop(queue);
    return NULL;
}

Test(execq, every_accepted_task_runs_once_and_in_order)
{
    for (long limit = 1; limit < 5000; limit += limit / 4 + 1) {
        memset(&tally, 0, sizeof(tally));
        tally.limit = limit;
        bthread_execq_options_t options = {.destroy_task = count_destroyed,
                                           .use_pthread = limit % 3 == 0};
        CHECK_OK(bthread_execq_start(&queue, sizeof(struct numbered), &options, check_order, NULL));
        bthread_t producers[] = {start(produce, (void *)1), start(produce, (void *)2),
                                 start_with(&BTHREAD_ATTR_PTHREAD, produce, (void *)3)};
        produce(NULL);
        CHECK_OK(bthread_execq_join(queue));
        for (int i = 0; i < PRODUCERS - 1; i++)
            join(producers[i]);
        CHECK_EQ(tally.consumed + tally.cancelled, tally.accepted);
        CHECK_EQ(tally.destroyed, tally.accepted);
        CHECK_EQ(tally.last_batches, 1);
    }
}
