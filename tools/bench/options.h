/* The options that every subcommand has, and the syntax of numbers. */
#ifndef BENCH_OPTIONS_H
#define BENCH_OPTIONS_H

#include <argp.h>
#include <stdio.h>

enum { EXIT_USAGE = 2 };

enum format { FORMAT_TABLE, FORMAT_JSON, FORMAT_CSV };

struct output {
    enum format format;
    const char *svg_path; /* NULL: no picture */
};

/* --json, --csv and --svg. The parent parser sets child_inputs[0] to its struct output. */
extern const struct argp_child output_options[];

/* These end the program with a message that names the option, unless the value is in range. */
long parse_count(const struct argp_state *, const char *option, const char *text, long min,
                 long max);
long parse_size(const struct argp_state *, const char *option, const char *text, long max);
double parse_seconds(const struct argp_state *, const char *text);

/* One line on stderr, if that is a terminal; each replaces the last. */
__attribute__((format(printf, 1, 2))) void progress_show(const char *format, ...);
void progress_clear(void);

#endif
