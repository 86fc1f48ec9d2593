/* bthread-bench sched */
#include "commands.h"
#include "rows.h"

int sched_command(int argc, char **argv)
{
    static const struct workload *const tables[] = {
        thread_workloads, lock_workloads,     time_workloads,  call_workloads,
        object_workloads, fairness_workloads, stuck_workloads, NULL};
    static const struct row_set set = {
        .command = "sched", .title = "Scheduling, locks and timers", .tables = tables};
    return rows_command(&set, argc, argv);
}
