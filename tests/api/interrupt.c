#include "api/common.h"

#include <bthread/butex.h>
#include <bthread/execution_queue.h>

TestSuite(interrupt, .timeout = 60);

static void expect_full_sleep(void)
{
    int64_t began = now_ns();
    CHECK_OK(bthread_usleep(500));
    CHECK_GE(elapsed_us(began), 500);
}

static void *expect_sleep_to_fail(void *error)
{
    CHECK_ERRNO(bthread_usleep(UINT64_MAX), (intptr_t)error);
    expect_full_sleep();
    CHECK_EQ(bthread_stopped(bthread_self()), (intptr_t)error == ESTOP);
    return NULL;
}

TEST_EACH_CALLER(interrupt, ends_one_sleep)
{
    for (int parked = 0; parked < 2; parked++) {
        bthread_t interrupted = start(expect_sleep_to_fail, (void *)EINTR);
        bthread_t stopped = start(expect_sleep_to_fail, (void *)ESTOP);
        if (parked)
            let_others_park();
        CHECK_EQ(bthread_stopped(stopped), 0);
        CHECK_OK(bthread_interrupt(interrupted));
        CHECK_OK(bthread_stop(stopped));
        CHECK_EQ(bthread_stopped(stopped), 1);
        join(interrupted);
        join(stopped);
    }
}

TEST_EACH_CALLER(interrupt, ended_threads_are_refused)
{
    static bthread_sem_t gate;
    bthread_t ended = start(echo, NULL);
    join(ended);
    bthread_t successor = start(wait_at_gate, &gate);
    CHECK_EQ(bthread_interrupt(ended), EINVAL);
    CHECK_EQ(bthread_stop(ended), EINVAL);
    CHECK_EQ(bthread_stop(INVALID_BTHREAD), EINVAL);
    CHECK_EQ(bthread_stopped(ended), 1);
    CHECK_EQ(bthread_stopped(successor), 0);
    CHECK_EQ(bthread_stopped(bthread_self()), caller == CALLER_PTHREAD);
    open_gate(&gate);
    join(successor);
}

/* The tests below run as either kind of bthread; a plain pthread cannot be interrupted. */
#define TEST_EACH_BTHREAD(name)                                                                    \
    static void name(caller_t caller);                                                             \
    TEST_AS_CALLER(interrupt, name##_bthread, CALLER_BTHREAD, name)                                \
    TEST_AS_CALLER(interrupt, name##_stackless, CALLER_STACKLESS, name)                            \
    static void name(__attribute__((unused)) caller_t caller)

/* Uses the mark up. */
static bool mark_is_pending(void)
{
    int *word = butex_create();
    *word = 0;
    struct timespec soon = deadline_in_ms(CLOCK_REALTIME, 1);
    int error = butex_wait(word, 0, &soon) == 0 ? 0 : errno;
    butex_destroy(word);
    CHECK(error == EINTR || error == ETIMEDOUT);
    return error == EINTR;
}

/* Without a deadline, which could pass first on a busy machine. */
static void use_up_mark(void)
{
    int *word = butex_create();
    *word = 0;
    CHECK_ERRNO(butex_wait(word, 0, NULL), EINTR);
    butex_destroy(word);
    CHECK(!mark_is_pending());
}

TEST_EACH_BTHREAD(marks_do_not_add_up_and_yields_leave_them)
{
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_OK(bthread_stop(bthread_self()));
    CHECK_OK(bthread_usleep(0));
    CHECK_OK(bthread_yield());
    if (caller == CALLER_STACKLESS)
        expect_full_sleep();
    use_up_mark();
}

TEST_EACH_BTHREAD(butex_entry_checks_come_first)
{
    int *word = butex_create();
    *word = 1;
    struct timespec past = deadline_in_ms(CLOCK_REALTIME, -1000);
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_ERRNO(butex_wait(word, 0, NULL), EWOULDBLOCK);
    CHECK_ERRNO(butex_wait(word, 1, &past), ETIMEDOUT);
    use_up_mark();
    butex_destroy(word);
}

static void *interrupt_later(void *id)
{
    let_others_park();
    CHECK_OK(bthread_interrupt(*(bthread_t *)id));
    return NULL;
}

TEST_EACH_BTHREAD(cond_wait_sees_a_spurious_wake)
{
    bthread_mutex_t mutex = BTHREAD_MUTEX_INITIALIZER;
    bthread_cond_t cond = BTHREAD_COND_INITIALIZER;
    bthread_t self = bthread_self();
    CHECK_OK(bthread_mutex_lock(&mutex));
    bthread_t other = start(interrupt_later, &self);
    CHECK_OK(bthread_cond_wait(&cond, &mutex));
    CHECK_OK(bthread_mutex_unlock(&mutex));
    join(other);
    CHECK(!mark_is_pending());
}

/* One of each thing whose wait cannot be interrupted. */
enum blocker { MUTEX, RWLOCK, SEMAPHORE, COUNTDOWN, ID_LOCK, ID_JOIN, QUEUE_JOIN, JOIN, BLOCKERS };

static struct {
    bthread_t waiter;
    bool released;
    bthread_mutex_t mutex;
    bthread_rwlock_t rwlock;
    bthread_sem_t sem;
    bthread_countdown_t countdown;
    bthread_id_t id;
    bthread_execq_t queue;
} scene;

static void *interrupt_then_release(void *blocker)
{
    interrupt_later(&scene.waiter);
    let_others_park();
    scene.released = true;
    switch ((intptr_t)blocker) {
    case MUTEX:
        return (void *)(intptr_t)bthread_mutex_unlock(&scene.mutex);
    case RWLOCK:
        return (void *)(intptr_t)bthread_rwlock_unlock(&scene.rwlock);
    case SEMAPHORE:
        return (void *)(intptr_t)bthread_sem_post(&scene.sem);
    case COUNTDOWN:
        return (void *)(intptr_t)bthread_countdown_signal(&scene.countdown, 1);
    case ID_LOCK:
        return (void *)(intptr_t)bthread_id_unlock(scene.id);
    case ID_JOIN:
        return (void *)(intptr_t)bthread_id_unlock_and_destroy(scene.id);
    case QUEUE_JOIN:
        return (void *)(intptr_t)bthread_execq_stop(scene.queue);
    default:
        return NULL;
    }
}

static int wait_for(intptr_t blocker, bthread_t releaser)
{
    switch (blocker) {
    case MUTEX:
        return bthread_mutex_lock(&scene.mutex);
    case RWLOCK:
        return bthread_rwlock_rdlock(&scene.rwlock);
    case SEMAPHORE:
        return bthread_sem_wait(&scene.sem);
    case COUNTDOWN:
        return bthread_countdown_wait(&scene.countdown);
    case ID_LOCK:
        return bthread_id_lock(scene.id, NULL);
    case ID_JOIN:
        return bthread_id_join(scene.id);
    case QUEUE_JOIN:
        return bthread_execq_join(scene.queue);
    default:
        return bthread_join(releaser, NULL);
    }
}

static void ignore_batch(void *context, bthread_execq_batch_t *batch)
{
    (void)context;
    (void)batch;
}

TEST_EACH_BTHREAD(other_waits_go_on_and_keep_the_mark)
{
    scene.waiter = bthread_self();
    CHECK_OK(bthread_mutex_lock(&scene.mutex));
    CHECK_OK(bthread_rwlock_wrlock(&scene.rwlock));
    CHECK_OK(bthread_countdown_init(&scene.countdown, 1));
    CHECK_OK(bthread_id_create(&scene.id, NULL, NULL));
    CHECK_OK(bthread_id_lock(scene.id, NULL));
    CHECK_OK(bthread_execq_start(&scene.queue, 1, NULL, ignore_batch, NULL));

    for (intptr_t blocker = 0; blocker < BLOCKERS; blocker++) {
        scene.released = false;
        bthread_t releaser = start(interrupt_then_release, (void *)blocker);
        CHECK_OK(wait_for(blocker, releaser));
        CHECK(scene.released);
        join(releaser);
        use_up_mark();
    }
}
