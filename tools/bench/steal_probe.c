/*
 * Times real steals, through the public API. A pinned bthread, the victim, waits until the other
 * worker is idle in the wanted way, notes the time, starts a probe, and then computes without
 * calling the library. The probe can therefore run only if it is stolen; it notes when and where.
 */
#include "base/settings_parse.h"
#include "steal.h"
#include "workloads/harness.h"

#include <bthread/numa.h>
#include <bthread/stats.h>
#include <pthread.h>
#include <stdatomic.h>

const char *const idle_state_names[IDLE_STATES] = {"spinning", "napping", "parked"};

enum { CACHE_LINE = 64 };

#define STEAL_PATIENCE_NS (20 * NS_PER_MS)
#define STATE_PATIENCE_NS (2 * NS_PER_MS)

static void run_only_on(const int *cpus, int count)
{
    cpu_set_t set;
    CPU_ZERO(&set);
    for (int i = 0; i < count; i++)
        CPU_SET(cpus[i], &set);
    if (sched_setaffinity(0, sizeof set, &set) != 0)
        isolate_fail("sched_setaffinity", errno);
}

/* The floor: two plain threads pass one cache line back and forth. */

enum { FLOOR_BATCHES = 21, FLOOR_TRIPS = 100 };

struct shuttle {
    atomic_int turn OWN_CACHE_LINE;
    int far_cpu OWN_CACHE_LINE;
};

static void take_turn(struct shuttle *shuttle, int turn)
{
    while (atomic_load_explicit(&shuttle->turn, memory_order_acquire) != turn)
        continue;
    atomic_store_explicit(&shuttle->turn, turn + 1, memory_order_release);
}

static void *shuttle_far_end(void *arg)
{
    struct shuttle *shuttle = arg;
    run_only_on(&shuttle->far_cpu, 1);
    for (int trip = 0; trip < FLOOR_BATCHES * FLOOR_TRIPS; trip++)
        take_turn(shuttle, 2 * trip + 1);
    return NULL;
}

static double cache_line_ns(const int cpus[2])
{
    static struct shuttle shuttle;
    shuttle.far_cpu = cpus[1];
    pthread_t far_end;
    must(pthread_create(&far_end, NULL, shuttle_far_end, &shuttle), "pthread_create");
    run_only_on(&cpus[0], 1);
    int64_t batches[FLOOR_BATCHES];
    for (int batch = 0; batch < FLOOR_BATCHES; batch++) {
        int64_t start = now_ns();
        for (int trip = 0; trip < FLOOR_TRIPS; trip++)
            take_turn(&shuttle, 2 * (batch * FLOOR_TRIPS + trip));
        batches[batch] = now_ns() - start;
    }
    must(pthread_join(far_end, NULL), "pthread_join");
    samples_sort(batches, FLOOR_BATCHES);
    return samples_percentile(batches, FLOOR_BATCHES, 50) / (2 * FLOOR_TRIPS);
}

/* The probe. */

struct probe {
    volatile char *data;
    size_t size;
    int64_t started_ns OWN_CACHE_LINE;
    int64_t touched_ns;
    struct place place;
    atomic_bool done;
};

static struct place here(void)
{
    return (struct place){sched_getcpu(), bthread_self_node()};
}

static void touch(volatile char *data, size_t size)
{
    for (size_t i = 0; i < size; i += CACHE_LINE)
        data[i]++;
}

static void *probe_main(void *arg)
{
    int64_t started = now_ns();
    struct probe *probe = arg;
    touch(probe->data, probe->size);
    probe->touched_ns = probe->size ? now_ns() : started;
    probe->started_ns = started;
    probe->place = here();
    atomic_store_explicit(&probe->done, true, memory_order_release);
    return NULL;
}

/* The victim. */

struct victim {
    struct steal_run *run;
    int cpu;
    struct probe probe;
    uint64_t seed;
    atomic_bool in_place;
};

static bthread_attr_t pinned_attr(void)
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    attr.flags |= BTHREAD_PINNED;
    return attr;
}

static void *do_nothing(void *arg)
{
    return arg;
}

/* An idle worker naps, rather than parks, only while a peer is switching tasks. */
static void stay_busy(enum idle_state wanted)
{
    if (wanted != IDLE_NAPPING)
        return;
    bthread_attr_t attr = pinned_attr();
    bthread_t partner;
    must(bthread_start_urgent(&partner, &attr, do_nothing, NULL), "bthread_start_urgent");
    must(bthread_join(partner, NULL), "bthread_join");
}

static bool thief_is(enum idle_state state)
{
    uint64_t workers = 0;
    must(bthread_stat(idle_state_names[state], BTHREAD_NODE_ANY, &workers), "bthread_stat");
    return workers > 0;
}

/* Returns at a random moment of the state, so as not to favour one phase of a spin or a nap. */
static bool await_thief(struct victim *victim, enum idle_state state)
{
    static const int64_t least_ns[IDLE_STATES] = {1000, 0, 100000};
    static const int64_t range_ns[IDLE_STATES] = {4000, 200000, 100000};
    for (int64_t limit = now_ns() + STATE_PATIENCE_NS; !thief_is(state); stay_busy(state))
        if (now_ns() > limit)
            return false;
    int64_t moment = now_ns() + least_ns[state] + next_random(&victim->seed) % range_ns[state];
    while (now_ns() < moment)
        stay_busy(state);
    return thief_is(state);
}

static struct steal_sample offer_probe(struct victim *victim)
{
    struct probe *probe = &victim->probe;
    struct steal_sample sample = {.victim = here()};
    atomic_store_explicit(&probe->done, false, memory_order_relaxed);
    bthread_t task;
    int64_t ready = now_ns();
    must(bthread_start_background(&task, NULL, probe_main, probe), "bthread_start_background");

    int64_t limit = ready + STEAL_PATIENCE_NS;
    while (!atomic_load_explicit(&probe->done, memory_order_acquire) && now_ns() < limit)
        continue;
    if (!atomic_load_explicit(&probe->done, memory_order_acquire))
        must(bthread_join(task, NULL), "bthread_join");

    sample.thief = probe->place;
    sample.stolen = sample.thief.cpu != sample.victim.cpu;
    sample.delay_ns = probe->touched_ns - ready;
    sample.touch_ns = probe->touched_ns - probe->started_ns;
    return sample;
}

/*
 * Starts the thief idling afresh. It spins only where tasks have come soon after each other, hence
 * two of them; and it must spin to notice a switching peer, and so to nap.
 */
static void rouse_thief(struct victim *victim)
{
    victim->probe.size = 0;
    offer_probe(victim);
    offer_probe(victim);
    victim->probe.size = victim->run->working_set;
}

static void sample_state(struct victim *victim, enum idle_state state)
{
    struct steal_run *run = victim->run;
    int64_t end = now_ns() + (int64_t)(run->seconds * 1e9 / (2 * IDLE_STATES));
    int taken = 0;
    do {
        touch(victim->probe.data, victim->probe.size);
        rouse_thief(victim);
        if (!await_thief(victim, state))
            continue;
        struct steal_sample *sample = &run->samples[run->sample_count++];
        *sample = offer_probe(victim);
        sample->state = state;
        taken++;
    } while (taken < STEAL_MAX_SAMPLES && now_ns() < end);
}

static double local_touch_ns(const struct probe *probe)
{
    int64_t passes[5];
    for (size_t i = 0; i < 5; i++) {
        int64_t start = now_ns();
        touch(probe->data, probe->size);
        passes[i] = now_ns() - start;
    }
    samples_sort(passes, 5);
    return samples_percentile(passes, 5, 50);
}

/* Hands its job to the other worker if it has started on the wrong one. */
static void *victim_main(void *arg)
{
    struct victim *victim = arg;
    if (sched_getcpu() != victim->cpu) {
        bthread_attr_t attr = pinned_attr();
        bthread_t successor;
        must(bthread_start_background(&successor, &attr, victim_main, victim),
             "starting a bthread");
        for (int64_t limit = now_ns() + 10 * NS_PER_S; !atomic_load(&victim->in_place);)
            expect(now_ns() < limit, "no task reached the other CPU in 10 s");
        must(bthread_join(successor, NULL), "bthread_join");
        return NULL;
    }
    atomic_store(&victim->in_place, true);

    size_t size = victim->run->working_set;
    char *data = size ? bthread_numa_alloc(size, BTHREAD_NODE_ANY) : NULL;
    expect(data || !size, "no memory for the working set");
    victim->probe.data = data;
    victim->probe.size = size;
    victim->run->local_touch_ns = local_touch_ns(&victim->probe);
    for (enum idle_state state = 0; state < IDLE_STATES; state++)
        sample_state(victim, state);
    if (data)
        bthread_numa_free(data, size);
    return NULL;
}

static void configure(const char *name, const char *value)
{
    must(bthread_configure(name, value), name);
}

static void configure_workers(int count)
{
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    configure("concurrency", text);
    configure("min_concurrency", text);
    configure("tags", "1");
}

void steal_measure(void *arg)
{
    struct steal_run *run = arg;
    run_only_on(run->cpus, 2);
    run->floor_ns = cache_line_ns(run->cpus);
    run_only_on(run->cpus, 2);
    configure_workers(2);
    configure("pin", "cpu");

    static struct victim victims[2];
    for (int i = 0; i < 2; i++) {
        victims[i].run = run;
        victims[i].cpu = run->cpus[i];
        bthread_attr_t attr = pinned_attr();
        bthread_t task;
        must(bthread_start_background(&task, &attr, victim_main, &victims[i]),
             "starting a bthread");
        must(bthread_join(task, NULL), "bthread_join");
    }
}

static void *read_affinity(void *cpus)
{
    if (sched_getaffinity(0, sizeof(cpu_set_t), cpus) != 0)
        isolate_fail("sched_getaffinity", errno);
    return NULL;
}

/* Asks the workers themselves, so that a simulated topology needs no code here. */
void steal_find_nodes(void *node_of_cpu)
{
    int *nodes = node_of_cpu;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        nodes[cpu] = -1;
    cpu_set_t cpus;
    btu_allowed_cpus(&cpus);
    configure_workers(CPU_COUNT(&cpus));
    configure("pin", "node");

    int ids[MAX_NODES];
    for (int i = bthread_numa_nodes(ids, MAX_NODES) - 1; i >= 0; i--) {
        bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
        must(bthread_attr_setnode(&attr, ids[i], BTHREAD_NODE_BIND), "bthread_attr_setnode");
        bthread_t task;
        must(bthread_start_background(&task, &attr, read_affinity, &cpus), "starting a bthread");
        must(bthread_join(task, NULL), "bthread_join");
        for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
            if (!CPU_ISSET(cpu, &cpus))
                continue;
            expect(nodes[cpu] < 0, "the simulated nodes share CPUs; give each its own");
            nodes[cpu] = ids[i];
        }
    }
}
