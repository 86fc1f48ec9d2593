/* bthread-bench steal: chooses the pairs of CPUs, measures each, and files the samples by place. */
#include "steal.h"

#include "base/settings_parse.h"
#include "commands.h"
#include "workloads/isolate.h"
#include "workloads/samples.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_CPUS = 8 }; /* pairs grow with the square: more would leave each too few samples */

enum grouping { BY_DEFAULT, BY_CPU, BY_NODE };

struct request {
    enum grouping by;
    bool has_cpus;
    cpu_set_t cpus;
    double seconds;
    size_t working_set;
    struct output output;
};

enum { OPTION_BY = 2000, OPTION_CPUS, OPTION_WORKING_SET, OPTION_QUICK };

static const struct argp_option options[] = {
    {"by", OPTION_BY, "node|cpu", 0, "The matrix's axes (default: node; cpu if there is one)", 0},
    {"cpus", OPTION_CPUS, "LIST", 0,
     "Use these CPUs, such as 0-3,8; at most 64 by cpu (default: all, or 8 spread evenly by cpu)",
     0},
    {"working-set", OPTION_WORKING_SET, "SIZE", 0,
     "The task also touches SIZE bytes that the victim has just written", 0},
    {"seconds", 't', "TIME", 0, "Measure for about this long in all (default: 10)", 0},
    {"quick", OPTION_QUICK, NULL, 0, "The same as --seconds 1", 0},
    {0},
};

static const char doc[] =
    "Measures the time from a task becoming ready behind a busy worker, the victim, to its running "
    "on another, the thief.\v"
    "Each pair of CPUs gets a runtime of two workers. The thief is spinning (it has just run out "
    "of work), napping (it sleeps briefly while a peer is switching tasks) or parked (it has to be "
    "woken). 'floor' is one cache line's way between the same two CPUs. 'missed' counts tasks that "
    "nobody took in 20 ms; they count as that wait. Each time includes one reading of the clock, "
    "whose cost is stated. BTHREAD_TOPOLOGY='0;1' simulates nodes.";

static void parse_cpus(struct argp_state *state, const char *text)
{
    struct request *request = state->input;
    cpu_set_t lists[MAX_NODES];
    if (btu_parse_cpu_lists(text, lists) != 1)
        argp_error(state, "--cpus takes a list such as 0-3,8, not '%s'", text);
    cpu_set_t allowed;
    btu_allowed_cpus(&allowed);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &lists[0]) && !CPU_ISSET(cpu, &allowed))
            argp_error(state, "--cpus: this process may not use CPU %d", cpu);
    request->cpus = lists[0];
    request->has_cpus = true;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->output;
        return 0;
    case OPTION_BY:
        if (!btu_parse_word(arg, "node") && !btu_parse_word(arg, "cpu"))
            argp_error(state, "--by takes node or cpu, not '%s'", arg);
        request->by = btu_parse_word(arg, "node") ? BY_NODE : BY_CPU;
        return 0;
    case OPTION_CPUS:
        parse_cpus(state, arg);
        return 0;
    case OPTION_WORKING_SET:
        request->working_set = (size_t)parse_size(state, "--working-set", arg, 1L << 30);
        return 0;
    case 't':
        request->seconds = parse_seconds(state, arg);
        return 0;
    case OPTION_QUICK:
        request->seconds = 1;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* The places of the matrix, and the CPUs that stand for each. */
struct plan {
    struct steal_axis axis;
    bool by_node;
    int first_cpu[STEAL_MAX_PLACES];
    int last_cpu[STEAL_MAX_PLACES]; /* differs from the first where a node has two to offer */
};

static void plan_by_node(struct plan *plan, const int *cpus, int count, const int *node_of_cpu)
{
    *plan = (struct plan){.axis.kind = "node", .by_node = true};
    for (int i = 0; i < count; i++) {
        int place = 0;
        while (place < plan->axis.count && plan->axis.ids[place] != node_of_cpu[cpus[i]])
            place++;
        if (place == plan->axis.count) {
            plan->axis.ids[plan->axis.count++] = node_of_cpu[cpus[i]];
            plan->first_cpu[place] = plan->last_cpu[place] = cpus[i];
        } else if (plan->last_cpu[place] == plan->first_cpu[place]) {
            /* The next CPU rather than the last: that is seldom the first one's SMT sibling. */
            plan->last_cpu[place] = cpus[i];
        }
    }
}

static void plan_by_cpu(struct plan *plan, const int *cpus, int count, int wanted)
{
    *plan = (struct plan){.axis = {.kind = "cpu", .count = wanted}};
    for (int i = 0; i < wanted; i++)
        plan->axis.ids[i] = plan->first_cpu[i] = plan->last_cpu[i] = cpus[i * count / wanted];
}

static bool make_plan(struct plan *plan, const struct request *request)
{
    int node_of_cpu[CPU_SETSIZE] = {0};
    char error[REPORT_TEXT_SIZE];
    if (!isolate_run(steal_find_nodes, node_of_cpu, sizeof node_of_cpu, 60, error, sizeof error)) {
        warnx("cannot find the nodes: %s", error);
        return false;
    }
    int cpus[CPU_SETSIZE];
    int count = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (node_of_cpu[cpu] >= 0 && (!request->has_cpus || CPU_ISSET(cpu, &request->cpus)))
            cpus[count++] = cpu;
    if (count < 2) {
        warnx("a steal takes two CPUs, and %d can be used", count);
        return false;
    }
    plan_by_node(plan, cpus, count, node_of_cpu);
    if (request->by == BY_NODE || (request->by == BY_DEFAULT && plan->axis.count > 1))
        return true;
    if (request->has_cpus && count > STEAL_MAX_PLACES) {
        warnx("--cpus names %d CPUs; by cpu, the most is %d", count, STEAL_MAX_PLACES);
        return false;
    }
    plan_by_cpu(plan, cpus, count,
                request->has_cpus || count < DEFAULT_CPUS ? count : DEFAULT_CPUS);
    return true;
}

static const struct column columns[] = {
    [STEAL_STATE] = {"thief_state", "thief is", true},
    [STEAL_VICTIM] = {"victim", "victim", false},
    [STEAL_THIEF] = {"thief", "thief", false},
    [STEAL_P50] = {"p50_us", "p50 us", false},
    [STEAL_P99] = {"p99_us", "p99 us", false},
    [STEAL_P999] = {"p999_us", "p99.9 us", false},
    [STEAL_MAX] = {"max_us", "max us", false},
    [STEAL_SAMPLES] = {"samples", "samples", false},
    [STEAL_MISSED] = {"missed", "missed", false},
    [STEAL_FLOOR] = {"floor_us", "floor us", false},
    {"touch_us", "touch us", false},
    {"local_touch_us", "unmoved us", false},
    {"victim_cpu", NULL, false},
    {"thief_cpu", NULL, false},
    {0},
};

/* One cell of one state's matrix. */
struct summary {
    bool measured;
    int victim_cpu;
    int thief_cpu;
    size_t samples;
    size_t missed;
    double percentile_ns[4];
    double floor_ns;
    double touch_ns;
    double local_touch_ns;
};

typedef struct summary matrix[STEAL_MAX_PLACES][STEAL_MAX_PLACES];

static int place_id(const struct plan *plan, struct place place)
{
    return plan->by_node ? place.node : place.cpu;
}

/* Counts a sample only if it really ran where the cell says. Returns how many did not. */
static size_t summarise(struct summary *summary, const struct plan *plan,
                        const struct steal_run *run, enum idle_state state, int victim, int thief)
{
    static int64_t delays[2 * STEAL_MAX_SAMPLES];
    static int64_t touches[2 * STEAL_MAX_SAMPLES];
    size_t strays = 0;
    for (size_t i = 0; i < run->sample_count; i++) {
        const struct steal_sample *sample = &run->samples[i];
        if (sample->state != state || place_id(plan, sample->victim) != plan->axis.ids[victim])
            continue;
        if (sample->stolen && place_id(plan, sample->thief) != plan->axis.ids[thief]) {
            strays++;
            continue;
        }
        summary->missed += !sample->stolen;
        delays[summary->samples] = sample->delay_ns;
        touches[summary->samples++] = sample->touch_ns;
    }
    samples_sort(delays, summary->samples);
    samples_sort(touches, summary->samples);
    static const double percents[] = {50, 99, 99.9, 100};
    for (size_t i = 0; i < 4; i++)
        summary->percentile_ns[i] = samples_percentile(delays, summary->samples, percents[i]);
    summary->measured = true;
    summary->victim_cpu = run->cpus[victim > thief];
    summary->thief_cpu = run->cpus[victim <= thief];
    summary->floor_ns = run->floor_ns;
    summary->touch_ns = run->working_set ? samples_percentile(touches, summary->samples, 50) : NAN;
    summary->local_touch_ns = run->working_set ? run->local_touch_ns : NAN;
    return strays;
}

static void add_row(struct report *report, const struct summary *summary, enum idle_state state,
                    int victim_id, int thief_id)
{
    report_text(report, idle_state_names[state]);
    report_number(report, victim_id);
    report_number(report, thief_id);
    for (size_t i = 0; i < 4; i++)
        report_number(report, summary->percentile_ns[i] / 1e3);
    report_number(report, (double)summary->samples);
    report_number(report, (double)summary->missed);
    report_number(report, summary->floor_ns / 1e3);
    report_number(report, summary->touch_ns / 1e3);
    report_number(report, summary->local_touch_ns / 1e3);
    report_number(report, summary->victim_cpu);
    report_number(report, summary->thief_cpu);
}

static bool has_pair(const struct plan *plan, int a, int b)
{
    return a != b || plan->first_cpu[a] != plan->last_cpu[a];
}

static int count_pairs(const struct plan *plan)
{
    int pairs = 0;
    for (int a = 0; a < plan->axis.count; a++)
        for (int b = a; b < plan->axis.count; b++)
            pairs += has_pair(plan, a, b);
    return pairs;
}

struct survey {
    matrix matrices[IDLE_STATES];
    size_t strays;
    struct steal_run run;
};

static bool measure_pair(struct survey *survey, const struct plan *plan, int a, int b)
{
    struct steal_run *run = &survey->run;
    run->cpus[0] = plan->first_cpu[a];
    run->cpus[1] = a == b ? plan->last_cpu[b] : plan->first_cpu[b];
    run->sample_count = 0;
    char error[REPORT_TEXT_SIZE];
    unsigned timeout_s = 120 + (unsigned)(2 * run->seconds);
    if (!isolate_run(steal_measure, run, sizeof *run, timeout_s, error, sizeof error)) {
        progress_clear();
        warnx("CPUs %d and %d: %s", run->cpus[0], run->cpus[1], error);
        return false;
    }
    for (enum idle_state state = 0; state < IDLE_STATES; state++) {
        survey->strays += summarise(&survey->matrices[state][a][b], plan, run, state, a, b);
        if (a != b)
            survey->strays += summarise(&survey->matrices[state][b][a], plan, run, state, b, a);
    }
    return true;
}

static bool measure_all(struct survey *survey, const struct plan *plan, double seconds)
{
    int pairs = count_pairs(plan);
    survey->run.seconds = seconds / pairs;
    bool all_measured = true;
    int started = 0;
    for (int a = 0; a < plan->axis.count; a++) {
        for (int b = a; b < plan->axis.count; b++) {
            if (!has_pair(plan, a, b))
                continue;
            progress_show("pair %d of %d: %s %d and %d, about %.0f s to go", started + 1, pairs,
                          plan->axis.kind, plan->axis.ids[a], plan->axis.ids[b],
                          ceil((pairs - started) * survey->run.seconds));
            started++;
            all_measured &= measure_pair(survey, plan, a, b);
        }
    }
    return all_measured;
}

static double clock_cost_ns(void)
{
    enum { READINGS = 10000 };
    int64_t start = now_ns();
    for (int i = 1; i < READINGS; i++)
        now_ns();
    return (double)(now_ns() - start) / READINGS;
}

int steal_command(int argc, char **argv)
{
    struct request request = {.seconds = 10};
    const struct argp parser = {
        .options = options, .parser = parse_option, .doc = doc, .children = output_options};
    if (argp_parse(&parser, argc, argv, 0, NULL, &request) != 0)
        return EXIT_USAGE;

    struct plan plan;
    struct report report = {.command = "steal",
                            .title = "From ready behind a busy worker to running on a thief",
                            .columns = columns,
                            .draw = steal_draw,
                            .drawn = &plan.axis};
    if (!report_machine(&report, 0) || !make_plan(&plan, &request))
        return EXIT_FAILURE;

    static struct survey survey;
    survey.run.working_set = request.working_set;
    bool all_measured = measure_all(&survey, &plan, request.seconds);

    report_fact_number(&report, "workers_per_pair", 2);
    report_fact_text(&report, "by", plan.axis.kind);
    report_fact_number(&report, "working_set_bytes", (double)request.working_set);
    report_fact_number(&report, "timer_overhead_ns", clock_cost_ns());
    report_fact_number(&report, "samples_elsewhere", (double)survey.strays);
    for (enum idle_state state = 0; state < IDLE_STATES; state++)
        for (int victim = 0; victim < plan.axis.count; victim++)
            for (int thief = 0; thief < plan.axis.count; thief++)
                if (survey.matrices[state][victim][thief].measured)
                    add_row(&report, &survey.matrices[state][victim][thief], state,
                            plan.axis.ids[victim], plan.axis.ids[thief]);
    return report_finish(&report, &request.output) && all_measured ? EXIT_SUCCESS : EXIT_FAILURE;
}
