/* The calls and objects that only the bthread API has. */
#include "harness.h"

#ifdef RT_HAS_BTHREAD
#include <bthread/butex.h>
#include <bthread/countdown_event.h>
#include <bthread/execution_queue.h>
#include <bthread/id.h>
#endif

#ifdef RT_HAS_BTHREAD
static void id_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--) {
        bthread_id_t id;
        must(bthread_id_create(&id, NULL, NULL), "bthread_id_create");
        must(bthread_id_lock(id, NULL), "bthread_id_lock");
        must(bthread_id_unlock_and_destroy(id), "bthread_id_unlock_and_destroy");
        must(bthread_id_join(id), "bthread_id_join");
    }
}

static void run_id(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, id_member, NULL);
}

static void *sleep_until_stopped(void *arg)
{
    while (!bthread_stopped(bthread_self()))
        bthread_usleep(UINT64_C(3600000000));
    return arg;
}

static void stop_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--) {
        bthread_t sleeper;
        must(bthread_start_urgent(&sleeper, NULL, sleep_until_stopped, NULL), "starting a bthread");
        bthread_stop(sleeper);
        must(bthread_join(sleeper, NULL), "bthread_join");
    }
}

static void run_stop(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, stop_member, NULL);
}

/* C++ callers have these as templates and classes, and other implementations have nothing else. */
#ifdef __cplusplus
using bthread::butex_create;
using bthread::butex_destroy;
using bthread::butex_wake;

typedef bthread::ExecutionQueueId<long> summing_queue;

static int add_batch(void *sum, bthread::TaskIterator<long> &batch)
{
    for (; batch; ++batch)
        *(long *)sum += *batch;
    return 0;
}

#define summing_queue_start(queue, sum) bthread::execution_queue_start(queue, NULL, add_batch, sum)
#define summing_queue_submit(queue, item) bthread::execution_queue_execute(queue, item)
#define summing_queue_stop bthread::execution_queue_stop
#define summing_queue_join bthread::execution_queue_join
#else
typedef bthread_execq_t summing_queue;

static void add_batch(void *sum, bthread_execq_batch_t *batch)
{
    for (const long *item; (item = bthread_execq_next(batch));)
        *(long *)sum += *item;
}

#define summing_queue_start(queue, sum)                                                            \
    bthread_execq_start(queue, sizeof(long), NULL, add_batch, sum)
#define summing_queue_submit(queue, item) bthread_execq_submit(queue, &(item), 0, NULL)
#define summing_queue_stop bthread_execq_stop
#define summing_queue_join bthread_execq_join
#endif

static void execq_member(const struct round *round, long member)
{
    (void)member;
    summing_queue queue = *(const summing_queue *)round->state;
    for (long i = round->repeats; i > 0; i--) {
        long item = 1;
        must(summing_queue_submit(queue, item), "submitting to the execution queue");
        if (i % 256 == 0)
            rt_yield(); /* or the producers would keep the consumer off the workers to the end */
    }
}

static void play_execq(struct round *round)
{
    static long sum OWN_CACHE_LINE;
    sum = 0;
    summing_queue queue;
    must(summing_queue_start(&queue, &sum), "starting the execution queue");
    struct round producers = *round;
    producers.state = &queue;
    long items = round->params->tasks * round->repeats;
    round_start(round);
    crew_play(&producers, round->params->tasks, execq_member, items);
    must(summing_queue_stop(queue), "stopping the execution queue");
    must(summing_queue_join(queue), "joining the execution queue");
    round_stop(round, items);
    expect(sum == items, "the execution queue lost items");
}

static void run_execq(const struct workload_params *params, struct workload_result *result)
{
    time_rounds(params, result, play_execq, NULL, 256);
}

static void butex_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--) {
        void *butex = butex_create();
        expect(butex != NULL, "butex_create failed");
        butex_wake(butex);
        butex_destroy(butex);
    }
}

static void run_butex(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, butex_member, NULL);
}

static void countdown_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--) {
#ifdef __cplusplus
        bthread::CountdownEvent event(1);
        event.signal();
        must(event.wait(), "waiting for a countdown");
#else
        bthread_countdown_t event;
        bthread_countdown_init(&event, 1);
        bthread_countdown_signal(&event, 1);
        must(bthread_countdown_wait(&event), "waiting for a countdown");
        bthread_countdown_destroy(&event);
#endif
    }
}

static void run_countdown(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, countdown_member, NULL);
}
#endif

#ifdef RT_HAS_EXTENSIONS
static void *return_argument(void *arg)
{
    return arg;
}

static void blocking_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--)
        must(bthread_run_blocking(return_argument, NULL, NULL), "bthread_run_blocking");
}

static void run_blocking(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, blocking_member, NULL);
}

/* One side waits on all the words; the other bumps them in turn, and waits for the reply. */
struct switchboard {
    butex_waitv_t lines[BUTEX_WAITV_MAX];
    rt_sem_t reply;
};

static void switchboard_member(const struct round *round, long member)
{
    struct switchboard *board = (struct switchboard *)round->state;
    size_t count = (size_t)round->params->size;
    size_t next = 0;
    for (long i = round->repeats; i > 0; i--) {
        butex_waitv_t *line = &board->lines[next];
        next = next + 1 == count ? 0 : next + 1;
        if (member == 0) {
            while (__atomic_load_n((int *)line->butex, __ATOMIC_ACQUIRE) == line->expected)
                butex_waitv(board->lines, count, CLOCK_MONOTONIC, NULL);
            line->expected++;
            rt_sem_post(&board->reply);
        } else {
            __atomic_add_fetch((int *)line->butex, 1, __ATOMIC_RELEASE);
            butex_wake(line->butex);
            rt_sem_wait(&board->reply);
        }
    }
}

static void play_switchboard(struct round *round)
{
    crew_play(round, 2, switchboard_member, round->repeats);
}

static void run_butex_waitv(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size >= 1 && params->size <= BUTEX_WAITV_MAX, "the size must be from 1 to 128");
    static struct switchboard board;
    rt_sem_init(&board.reply);
    for (long i = 0; i < params->size; i++) {
        board.lines[i].butex = butex_create();
        expect(board.lines[i].butex != NULL, "butex_create failed");
        *(int *)board.lines[i].butex = 0;
    }
    time_rounds(params, result, play_switchboard, &board, 10);
}
#endif

const struct workload object_workloads[] = {
#ifdef RT_HAS_BTHREAD
    {"id", "ns", 1, -1, run_id, "create, lock, destroy and join a bthread_id"},
    {"stop", "ns", 1, -1, run_stop, "start a sleeper, stop it, join it"},
    {"butex", "ns", 1, -1, run_butex, "create, wake and destroy a butex"},
    {"countdown", "ns", 1, -1, run_countdown, "make, signal and wait for a countdown event"},
    {"execq", "ns", 4, -1, run_execq, "tasks feed one execution queue; an item"},
#endif
#ifdef RT_HAS_EXTENSIONS
    {"blocking", "ns", 1, -1, run_blocking, "an empty bthread_run_blocking"},
    {"butex_waitv", "ns", 0, 4, run_butex_waitv, "pingpong, one side waiting on SIZE butexes"},
#endif
    END_OF_WORKLOADS,
};
