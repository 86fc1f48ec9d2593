/* bthread-bench: measures this library on this machine. */
#include "base/settings_parse.h"
#include "commands.h"
#include "options.h"

#include <argp.h>
#include <stdio.h>
#include <stdlib.h>

static const struct command {
    const char *name;
    int (*run)(int argc, char **argv);
} commands[] = {
    {"steal", steal_command},
    {"sched", sched_command},
    {"io", io_command},
};

static const char doc[] = "Measures bthread-uring on this machine.\v"
                          "Commands:\n"
                          "  steal   how soon a task behind a busy worker runs on another\n"
                          "  sched   starting, switching, locking, sleeping and timers\n"
                          "  io      file and socket calls\n"
                          "\n"
                          "'bthread-bench COMMAND --help' describes each.";

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "name a command: steal, sched or io");
    if (key != ARGP_KEY_ARG)
        return ARGP_ERR_UNKNOWN;

    for (size_t i = 0; i < sizeof commands / sizeof *commands; i++) {
        if (!btu_parse_word(arg, commands[i].name))
            continue;
        static char full_name[32];
        snprintf(full_name, sizeof full_name, "bthread-bench %s", commands[i].name);
        char **argv = state->argv + state->next - 1;
        argv[0] = full_name;
        *(int *)state->input = commands[i].run(state->argc - state->next + 1, argv);
        state->next = state->argc;
        return 0;
    }
    argp_error(state, "unknown command '%s': use steal, sched or io", arg);
    return EINVAL;
}

int main(int argc, char **argv)
{
    argp_program_version = "bthread-bench (" PACKAGE_NAME ") " PACKAGE_VERSION;
    argp_err_exit_status = EXIT_USAGE;
    const struct argp parser = {.parser = parse_option, .args_doc = "COMMAND [ARG...]", .doc = doc};
    int status = EXIT_FAILURE;
    argp_parse(&parser, argc, argv, ARGP_IN_ORDER, NULL, &status);
    return status;
}
