/* bthread-bench io: each workload at several depths, beside plain system calls on pthreads. */
#include "commands.h"
#include "io_workloads.h"
#include "rows.h"
#include "workloads/harness.h"

#include <err.h>
#include <math.h>
#include <string.h>

static const long depths[] = {1, 8, 64, 1024};

static const struct column columns[] = {
    {"label", "row", true},
    {"value", "ops/s", false},
    {"unit", NULL, true},
    {"cpu_ns_per_op", "CPU ns", false},
    {"p50_us", "p50 us", false},
    {"p99_us", "p99 us", false},
    {"plain_value", "plain: ops/s", false},
    {"plain_cpu_ns_per_op", "CPU ns", false},
    {"plain_p50_us", "p50 us", false},
    {"plain_p99_us", "p99 us", false},
    {"ratio", "ratio", false},
    {"row", NULL, true},
    {"tasks", NULL, false},
    {"size", NULL, false},
    {"what", NULL, true},
    {"error", NULL, true},
    {0},
};

struct trial {
    const struct workload *workload;
    struct workload_params params;
    bool plain;
    struct workload_result result; /* in ops/s */
    double p50_us, p99_us;
};

static bool has_bystander(const struct workload *workload)
{
    return workload_find((const struct workload *const[]){bystander_workloads, NULL},
                         workload->name);
}

static void *observe(void *argument)
{
    struct trial *trial = argument;
    observation.plain_calls = trial->plain;
    observation.plain_threads = trial->plain && !has_bystander(trial->workload);
    observation.latencies_ns = NEW_ARRAY(int64_t, OBSERVED_OPS);
    trial->workload->run(&trial->params, &trial->result);
    if (strcmp(trial->workload->unit, "ns") == 0)
        trial->result.value = 1e9 / trial->result.value;

    size_t count = observation.count < OBSERVED_OPS ? (size_t)observation.count : OBSERVED_OPS;
    samples_sort(observation.latencies_ns, count);
    trial->p50_us = samples_percentile(observation.latencies_ns, count, 50) / NS_PER_US;
    trial->p99_us = samples_percentile(observation.latencies_ns, count, 99) / NS_PER_US;
    isolate_finish();
}

static void observe_in_child(void *argument)
{
    const struct trial *trial = argument;
    rt_main(trial->params.workers, trial->params.config, observe, argument);
    isolate_fail("the runtime did not run the workload", 0);
}

static struct trial run_trial(const struct workload *workload, const struct workload_params *params,
                              bool plain)
{
    struct trial trial = {workload, *params, plain, {.value = NAN, .cpu_ns_per_op = NAN}, NAN, NAN};
    isolate_run(observe_in_child, &trial, sizeof(trial), row_timeout_s(params), trial.result.error,
                sizeof(trial.result.error));
    return trial;
}

static void report_costs(struct report *report, const struct trial *trial)
{
    report_number(report, trial->result.cpu_ns_per_op);
    report_number(report, trial->p50_us);
    report_number(report, trial->p99_us);
}

static bool add_depth(struct report *report, const struct workload *workload,
                      const struct workload_params *params)
{
    char label[64];
    snprintf(label, sizeof(label), "%s x%ld", workload->name, params->tasks);
    struct trial ours = run_trial(workload, params, false);
    struct trial plain = run_trial(workload, params, true);
    const char *error = ours.result.error[0] ? ours.result.error : plain.result.error;
    if (error[0]) {
        progress_clear();
        warnx("%s: %s (%ld tasks)", workload->name, error, params->tasks);
    }
    report_text(report, label);
    report_number(report, ours.result.value);
    report_text(report, "ops/s");
    report_costs(report, &ours);
    report_number(report, plain.result.value);
    report_costs(report, &plain);
    report_number(report, ours.result.value / plain.result.value);
    report_text(report, workload->name);
    report_number(report, (double)params->tasks);
    report_number(report, (double)params->size);
    report_text(report, workload->summary);
    report_text(report, error);
    return !error[0];
}

static bool add_rows(struct report *report, const struct workload *workload,
                     const struct workload_params *asked)
{
    struct workload_params params = *asked;
    if (params.size < 0)
        params.size = workload->size;
    if (!params.tasks && has_bystander(workload))
        params.tasks = workload->tasks;
    if (params.tasks)
        return add_depth(report, workload, &params);
    bool measured = true;
    for (size_t i = 0; measured && i < sizeof(depths) / sizeof(depths[0]); i++) {
        params.tasks = depths[i];
        measured = add_depth(report, workload, &params);
    }
    return measured;
}

int io_command(int argc, char **argv)
{
    static const struct workload *const tables[] = {file_workloads, sync_workloads,
                                                    socket_workloads, bystander_workloads, NULL};
    static const struct row_set set = {
        "io", "File and socket calls at 1 to 1,024 tasks, beside plain calls on as many pthreads",
        tables, columns, add_rows};
    return rows_command(&set, argc, argv);
}
