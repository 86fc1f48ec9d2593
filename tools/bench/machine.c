/* The record of the machine that every report carries. */
#include "base/settings_parse.h"
#include "report.h"
#include "workloads/runtime.h"

#include <bthread/numa.h>
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

struct runtime_facts {
    int workers;
    int nodes;
    char backend[32];
};

static void *read_runtime_facts(void *arg)
{
    struct runtime_facts *facts = arg;
    int nodes[MAX_NODES];
    facts->workers = bthread_getconcurrency();
    facts->nodes = bthread_numa_nodes(nodes, MAX_NODES);
    snprintf(facts->backend, sizeof facts->backend, "%s", bthread_io_backend());
    return NULL;
}

static void ask_runtime(void *arg)
{
    rt_main(((struct runtime_facts *)arg)->workers, "", read_runtime_facts, arg);
}

/* x86 names its model; Arm gives only a part number. */
static void add_cpu_model(struct report *report)
{
    char model[REPORT_TEXT_SIZE] = "unknown";
    FILE *cpuinfo = fopen("/proc/cpuinfo", "re");
    if (cpuinfo) {
        char line[256];
        while (fgets(line, sizeof line, cpuinfo))
            if (sscanf(line, "model name : %199[^\n]", model) == 1 ||
                sscanf(line, "CPU part : %199[^\n]", model) == 1)
                break;
        fclose(cpuinfo);
    }
    report_fact_text(report, "cpu", model);
}

static void add_kernel(struct report *report)
{
    struct utsname system = {0};
    uname(&system);
    char kernel[REPORT_TEXT_SIZE];
    snprintf(kernel, sizeof kernel, "%s %s %s", system.sysname, system.release, system.machine);
    report_fact_text(report, "kernel", kernel);
}

static void add_topology(struct report *report)
{
    const char *setting = getenv("BTHREAD_TOPOLOGY");
    cpu_set_t lists[MAX_NODES];
    report->simulated = setting && btu_parse_cpu_lists(setting, lists) > 0;
    char topology[REPORT_TEXT_SIZE] = "real";
    if (report->simulated)
        snprintf(topology, sizeof topology, "simulated (%s)", setting);
    report_fact_text(report, "topology", topology);
}

bool report_machine(struct report *report, int workers)
{
    struct runtime_facts runtime = {.workers = workers};
    char error[REPORT_TEXT_SIZE];
    if (!isolate_run(ask_runtime, &runtime, sizeof runtime, 60, error, sizeof error)) {
        warnx("the runtime did not start: %s", error);
        return false;
    }
    cpu_set_t allowed;
    btu_allowed_cpus(&allowed);
    char date[32];
    struct tm utc;
    strftime(date, sizeof date, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &utc));

    add_cpu_model(report);
    report_fact_number(report, "cpus", CPU_COUNT(&allowed));
    report_fact_number(report, "nodes", runtime.nodes);
    add_topology(report);
    add_kernel(report);
    report_fact_number(report, "workers", runtime.workers);
    report_fact_text(report, "backend", runtime.backend);
    report_fact_text(report, "version", PACKAGE_VERSION);
    report_fact_text(report, "date", date);
    return true;
}
