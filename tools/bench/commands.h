/* The subcommands. Each takes its own argv, and returns the exit status. */
#ifndef BENCH_COMMANDS_H
#define BENCH_COMMANDS_H

int steal_command(int argc, char **argv);
int sched_command(int argc, char **argv);
int io_command(int argc, char **argv);

#endif
