/* What throughput hides: the wait of the unluckiest task, and the CPU burnt when nearly idle. */
#include "harness.h"

#include <errno.h>

struct race {
    int64_t end_ns;
    int64_t *longest_ns; /* one for each task */
    rt_mutex_t lock;
};

static void note_wait(struct race *race, long member, int64_t waited_ns)
{
    if (waited_ns > race->longest_ns[member])
        race->longest_ns[member] = waited_ns;
}

static int64_t race_end(const struct round *round)
{
    struct race *race = (struct race *)round->state;
    int64_t agreed = 0;
    int64_t mine = end_of_run(round->params);
    bool first = __atomic_compare_exchange_n(&race->end_ns, &agreed, mine, false, __ATOMIC_RELAXED,
                                             __ATOMIC_RELAXED);
    return first ? mine : agreed;
}

static void yield_racer(const struct round *round, long member)
{
    int64_t end = race_end(round);
    /* The wait for a first turn counts too: a starved task would otherwise report nothing. */
    int64_t ready = end - (int64_t)(round->params->seconds * 1e9);
    for (;;) {
        int64_t running = now_ns();
        note_wait((struct race *)round->state, member, running - ready);
        if (running >= end)
            return;
        spin_ns(round->params->size);
        ready = now_ns();
        rt_yield();
    }
}

static void lock_racer(const struct round *round, long member)
{
    struct race *race = (struct race *)round->state;
    for (int64_t end = race_end(round), asked = now_ns(); asked < end; asked = now_ns()) {
        rt_mutex_lock(&race->lock);
        note_wait(race, member, now_ns() - asked);
        spin_ns(round->params->size);
        rt_mutex_unlock(&race->lock);
    }
}

static void time_race(const struct workload_params *params, struct workload_result *result,
                      crew_fn racer)
{
    static struct race race;
    race.longest_ns = NEW_ARRAY(int64_t, params->tasks);
    rt_mutex_init(&race.lock);
    struct round round = {params, &race, 0, 0, 0, 0};
    crew_play(&round, params->tasks, racer, 1);
    samples_sort(race.longest_ns, (size_t)params->tasks);
    result->value = (double)race.longest_ns[params->tasks - 1] / 1e3;
    free(race.longest_ns);
}

static void run_unlucky(const struct workload_params *params, struct workload_result *result)
{
    time_race(params, result, yield_racer);
}

static void run_unlucky_lock(const struct workload_params *params, struct workload_result *result)
{
    time_race(params, result, lock_racer);
}

#ifdef RT_HAS_SLEEP
struct busy_night {
    int64_t end_ns;
    int64_t *lateness;
    size_t count;
};

static void busy_night_member(const struct round *round, long member)
{
    struct busy_night *night = (struct busy_night *)round->state;
    do {
        if (member == 0) {
            int64_t due = now_ns() + NS_PER_MS;
            rt_usleep(1000);
            night->lateness[night->count++] = now_ns() - due;
        } else {
            spin_ns(round->params->size);
            rt_yield();
        }
    } while (now_ns() < night->end_ns && (member != 0 || (long)night->count < round->repeats));
}

static void run_sleep_busy(const struct workload_params *params, struct workload_result *result)
{
    long most_sleeps = 1 + (long)(params->seconds * 1e3);
    struct busy_night night = {end_of_run(params), NEW_ARRAY(int64_t, most_sleeps), 0};
    struct round round = {params, &night, most_sleeps, 0, 0, 0};
    crew_play(&round, params->tasks + 1, busy_night_member, 1);
    summarise_us(result, night.lateness, night.count);
}
#endif

enum { REQUEST_NS = 50000 };

struct shop {
    rt_sem_t orders;
    long placed;
    long served;
};

static void *serve_orders(void *arg)
{
    struct shop *shop = (struct shop *)arg;
    for (;;) {
        rt_sem_wait(&shop->orders);
        if (__atomic_add_fetch(&shop->served, 1, __ATOMIC_RELAXED) > shop->placed)
            return NULL;
        spin_ns(REQUEST_NS);
    }
}

static void place_orders(struct round *round)
{
    struct shop *shop = (struct shop *)round->state;
    int64_t due = now_ns();
    round_start(round);
    for (long i = 0; i < shop->placed; i++) {
        rt_sem_post(&shop->orders);
        due += NS_PER_S / round->params->size;
        struct timespec wake = to_timespec(due);
        while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL) == EINTR)
            continue;
    }
    round_stop(round, shop->placed);
}

static void run_load(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size > 0, "the size must be at least 1");
    static struct shop shop;
    shop.placed = 1 + (long)(params->seconds * (double)params->size);
    rt_sem_init(&shop.orders);
    rt_task_t *tasks = NEW_ARRAY(rt_task_t, params->tasks);
    for (long i = 0; i < params->tasks; i++)
        rt_spawn(&tasks[i], serve_orders, &shop, i);
    struct round round = {params, &shop, 0, 0, 0, 0};
    call_outside(place_orders, &round);
    for (long i = 0; i < params->tasks; i++)
        rt_sem_post(&shop.orders);
    for (long i = 0; i < params->tasks; i++)
        rt_join(&tasks[i]);
    free(tasks);
    result->value = 100 * (double)round.cpu_ns / (double)round.wall_ns;
    result->cpu_ns_per_op = (double)round.cpu_ns / (double)round.ops;
}

const struct workload fairness_workloads[] = {
    {"unlucky", "us", 64, 10000, run_unlucky, "tasks compute SIZE ns and yield; longest wait"},
    {"unlucky_lock", "us", 64, 1000, run_unlucky_lock, "a mutex held SIZE ns; longest wait"},
#ifdef RT_HAS_SLEEP
    {"sleep_busy", "us", 8, 10000, run_sleep_busy,
     "sleep 1 ms among tasks of SIZE ns; lateness, p50"},
#endif
    {"load", "%CPU", 4, 4000, run_load, "SIZE requests of 50 us a second; share of one CPU"},
    END_OF_WORKLOADS,
};
