/* Timers, sleeps, and waking an idle runtime. */
#include "harness.h"

#include <unistd.h>

#ifdef RT_HAS_BTHREAD
#include <bthread/unstable.h>

static void on_timer(void *arg)
{
    (void)arg;
}

/* As for a request that is answered in time: its 100 ms timeout is set, and called off. */
static void timer_member(const struct round *round, long member)
{
    (void)member;
    struct timespec deadline = {0, 0};
    long missed = 0;
    for (long i = 0; i < round->repeats; i++) {
        if (i % 1024 == 0)
            deadline = to_timespec(clock_ns(CLOCK_REALTIME) + 100 * NS_PER_MS);
        bthread_timer_t timer;
        must(bthread_timer_add(&timer, deadline, on_timer, NULL), "bthread_timer_add");
        missed += bthread_timer_del(timer) != 0;
    }
    /* If the process is held up for 100 ms, the rest of that batch of 1,024 may fire. */
    expect(missed <= 1024 + round->repeats / 2, "timers could not be deleted");
}

static void run_timer(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, timer_member, NULL);
}

static void play_timers(struct round *round)
{
    bthread_timer_t *timers = (bthread_timer_t *)round->state;
    long count = round->params->size;
    int64_t earliest = clock_ns(CLOCK_REALTIME) + 600 * NS_PER_S;
    uint64_t seed = 1;
    round_start(round);
    for (long repeat = 0; repeat < round->repeats; repeat++) {
        for (long i = 0; i < count; i++) {
            struct timespec deadline = to_timespec(earliest + 16 * (int64_t)next_random(&seed));
            must(bthread_timer_add(&timers[i], deadline, on_timer, NULL), "bthread_timer_add");
        }
        for (long i = 0; i < count; i++)
            must(bthread_timer_del(timers[i]), "bthread_timer_del");
    }
    round_stop(round, round->repeats * count);
}

static void run_timers(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size > 0, "the size must be at least 1");
    bthread_timer_t *timers = NEW_ARRAY(bthread_timer_t, params->size);
    time_rounds(params, result, play_timers, timers, 1);
    free(timers);
}
#endif

#ifdef RT_HAS_SLEEP
static void run_sleep_one(const struct workload_params *params, struct workload_result *result)
{
    size_t count = 1 + (size_t)(params->seconds * 1e6 / (double)(params->size + 100));
    int64_t *lateness = NEW_ARRAY(int64_t, count);
    struct round round = {params, NULL, 0, 0, 0, 0};
    int64_t end = end_of_run(params);
    size_t taken = 0;
    round_start(&round);
    do {
        int64_t due = now_ns() + params->size * NS_PER_US;
        rt_usleep((uint64_t)params->size);
        lateness[taken++] = now_ns() - due;
    } while (taken < count && now_ns() < end);
    round_stop(&round, (long)taken);
    result->cpu_ns_per_op = (double)round.cpu_ns / (double)round.ops;
    summarise_us(result, lateness, taken);
}

static void sleep_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--)
        rt_usleep((uint64_t)round->params->size);
}

static void run_sleep_many(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, sleep_member, NULL);
    result->value = result->cpu_ns_per_op;
}
#endif

struct doorbell {
    rt_sem_t bell;
    int64_t rung_ns; /* 0 once it has been answered */
    int64_t *delays;
    size_t count;
};

static void *answer_doorbell(void *arg)
{
    struct doorbell *door = (struct doorbell *)arg;
    for (size_t i = 0; i < door->count; i++) {
        rt_sem_wait(&door->bell);
        door->delays[i] = now_ns() - __atomic_load_n(&door->rung_ns, __ATOMIC_ACQUIRE);
        __atomic_store_n(&door->rung_ns, 0, __ATOMIC_RELEASE);
    }
    return NULL;
}

static void ring_doorbell(struct round *round)
{
    struct doorbell *door = (struct doorbell *)round->state;
    for (size_t i = 0; i < door->count; i++) {
        do
            usleep((useconds_t)round->params->size);
        while (__atomic_load_n(&door->rung_ns, __ATOMIC_ACQUIRE) != 0);
        __atomic_store_n(&door->rung_ns, now_ns(), __ATOMIC_RELEASE);
        rt_sem_post(&door->bell);
    }
}

static void run_wake_ext(const struct workload_params *params, struct workload_result *result)
{
    static struct doorbell door;
    door.count = 1 + (size_t)(params->seconds * 1e6 / (double)(params->size + 100));
    door.delays = NEW_ARRAY(int64_t, door.count);
    rt_sem_init(&door.bell);
    rt_task_t task;
    rt_spawn(&task, answer_doorbell, &door, RT_HERE);
    struct round round = {params, &door, 0, 0, 0, 0};
    round_start(&round);
    call_outside(ring_doorbell, &round);
    rt_join(&task);
    round_stop(&round, (long)door.count);
    result->cpu_ns_per_op = (double)round.cpu_ns / (double)round.ops;
    summarise_us(result, door.delays, door.count);
}

const struct workload time_workloads[] = {
#ifdef RT_HAS_BTHREAD
    {"timer", "ns", 1, -1, run_timer, "add a timer and delete it; a pair"},
    {"timers", "ns", 0, 1000000, run_timers, "add SIZE timers, then delete them; a pair"},
#endif
#ifdef RT_HAS_SLEEP
    {"sleep_one", "us", 0, 100, run_sleep_one, "sleep SIZE us when idle; lateness, p50"},
    {"sleep_many", "ns", 10000, 1000, run_sleep_many, "tasks sleep SIZE us; CPU a sleep"},
#endif
    {"wake_ext", "us", 0, 500, run_wake_ext, "a pthread wakes a task after SIZE us idle; p50"},
    END_OF_WORKLOADS,
};
