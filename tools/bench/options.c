#include "options.h"

#include "base/settings_parse.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { OPTION_JSON = 1000, OPTION_CSV, OPTION_SVG };

/* Finds out now, rather than after the measuring, and without touching the file. */
static int why_unwritable(const char *path)
{
    struct stat status;
    if (stat(path, &status) == 0) {
        if (S_ISDIR(status.st_mode))
            return EISDIR;
        return access(path, W_OK) == 0 ? 0 : errno;
    }
    if (errno != ENOENT || !*path)
        return errno;
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    return access(dirname(copy), W_OK) == 0 ? 0 : errno;
}

static error_t parse_output_option(int key, char *arg, struct argp_state *state)
{
    struct output *output = state->input;
    if (key == OPTION_SVG) {
        int problem = why_unwritable(arg);
        if (problem)
            argp_failure(state, EXIT_USAGE, problem, "cannot write %s", arg);
        output->svg_path = arg;
        return 0;
    }
    if (key != OPTION_JSON && key != OPTION_CSV)
        return ARGP_ERR_UNKNOWN;
    enum format format = key == OPTION_JSON ? FORMAT_JSON : FORMAT_CSV;
    if (output->format != FORMAT_TABLE && output->format != format)
        argp_error(state, "give --json or --csv, not both");
    output->format = format;
    return 0;
}

static const struct argp_option options[] = {
    {"json", OPTION_JSON, NULL, 0, "Print JSON instead of a table", 0},
    {"csv", OPTION_CSV, NULL, 0, "Print CSV instead of a table", 0},
    {"svg", OPTION_SVG, "FILE", 0, "Also draw the results in FILE", 0},
    {0},
};

static const struct argp output_parser = {.options = options, .parser = parse_output_option};
const struct argp_child output_options[] = {{&output_parser, 0, "Output:", 0}, {0}};

long parse_count(const struct argp_state *state, const char *option, const char *text, long min,
                 long max)
{
    uint64_t count = 0;
    if (!btu_parse_count(text, &count) || count < (uint64_t)min || count > (uint64_t)max)
        argp_error(state, "%s takes a number from %ld to %ld, not '%s'", option, min, max, text);
    return (long)count;
}

long parse_size(const struct argp_state *state, const char *option, const char *text, long max)
{
    uint64_t size = 0;
    if (!btu_parse_size(text, &size) || size > (uint64_t)max)
        argp_error(state, "%s takes a size such as 4096, 64k or 1MiB, up to %ldM, not '%s'", option,
                   max >> 20, text);
    return (long)size;
}

double parse_seconds(const struct argp_state *state, const char *text)
{
    char *rest;
    double seconds = strtod(text, &rest);
    if (btu_parse_word(rest, "ms"))
        seconds /= 1e3;
    else if (!btu_parse_word(rest, "") && !btu_parse_word(rest, "s"))
        seconds = 0;
    if (!(seconds >= 0.001 && seconds <= 3600))
        argp_error(state, "--seconds takes a time from 0.001 to 3600, not '%s'", text);
    return seconds;
}

void progress_clear(void)
{
    if (isatty(STDERR_FILENO))
        fputs("\r\033[K", stderr);
}

void progress_show(const char *format, ...)
{
    if (!isatty(STDERR_FILENO))
        return;
    progress_clear();
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
}
