/* A table of results, with facts about the run, in each of the output formats. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include "options.h"

#include <stdbool.h>
#include <stddef.h>

enum { REPORT_MAX_FACTS = 24, REPORT_TEXT_SIZE = 200 };

struct column {
    const char *key;     /* in JSON and CSV */
    const char *heading; /* in the table; NULL leaves the column out of it */
    bool is_text;
};

struct cell {
    double number; /* NAN: none */
    char text[REPORT_TEXT_SIZE];
};

struct fact {
    const char *key;
    struct cell value;
};

struct report {
    const char *command;
    const char *title;
    const struct column *columns; /* ends with a NULL key */
    void (*draw)(FILE *svg, const struct report *);
    const void *drawn; /* for draw */

    bool simulated;
    struct fact facts[REPORT_MAX_FACTS];
    size_t fact_count;
    struct cell *cells; /* row after row */
    size_t cell_count;
    bool out_of_memory;
};

/* Each adds the next cell. */
void report_text(struct report *, const char *text);
void report_number(struct report *, double number);

void report_fact_text(struct report *, const char *key, const char *text);
void report_fact_number(struct report *, const char *key, double number);

/*
 * Adds the facts about the machine and a runtime of `workers` (0: the default). False, with a line
 * on stderr, if no such runtime can start.
 */
bool report_machine(struct report *, int workers);

size_t report_rows(const struct report *);
const struct cell *report_cell(const struct report *, size_t row, size_t column);

/* The text, or else the number to about three digits, or else "-". */
const char *cell_format(const struct cell *, char buffer[32]);
const char *format_number(double number, char buffer[32]);

/* Prints the report, draws it if asked, and frees it. False, with a line on stderr, on failure. */
bool report_finish(struct report *, const struct output *);

#endif
