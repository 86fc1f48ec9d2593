#include "rows.h"

#include "svg.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 256 };

struct request {
    const struct row_set *set;
    const struct workload *rows[MAX_ROWS];
    size_t row_count;
    struct workload_params params;
    struct output output;
};

enum { COLUMN_ROW, COLUMN_VALUE, COLUMN_UNIT };

static const struct column columns[] = {
    {"row", "row", true},
    {"value", "result", false},
    {"unit", "unit", true},
    {"p99", "p99", false},
    {"cpu_ns_per_op", "CPU ns/op", false},
    {"peak_mib", "peak MiB", false},
    {"tasks", "tasks", false},
    {"size", "size", false},
    {"what", "what", true},
    {"error", NULL, true},
    {0},
};

static const struct argp_option options[] = {
    {"workers", 'w', "N", 0, "Run on N workers (default: as the library chooses)", 0},
    {"tasks", 'n', "N", 0, "Use N tasks, in the rows that have a number of them", 0},
    {"size", 's', "SIZE", 0, "Set what each row's description calls SIZE", 0},
    {"seconds", 't', "TIME", 0, "Time each row for about this long (default: 0.2)", 0},
    {"dir", 'd', "DIR", 0, "Make scratch files in DIR (default: the current directory)", 0},
    {0},
};

static void choose(struct argp_state *state, const struct workload *workload)
{
    struct request *request = state->input;
    if (request->row_count == MAX_ROWS)
        argp_error(state, "at most %d rows can be named", MAX_ROWS);
    request->rows[request->row_count++] = workload;
}

static void choose_by_name(struct argp_state *state, const char *name)
{
    const struct request *request = state->input;
    const struct workload *workload = workload_find(request->set->tables, name);
    if (!workload)
        argp_error(state, "there is no row '%s'; --help lists them", name);
    choose(state, workload);
}

static void choose_all(struct argp_state *state)
{
    const struct request *request = state->input;
    for (const struct workload *const *table = request->set->tables; *table; table++)
        for (const struct workload *workload = *table; workload->name; workload++)
            choose(state, workload);
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
    struct request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->output;
        return 0;
    case 'w':
        request->params.workers = (int)parse_count(state, "--workers", arg, 1, 1024);
        return 0;
    case 'n':
        request->params.tasks = parse_count(state, "--tasks", arg, 1, 100000000);
        return 0;
    case 's':
        request->params.size = parse_size(state, "--size", arg, 1L << 30);
        return 0;
    case 't':
        request->params.seconds = parse_seconds(state, arg);
        return 0;
    case 'd':
        request->params.dir = arg;
        return 0;
    case ARGP_KEY_ARG:
        choose_by_name(state, arg);
        return 0;
    case ARGP_KEY_NO_ARGS:
        choose_all(state);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

/* Ends --help with the rows. argp frees what differs from `text`. */
static char *list_rows(int key, const char *text, void *input)
{
    const struct request *request = input;
    char *list = NULL;
    size_t size;
    FILE *stream = key == ARGP_KEY_HELP_POST_DOC && request ? open_memstream(&list, &size) : NULL;
    if (!stream)
        return (char *)text;
    fputs("Rows (all by default; each runs in a fresh process):\n", stream);
    for (const struct workload *const *table = request->set->tables; *table; table++)
        for (const struct workload *row = *table; row->name; row++)
            fprintf(stream, "  %-15s%-6s%s\n", row->name, row->unit, row->summary);
    fclose(stream);
    return list;
}

/* Bars share a scale only where they share a unit. */
static double longest_bar(const struct report *report, const char *unit)
{
    double longest = 0;
    for (size_t row = 0; row < report_rows(report); row++)
        if (strcmp(report_cell(report, row, COLUMN_UNIT)->text, unit) == 0)
            longest = fmax(longest, report_cell(report, row, COLUMN_VALUE)->number);
    return longest;
}

static bool is_first_of_its_unit(const struct report *report, size_t row)
{
    const char *unit = report_cell(report, row, COLUMN_UNIT)->text;
    while (row-- > 0)
        if (strcmp(report_cell(report, row, COLUMN_UNIT)->text, unit) == 0)
            return false;
    return true;
}

enum { LINE = 20, BAR_LEFT = 140, BAR_ROOM = 480, PICTURE_WIDTH = 760 };

static int draw_unit(FILE *svg, const struct report *report, const char *unit, int y)
{
    svg_text(svg, SVG_MARGIN, y + LINE, "font-weight='bold'", "%s (%s is better)", unit,
             strstr(unit, "/s") ? "higher" : "lower");
    y += 3 * LINE / 2;
    for (size_t row = 0; row < report_rows(report); row++) {
        if (strcmp(report_cell(report, row, COLUMN_UNIT)->text, unit) != 0)
            continue;
        double value = report_cell(report, row, COLUMN_VALUE)->number;
        int length = value > 0 ? 1 + (int)(BAR_ROOM * value / longest_bar(report, unit)) : 0;
        char buffer[32];
        svg_text(svg, BAR_LEFT - 8, y + 12, "text-anchor='end'", "%s",
                 report_cell(report, row, COLUMN_ROW)->text);
        svg_rect(svg, BAR_LEFT, y, length, LINE - 4, 0x2a6fb0);
        svg_text(svg, BAR_LEFT + length + 6, y + 12, "", "%s",
                 isnan(value) ? "failed" : format_number(value, buffer));
        y += LINE;
    }
    return y;
}

static void draw_bars(FILE *svg, const struct report *report)
{
    int height = 0;
    for (size_t row = 0; row < report_rows(report); row++)
        height += LINE + (is_first_of_its_unit(report, row) ? 3 * LINE / 2 : 0);
    int y = svg_begin(svg, report, PICTURE_WIDTH, height);
    for (size_t row = 0; row < report_rows(report); row++)
        if (is_first_of_its_unit(report, row))
            y = draw_unit(svg, report, report_cell(report, row, COLUMN_UNIT)->text, y);
    svg_end(svg);
}

static bool add_row(struct report *report, const struct workload *workload,
                    const struct workload_params *params)
{
    struct workload_result result;
    bool measured = workload_measure(workload, params, row_timeout_s(params), &result);
    if (!measured) {
        progress_clear();
        warnx("%s: %s", workload->name, result.error);
    }
    report_text(report, workload->name);
    report_number(report, result.value);
    report_text(report, workload->unit);
    report_number(report, result.p99);
    report_number(report, result.cpu_ns_per_op);
    report_number(report, result.peak_mib);
    report_number(report, result.tasks > 0 ? (double)result.tasks : NAN);
    report_number(report, result.size >= 0 ? (double)result.size : NAN);
    report_text(report, workload->summary);
    report_text(report, result.error);
    return measured;
}

int rows_command(const struct row_set *set, int argc, char **argv)
{
    struct request request = {.set = set,
                              .params = {.size = -1, .seconds = 0.2, .dir = ".", .config = ""}};
    const struct argp parser = {.options = options,
                                .parser = parse_option,
                                .args_doc = "[ROW...]",
                                .doc = set->title,
                                .children = output_options,
                                .help_filter = list_rows};
    if (argp_parse(&parser, argc, argv, 0, NULL, &request) != 0)
        return EXIT_USAGE;

    struct report report = {.command = set->command,
                            .title = set->title,
                            .columns = set->columns ? set->columns : columns,
                            .draw = draw_bars};
    if (!report_machine(&report, request.params.workers))
        return EXIT_FAILURE;
    bool all_measured = true;
    for (size_t i = 0; i < request.row_count; i++) {
        progress_show("%zu of %zu: %s", i + 1, request.row_count, request.rows[i]->name);
        all_measured &=
            (set->add_rows ? set->add_rows : add_row)(&report, request.rows[i], &request.params);
    }
    return report_finish(&report, &request.output) && all_measured ? EXIT_SUCCESS : EXIT_FAILURE;
}
