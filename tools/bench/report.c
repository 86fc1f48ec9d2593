#include "report.h"

#include <assert.h>
#include <err.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static struct cell make_cell(const char *text, double number)
{
    struct cell cell = {.number = number};
    snprintf(cell.text, sizeof cell.text, "%s", text);
    /* Only printable ASCII, so that every format is valid whatever bytes a path or /proc holds. */
    for (char *letter = cell.text; *letter; letter++)
        if ((unsigned char)*letter < ' ' || (unsigned char)*letter > '~')
            *letter = '?';
    return cell;
}

static void add_cell(struct report *report, struct cell cell)
{
    struct cell *cells = reallocarray(report->cells, report->cell_count + 1, sizeof *cells);
    if (!cells) {
        report->out_of_memory = true;
        return;
    }
    report->cells = cells;
    cells[report->cell_count++] = cell;
}

void report_text(struct report *report, const char *text)
{
    add_cell(report, make_cell(text, NAN));
}

void report_number(struct report *report, double number)
{
    add_cell(report, make_cell("", number));
}

static void add_fact(struct report *report, const char *key, struct cell value)
{
    assert(report->fact_count < REPORT_MAX_FACTS);
    report->facts[report->fact_count++] = (struct fact){key, value};
}

void report_fact_text(struct report *report, const char *key, const char *text)
{
    add_fact(report, key, make_cell(text, NAN));
}

void report_fact_number(struct report *report, const char *key, double number)
{
    add_fact(report, key, make_cell("", number));
}

static size_t column_count(const struct report *report)
{
    size_t count = 1;
    while (report->columns[count].key)
        count++;
    return count;
}

size_t report_rows(const struct report *report)
{
    return report->cell_count / column_count(report);
}

const struct cell *report_cell(const struct report *report, size_t row, size_t column)
{
    return &report->cells[row * column_count(report) + column];
}

const char *format_number(double number, char buffer[32])
{
    if (!isfinite(number))
        return "-";
    int decimals = (fabs(number) < 99.95) + (fabs(number) < 9.995);
    snprintf(buffer, 32, "%.*f", number == floor(number) ? 0 : decimals, number);
    return buffer;
}

const char *cell_format(const struct cell *cell, char buffer[32])
{
    return cell->text[0] ? cell->text : format_number(cell->number, buffer);
}

static bool cell_is_empty(const struct cell *cell)
{
    return !cell->text[0] && !isfinite(cell->number);
}

/* 0 for a column that the table leaves out. */
static int table_width(const struct report *report, size_t column)
{
    const char *heading = report->columns[column].heading;
    size_t width = 0;
    for (size_t row = 0; heading && row < report_rows(report); row++) {
        const struct cell *cell = report_cell(report, row, column);
        char buffer[32];
        size_t length = cell_is_empty(cell) ? 0 : strlen(cell_format(cell, buffer));
        width = length > width ? length : width;
    }
    return (int)(width && strlen(heading) > width ? strlen(heading) : width);
}

/* Line 0 holds the headings. */
static void print_table_line(const struct report *report, size_t line)
{
    int padding = 0; /* owed, and so never printed at the end of the line */
    for (size_t i = 0; report->columns[i].key; i++) {
        int width = table_width(report, i);
        if (width == 0)
            continue;
        char buffer[32];
        const char *text = line ? cell_format(report_cell(report, line - 1, i), buffer)
                                : report->columns[i].heading;
        int slack = width - (int)strlen(text);
        bool left = report->columns[i].is_text;
        printf("%*s%s", padding + (left ? 0 : slack), "", text);
        padding = 2 + (left ? slack : 0);
    }
    putchar('\n');
}

static void print_table(const struct report *report)
{
    printf("%s%s\n", report->title, report->simulated ? " (simulated topology)" : "");
    int used = 0;
    for (size_t i = 0; i < report->fact_count; i++) {
        char buffer[32];
        const char *key = report->facts[i].key;
        const char *value = cell_format(&report->facts[i].value, buffer);
        if (used > 0 && (size_t)used + strlen(key) + strlen(value) > 94) {
            putchar('\n');
            used = 0;
        }
        used += printf("%s%s: %s", used ? "; " : "", key, value);
    }
    printf("\n\n");
    for (size_t line = 0; line <= report_rows(report); line++)
        print_table_line(report, line);
}

/* JSON and CSV differ only in what they put before a quote, and in JSON's backslashes. */
static void print_value(const struct cell *cell, enum format format)
{
    if (cell_is_empty(cell)) {
        fputs(format == FORMAT_JSON ? "null" : "", stdout);
        return;
    }
    if (!cell->text[0]) {
        printf("%.10g", round(cell->number * 1e4) / 1e4);
        return;
    }
    putchar('"');
    for (const char *letter = cell->text; *letter; letter++) {
        if (*letter == '"' || (*letter == '\\' && format == FORMAT_JSON))
            putchar(format == FORMAT_JSON ? '\\' : '"');
        putchar(*letter);
    }
    putchar('"');
}

static void print_json(const struct report *report)
{
    printf("{\n  \"command\": \"%s\",\n  \"simulated\": %s,\n  \"machine\": {", report->command,
           report->simulated ? "true" : "false");
    for (size_t i = 0; i < report->fact_count; i++) {
        printf("%s\n    \"%s\": ", i ? "," : "", report->facts[i].key);
        print_value(&report->facts[i].value, FORMAT_JSON);
    }
    printf("\n  },\n  \"results\": [");
    for (size_t row = 0; row < report_rows(report); row++) {
        printf("%s\n    {", row ? "," : "");
        for (size_t i = 0; report->columns[i].key; i++) {
            printf("%s\"%s\": ", i ? ", " : "", report->columns[i].key);
            print_value(report_cell(report, row, i), FORMAT_JSON);
        }
        putchar('}');
    }
    printf("\n  ]\n}\n");
}

/* The facts follow on every line, so that files from several machines can be joined. */
static void print_csv(const struct report *report)
{
    for (size_t i = 0; report->columns[i].key; i++)
        printf("%s%s", i ? "," : "", report->columns[i].key);
    for (size_t i = 0; i < report->fact_count; i++)
        printf(",%s", report->facts[i].key);
    putchar('\n');
    for (size_t row = 0; row < report_rows(report); row++) {
        for (size_t i = 0; report->columns[i].key; i++) {
            fputs(i ? "," : "", stdout);
            print_value(report_cell(report, row, i), FORMAT_CSV);
        }
        for (size_t i = 0; i < report->fact_count; i++) {
            putchar(',');
            print_value(&report->facts[i].value, FORMAT_CSV);
        }
        putchar('\n');
    }
}

static bool draw_to_file(const struct report *report, const char *path)
{
    FILE *svg = fopen(path, "we");
    bool written = svg != NULL;
    if (svg) {
        report->draw(svg, report);
        written = !ferror(svg);
        written = fclose(svg) == 0 && written;
    }
    if (!written)
        warn("cannot write %s", path);
    return written;
}

bool report_finish(struct report *report, const struct output *output)
{
    progress_clear();
    bool succeeded = !report->out_of_memory;
    if (!succeeded)
        warnx("out of memory");
    else if (output->format == FORMAT_JSON)
        print_json(report);
    else if (output->format == FORMAT_CSV)
        print_csv(report);
    else
        print_table(report);

    if (succeeded && output->svg_path)
        succeeded = draw_to_file(report, output->svg_path);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        warn("cannot write the report");
        succeeded = false;
    }
    free(report->cells);
    report->cells = NULL;
    report->cell_count = 0;
    return succeeded;
}
