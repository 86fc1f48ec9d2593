/* Starting, switching, joining and parking tasks. */
#include "harness.h"

#include <math.h>

static void yield_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--)
        rt_yield();
}

static void run_yield(const struct workload_params *params, struct workload_result *result)
{
    time_crew(params, result, yield_member, NULL);
}

static void *compute_task(void *params)
{
    spin_ns(((const struct workload_params *)params)->size);
    return NULL;
}

static void spawn_batches(struct round *round, rt_fn fn)
{
    rt_task_t *tasks = (rt_task_t *)round->state;
    long count = round->params->tasks;
    bool worth_spreading = round->params->size > 0;
    round_start(round);
    for (long repeat = 0; repeat < round->repeats; repeat++) {
        for (long i = 0; i < count; i++)
            rt_spawn(&tasks[i], fn, (void *)round->params, worth_spreading ? i : (long)RT_HERE);
        for (long i = 0; i < count; i++)
            rt_join(&tasks[i]);
    }
    round_stop(round, round->repeats * count);
}

static void play_spawn(struct round *round)
{
    spawn_batches(round, compute_task);
}

static void time_with_handles(const struct workload_params *params, struct workload_result *result,
                              void (*play)(struct round *))
{
    rt_task_t *tasks = NEW_ARRAY(rt_task_t, params->tasks);
    time_rounds(params, result, play, tasks, 1);
    free(tasks);
}

static void run_spawn(const struct workload_params *params, struct workload_result *result)
{
    time_with_handles(params, result, play_spawn);
}

static void play_urgent(struct round *round)
{
    round_start(round);
    for (long i = round->repeats; i > 0; i--) {
        rt_task_t task;
        rt_spawn_urgent(&task, compute_task, (void *)round->params);
        rt_join(&task);
    }
    round_stop(round, round->repeats);
}

static void run_urgent(const struct workload_params *params, struct workload_result *result)
{
    time_rounds(params, result, play_urgent, NULL, 1);
}

#ifdef RT_HAS_OUTSIDE
static void spawn_from_outside(struct round *round)
{
    rt_task_t *tasks = (rt_task_t *)round->state;
    long count = round->params->tasks;
    round_start(round);
    for (long repeat = 0; repeat < round->repeats; repeat++) {
        for (long i = 0; i < count; i++)
            rt_spawn_outside(&tasks[i], compute_task, (void *)round->params);
        rt_flush();
        for (long i = 0; i < count; i++)
            rt_join_outside(&tasks[i]);
    }
    round_stop(round, round->repeats * count);
}

static void play_spawn_ext(struct round *round)
{
    call_outside(spawn_from_outside, round);
}

static void run_spawn_ext(const struct workload_params *params, struct workload_result *result)
{
    time_with_handles(params, result, play_spawn_ext);
}
#endif

enum { TREE_FAN_OUT = 10 };

struct subtree {
    long leaves;
    long counted;
    bool is_root;
};

static void *subtree_task(void *arg)
{
    struct subtree *tree = (struct subtree *)arg;
    if (tree->leaves <= 1) {
        tree->counted = tree->leaves;
        return NULL;
    }
    struct subtree children[TREE_FAN_OUT];
    rt_task_t tasks[TREE_FAN_OUT];
    for (long i = 0; i < TREE_FAN_OUT; i++) {
        children[i].leaves = (tree->leaves + i) / TREE_FAN_OUT;
        children[i].is_root = false;
        rt_fork(&tasks[i], subtree_task, &children[i], tree->is_root ? i : (long)RT_HERE);
    }
    tree->counted = 0;
    for (long i = 0; i < TREE_FAN_OUT; i++) {
        rt_join(&tasks[i]);
        tree->counted += children[i].counted;
    }
    return NULL;
}

static void play_tree(struct round *round)
{
    round_start(round);
    for (long i = 0; i < round->repeats; i++) {
        struct subtree tree = {round->params->tasks, 0, true};
        subtree_task(&tree);
        expect(tree.counted == tree.leaves, "the tree lost leaves");
    }
    round_stop(round, round->repeats);
}

static void run_tree(const struct workload_params *params, struct workload_result *result)
{
    time_rounds(params, result, play_tree, NULL, 1);
    result->value /= 1e6;
    result->cpu_ns_per_op /= (double)params->tasks;
}

static void *piece_task(void *duration_ns)
{
    spin_ns(*(const int64_t *)duration_ns);
    return NULL;
}

static void run_scatter(const struct workload_params *params, struct workload_result *result)
{
    enum { MAX_SAMPLES = 100000 };
    static int64_t piece_ns[] = {5000, 10000, 15000, 20000, 25000, 30000, 35000, 40000};
    rt_task_t *tasks = NEW_ARRAY(rt_task_t, params->tasks);
    int64_t *samples = NEW_ARRAY(int64_t, MAX_SAMPLES);
    size_t count = 0;
    int64_t end = end_of_run(params);
    do {
        int64_t start = now_ns();
        /* Sizes come in pairs, so that dealing them to two workers by hand is exactly even. */
        for (long i = 0; i < params->tasks; i++)
            rt_spawn(&tasks[i], piece_task, &piece_ns[i / 2 % 8], i);
        for (long i = 0; i < params->tasks; i++)
            rt_join(&tasks[i]);
        samples[count++] = now_ns() - start;
    } while (count < MAX_SAMPLES && now_ns() < end);
    summarise_us(result, samples, count);
    free(tasks);
}

/* The yield keeps every task's frames alive at once, as a blocking call would. */
static __attribute__((noinline)) long descend(long bytes) /* NOLINT(misc-no-recursion) */
{
    volatile char frame[1024];
    frame[0] = 1;
    if (bytes <= (long)sizeof frame) {
        rt_yield();
        return frame[0];
    }
    long below = descend(bytes - (long)sizeof frame);
    return below + frame[0];
}

static void *deep_task(void *params)
{
    descend(((const struct workload_params *)params)->size);
    return NULL;
}

static void play_deep(struct round *round)
{
    spawn_batches(round, deep_task);
}

static void run_deep(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size <= 900L * 1024, "the size must be at most 900K, to fit a normal stack");
    time_with_handles(params, result, play_deep);
}

#ifdef RT_HAS_SMALL
struct car_park {
    long capacity;
    long arrived;
    rt_sem_t full;
    rt_sem_t barrier;
};

static void *parked_task(void *arg)
{
    struct car_park *park = (struct car_park *)arg;
    if (__atomic_add_fetch(&park->arrived, 1, __ATOMIC_ACQ_REL) == park->capacity)
        rt_sem_post(&park->full);
    rt_sem_wait(&park->barrier);
    return NULL;
}

static double footprint_bytes(void)
{
    return proc_bytes("/proc/self/status", "VmRSS") + proc_bytes("/proc/self/status", "VmPTE");
}

/* The tasks are still parked when the process ends. */
static void run_parked(const struct workload_params *params, struct workload_result *result)
{
    static struct car_park park;
    /* Two pages for each task, so that the machine keeps about half of its free memory. */
    double affordable = proc_bytes("/proc/meminfo", "MemAvailable") / 8192;
    park.capacity = result->tasks = (long)fmax(1, fmin((double)params->tasks, affordable));
    rt_sem_init(&park.full);
    rt_sem_init(&park.barrier);

    struct round round = {params, NULL, 0, 0, 0, 0};
    double before = footprint_bytes();
    round_start(&round);
    for (long i = 0; i < park.capacity; i++) {
        rt_task_t task;
        rt_spawn_small(&task, parked_task, &park, i);
    }
    rt_sem_wait(&park.full);
    round_stop(&round, park.capacity);
    result->value = (footprint_bytes() - before) / 1e3 / (double)park.capacity;
    result->cpu_ns_per_op = (double)round.cpu_ns / (double)round.ops;
}
#endif

const struct workload thread_workloads[] = {
    {"yield", "ns", 64, -1, run_yield, "tasks yield; a yield"},
    {"spawn", "ns", 1000, 0, run_spawn, "start tasks of SIZE ns, then join them; a task"},
    {"urgent", "ns", 0, 0, run_urgent, "start one task of SIZE ns at once, join it"},
#ifdef RT_HAS_OUTSIDE
    {"spawn_ext", "ns", 1000, 0, run_spawn_ext, "spawn from a plain pthread; a task"},
#endif
    {"tree", "ms", 1000000, -1, run_tree, "fork-join tree, fan-out 10, TASKS leaves"},
    {"scatter", "us", 48, -1, run_scatter, "fork-join of pieces of 5-40 us; p50"},
    {"deep", "ns", 64, 262144, run_deep, "start tasks that use SIZE bytes of stack; a task"},
#ifdef RT_HAS_SMALL
    {"parked", "KB", 1000000, -1, run_parked, "small guarded stacks, parked; memory each"},
#endif
    END_OF_WORKLOADS,
};
