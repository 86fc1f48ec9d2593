#include "harness.h"

#include <ctype.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

struct observation observation;

void round_start(struct round *round)
{
    observation.count = 0;
    round->cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    round->wall_ns = now_ns();
}

void round_stop(struct round *round, long ops)
{
    round->wall_ns = now_ns() - round->wall_ns;
    round->cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - round->cpu_ns;
    round->ops = ops;
}

void time_rounds(const struct workload_params *params, struct workload_result *result,
                 void (*play)(struct round *), void *state, long repeats)
{
    struct round round = {params, state, repeats, 0, 0, 0};
    double wanted_ns = params->seconds * 1e9;
    play(&round); /* cold: it faults the stacks in */
    for (;;) {
        double shortfall = wanted_ns / (double)(round.wall_ns + 1);
        if (shortfall > 1)
            round.repeats = (long)ceil((double)round.repeats * (shortfall > 30 ? 10 : shortfall));
        play(&round);
        if ((double)round.wall_ns > wanted_ns / 2)
            break;
    }
    result->value = (double)round.wall_ns / (double)round.ops;
    result->cpu_ns_per_op = (double)round.cpu_ns / (double)round.ops;
}

struct crew {
    struct round *round;
    crew_fn fn;
    long members;
    long ops;
    long arrived;
    long returned;
    bool gate_is_open;
    rt_mutex_t lock;
    rt_cond_t all_arrived;
    rt_cond_t gate;
};

struct crew_member {
    struct crew *crew;
    long number;
    rt_task_t task;
    pthread_t thread;
};

static void *crew_member_main(void *arg)
{
    struct crew_member *self = (struct crew_member *)arg;
    struct crew *crew = self->crew;
    rt_mutex_lock(&crew->lock);
    if (++crew->arrived == crew->members)
        rt_cond_signal(&crew->all_arrived);
    while (!crew->gate_is_open)
        rt_cond_wait(&crew->gate, &crew->lock);
    rt_mutex_unlock(&crew->lock);

    crew->fn(crew->round, self->number);
    if (__atomic_add_fetch(&crew->returned, 1, __ATOMIC_ACQ_REL) == crew->members)
        round_stop(crew->round, crew->ops);
    return NULL;
}

static void play_placed(struct round *round, long count, crew_fn fn, long ops, bool together)
{
    struct crew crew;
    crew.round = round;
    crew.fn = fn;
    crew.members = count;
    crew.ops = ops;
    crew.arrived = crew.returned = 0;
    crew.gate_is_open = false;
    rt_mutex_init(&crew.lock);
    rt_cond_init(&crew.all_arrived);
    rt_cond_init(&crew.gate);

    struct crew_member *members = NEW_ARRAY(struct crew_member, count);
    for (long i = 0; i < count; i++) {
        members[i].crew = &crew;
        members[i].number = i;
        if (observation.plain_threads)
            must(pthread_create(&members[i].thread, NULL, crew_member_main, &members[i]),
                 "pthread_create");
        else
            rt_spawn(&members[i].task, crew_member_main, &members[i], together ? (long)RT_HERE : i);
    }
    rt_mutex_lock(&crew.lock);
    while (crew.arrived < count)
        rt_cond_wait(&crew.all_arrived, &crew.lock);
    round_start(round);
    crew.gate_is_open = true;
    rt_mutex_unlock(&crew.lock);
    rt_cond_broadcast(&crew.gate);

    for (long i = 0; i < count; i++) {
        if (observation.plain_threads)
            must(pthread_join(members[i].thread, NULL), "pthread_join");
        else
            rt_join(&members[i].task);
    }
    free(members);
}

void crew_play(struct round *round, long members, crew_fn fn, long ops)
{
    play_placed(round, members, fn, ops, false);
}

void crew_play_together(struct round *round, long members, crew_fn fn, long ops)
{
    play_placed(round, members, fn, ops, true);
}

/* A process times one workload, so this needs no better home. */
static crew_fn uniform_crew_fn;

static void play_uniform_crew(struct round *round)
{
    long tasks = round->params->tasks;
    crew_play(round, tasks, uniform_crew_fn, tasks * round->repeats);
}

void time_crew(const struct workload_params *params, struct workload_result *result, crew_fn fn,
               void *state)
{
    uniform_crew_fn = fn;
    time_rounds(params, result, play_uniform_crew, state, 4);
}

struct outside_call {
    void (*fn)(struct round *);
    struct round *round;
    rt_sem_t done;
};

static void *outside_main(void *arg)
{
    struct outside_call *call = (struct outside_call *)arg;
    call->fn(call->round);
    rt_sem_post(&call->done);
    return NULL;
}

void call_outside(void (*fn)(struct round *), struct round *round)
{
    struct outside_call call;
    call.fn = fn;
    call.round = round;
    rt_sem_init(&call.done);
    pthread_t thread;
    must(pthread_create(&thread, NULL, outside_main, &call), "pthread_create");
    rt_sem_wait(&call.done);
    must(pthread_join(thread, NULL), "pthread_join");
}

void summarise_us(struct workload_result *result, int64_t *samples_ns, size_t count)
{
    samples_sort(samples_ns, count);
    result->value = samples_percentile(samples_ns, count, 50) / 1e3;
    result->p99 = samples_percentile(samples_ns, count, 99) / 1e3;
    free(samples_ns);
}

double proc_bytes(const char *path, const char *name)
{
    double bytes = NAN;
    FILE *file = fopen(path, "re");
    if (!file)
        return bytes;
    size_t length = strlen(name);
    char line[256];
    while (fgets(line, sizeof line, file))
        if (strncmp(line, name, length) == 0 && line[length] == ':')
            bytes = strtod(line + length + 1, NULL) * 1024;
    fclose(file);
    return bytes;
}

static bool names_match(const char *name, const char *typed)
{
    for (; *name && *typed; name++, typed++)
        if (*name != (*typed == '-' ? '_' : tolower((unsigned char)*typed)))
            return false;
    return *name == *typed;
}

const struct workload *workload_find(const struct workload *const *tables, const char *name)
{
    for (; *tables; tables++)
        for (const struct workload *workload = *tables; workload->name; workload++)
            if (names_match(workload->name, name))
                return workload;
    return NULL;
}

struct measurement {
    const struct workload *workload;
    struct workload_params params;
    struct workload_result result;
};

static void *measure_as_task(void *arg)
{
    struct measurement *job = (struct measurement *)arg;
    job->workload->run(&job->params, &job->result);
    job->result.peak_mib = proc_bytes("/proc/self/status", "VmHWM") / (1 << 20);
    isolate_finish();
}

static void measure_in_child(void *arg)
{
    struct measurement *job = (struct measurement *)arg;
    rt_main(job->params.workers, job->params.config, measure_as_task, job);
    isolate_fail("the runtime did not run the workload", 0);
}

bool workload_measure(const struct workload *workload, const struct workload_params *params,
                      unsigned timeout_s, struct workload_result *result)
{
    struct measurement job = {workload, *params, {NAN, NAN, NAN, NAN, 0, 0, ""}};
    if (params->tasks == 0 || workload->tasks == 0)
        job.params.tasks = workload->tasks;
    if (params->size < 0 || workload->size < 0)
        job.params.size = workload->size;
    job.result.tasks = job.params.tasks;
    job.result.size = job.params.size;
    bool succeeded = isolate_run(measure_in_child, &job, sizeof job, timeout_s, job.result.error,
                                 sizeof job.result.error);
    *result = job.result;
    return succeeded;
}
