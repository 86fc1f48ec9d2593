/* Steps that start and join bthreads, sleep, and use timers, keys, ids and execution queues. */
#include "stress.h"

#include <bthread/execution_queue.h>
#include <bthread/id.h>
#include <bthread/unstable.h>
#include <unistd.h>

enum { CHILDREN = 6, ERRORS = 3, QUEUED_TASKS = 4 };

static bthread_key_t key;

struct child {
    bthread_t id;
    bthread_attr_t attr;
    rng_t rng;
    bool destructor_ran;
};

static void destroy_value(void *arg)
{
    struct child *child = arg;
    dawdle(&child->rng);
    child->destructor_ran = true;
}

static void *child_main(void *arg)
{
    struct child *child = arg;
    pid_t thread = gettid();
    CHECK(!bthread_getspecific(key));
    CHECK_OK(bthread_setspecific(key, child));
    dawdle(&child->rng);
    CHECK(bthread_getspecific(key) == child);
    if (child->attr.flags & BTHREAD_PINNED)
        CHECK_EQ(gettid(), thread);
    if (rng_below(&child->rng, 16) == 0)
        bthread_exit(child);
    return child;
}

static void spawn_and_join(struct actor *actor)
{
    static const unsigned flags[] = {0, 0, BTHREAD_NOSIGNAL, BTHREAD_PINNED, BTHREAD_JOINABLE};
    struct child children[CHILDREN];
    int count = 1 + below(actor, CHILDREN);
    for (struct child *child = children; child < children + count; child++) {
        *child = (struct child){.attr = BTHREAD_ATTR_NORMAL, .rng = {rng_next(&actor->rng)}};
        if (random_kind(actor) == STACKLESS)
            child->attr.stack_type = BTHREAD_STACKTYPE_PTHREAD;
        else if (below(actor, 2))
            child->attr.stack_size = 128 << 10;
        child->attr.flags = flags[below(actor, sizeof flags / sizeof flags[0])];
        if (below(actor, 256) == 0)
            child->attr.flags |= BTHREAD_LOW_PRIORITY;
        CHECK_OK((below(actor, 4) ? bthread_start_background : bthread_start_urgent)(
            &child->id, &child->attr, child_main, child));
    }
    bthread_flush();
    for (struct child *child = children; child < children + count; child++) {
        void *result;
        if (below(actor, 4) == 0)
            bthread_stop(child->id);
        CHECK_OK(bthread_join(child->id, &result));
        CHECK(result == (child->attr.flags & BTHREAD_JOINABLE ? child : NULL));
        CHECK(child->destructor_ran);
        CHECK_EQ(bthread_interrupt(child->id), EINVAL);
    }
}

static void sleep_a_little(struct actor *actor)
{
    int us = 1 + below(actor, 300);
    int64_t start = now_ns();
    if (bthread_usleep((uint64_t)us) == 0)
        CHECK_GE(elapsed_us(start), us);
    else
        CHECK_EQ(errno, EINTR);
    errno = 1000 + actor->index;
    bthread_yield();
    CHECK_EQ(errno, 1000 + actor->index);
}

struct alarm {
    struct timespec time;
    bthread_sem_t rang;
};

static void ring_alarm(void *arg)
{
    struct alarm *alarm = arg;
    CHECK(deadline_passed(CLOCK_REALTIME, &alarm->time));
    CHECK_OK(bthread_sem_post(&alarm->rang));
}

static void use_timer(struct actor *actor)
{
    /* It outlives the step, so that a cancelled timer that fires all the same is caught. */
    static struct alarm alarms[ACTORS];
    struct alarm *alarm = &alarms[actor->index];
    CHECK_EQ(bthread_sem_trywait(&alarm->rang), EAGAIN);
    alarm->time = deadline_in_us(CLOCK_REALTIME, below(actor, 150));
    bthread_timer_t timer;
    CHECK_OK(bthread_timer_add(&timer, alarm->time, ring_alarm, alarm));
    dawdle(&actor->rng);
    if (below(actor, 4) == 0 || bthread_timer_del(timer) != 0)
        CHECK_OK(bthread_sem_wait(&alarm->rang));
    CHECK_NE(bthread_timer_del(timer), 0);
}

struct call {
    bthread_id_t id;
    int errors_seen;
};

static int count_error(bthread_id_t id, void *data, int error)
{
    struct call *call = data;
    CHECK_EQ(error, ++call->errors_seen);
    return error == ERRORS ? bthread_id_unlock_and_destroy(id) : bthread_id_unlock(id);
}

static int raise_errors(void *arg)
{
    const struct call *call = arg;
    for (int error = 1; error <= ERRORS; error++)
        CHECK_OK(bthread_id_error(call->id, error));
    return 0;
}

static void use_id(struct actor *actor)
{
    struct call call = {0};
    struct party helper;
    CHECK_OK(bthread_id_create(&call.id, &call, count_error));
    party_start(&helper, random_kind(actor), raise_errors, &call);
    if (bthread_id_lock(call.id, NULL) == 0) {
        int before = call.errors_seen;
        dawdle(&actor->rng);
        CHECK_EQ(call.errors_seen, before);
        CHECK_OK(bthread_id_unlock(call.id));
    }
    CHECK_OK(bthread_id_join(call.id));
    CHECK_EQ(call.errors_seen, ERRORS);
    CHECK_EQ(bthread_id_trylock(call.id, NULL), EINVAL);
    CHECK_OK(party_join(&helper));
}

struct job {
    int actor;
    unsigned long number;
    bthread_sem_t *done;
};

struct ledger {
    bthread_execq_t queue;
    unsigned long submitted[ACTORS], consumed[ACTORS];
    bool closed;
};

static struct ledger shared_ledger;

static void consume(void *context, bthread_execq_batch_t *batch)
{
    struct ledger *ledger = context;
    CHECK(!ledger->closed);
    ledger->closed = bthread_execq_is_last(batch);
    for (struct job *job; (job = bthread_execq_next(batch));) {
        CHECK_EQ(job->number, ledger->consumed[job->actor]++);
        if (job->done)
            CHECK_OK(bthread_sem_post(job->done));
    }
}

static void open_ledger(struct ledger *ledger)
{
    CHECK_OK(bthread_execq_start(&ledger->queue, sizeof(struct job), NULL, consume, ledger));
}

static void close_ledger(struct ledger *ledger)
{
    CHECK_OK(bthread_execq_stop(ledger->queue));
    CHECK_OK(bthread_execq_join(ledger->queue));
    CHECK(ledger->closed);
    for (int i = 0; i < ACTORS; i++)
        CHECK_EQ(ledger->consumed[i], ledger->submitted[i]);
}

static void submit(struct actor *actor, struct ledger *ledger, bthread_sem_t *done)
{
    struct job job = {actor->index, ledger->submitted[actor->index]++, done};
    unsigned flags = below(actor, 4) ? 0 : BTHREAD_EXECQ_IN_PLACE;
    CHECK_OK(bthread_execq_submit(ledger->queue, &job, flags, NULL));
}

static void use_execution_queues(struct actor *actor)
{
    struct ledger own = {0};
    bthread_sem_t done = {0};
    open_ledger(&own);
    for (int i = below(actor, QUEUED_TASKS); i >= 0; i--) {
        submit(actor, &own, NULL);
        submit(actor, &shared_ledger, i ? NULL : &done);
        dawdle(&actor->rng);
    }
    close_ledger(&own);
    CHECK_OK(bthread_sem_wait(&done));
}

static void set_up(void)
{
    CHECK_OK(bthread_key_create(&key, destroy_value));
    open_ledger(&shared_ledger);
}

static void check_at_end(void)
{
    close_ledger(&shared_ledger);
}

static const struct step steps[] = {{"spawn", spawn_and_join},
                                    {"sleep", sleep_a_little},
                                    {"timer", use_timer},
                                    {"id", use_id},
                                    {"execq", use_execution_queues},
                                    {0}};

const struct step_group thread_steps = {steps, set_up, check_at_end};
