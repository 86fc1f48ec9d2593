/* bthread-bench io */
#include "commands.h"
#include "rows.h"

int io_command(int argc, char **argv)
{
    static const struct workload *const tables[] = {file_workloads, socket_workloads, NULL};
    static const struct row_set set = {"io", "File and socket calls", tables};
    return rows_command(&set, argc, argv);
}
