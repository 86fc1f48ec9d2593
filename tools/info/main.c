/* bthread-info: what the library would do on this machine, and what holds it back. */
#include "facts.h"

#include "base/settings.h"
#include "numa/topology.h"

#include <bthread/bthread.h>

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: bthread-info [--json]\n"
    "Shows the NUMA nodes, workers, I/O back end, settings, kernel features and limits that a\n"
    "program using bthread-uring would get here, and what to do about each gap. It honours the\n"
    "BTHREAD_ settings in the environment.\n"
    "\n"
    "  -j, --json     print one JSON object\n"
    "  -h, --help     print this text\n"
    "  -V, --version  print the version\n"
    "\n"
    "Exit status: 0; 1 if the library could not start with these settings; 2 for bad usage.\n";

/* As the kernel writes them, such as 0-3,8. Returns the length. */
static int print_cpus(const cpu_set_t *cpus)
{
    int length = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, cpus))
            continue;
        int first = cpu;
        while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, cpus))
            cpu++;
        length += printf("%s%d", length ? "," : "", first);
        if (cpu > first)
            length += printf("-%d", cpu);
    }
    return length;
}

static void print_nodes(const struct topology *topology)
{
    enum { CPU_COLUMN = 16 };
    printf("\nNodes%s\n  %-5s %-*s %-12s %s\n", topology->simulated ? " (simulated)" : "", "node",
           CPU_COLUMN, "CPUs", "memory from", "distances");
    for (int index = 0; index < topology->node_count; index++) {
        const struct topology_node *node = &topology->nodes[index];
        printf("  %-5d ", node->id);
        int length = print_cpus(&node->cpus);
        printf("%*s %-12d", length < CPU_COLUMN ? CPU_COLUMN - length : 0, "",
               topology->memory_of_id[node->id]);
        for (int other = 0; other < topology->node_count; other++)
            printf(" %d", node->distance[other]);
        printf("\n");
    }
}

static void print_text(const struct topology *topology, const struct facts *facts,
                       const struct utsname *kernel)
{
    printf("%s on %s %s, %s\n\n", PACKAGE_STRING, kernel->sysname, kernel->release,
           kernel->machine);
    printf("Workers   %d\nBack end  %s\nCPUs      %d usable; allowed ", bthread_getconcurrency(),
           facts->backend, topology->usable_cpus);
    print_cpus(&topology->allowed);
    if (topology->cpu_quota > 0)
        printf("; cgroup quota %g", topology->cpu_quota);
    printf("\n");
    print_nodes(topology);

    printf("\nSettings\n");
    struct setting_report setting;
    for (size_t row = 0; btu_settings_report(row, &setting); row++)
        printf("  BTHREAD_%-18s %-9s %s\n", setting.name, *setting.value ? setting.value : "-",
               setting.accepts);

    printf("\nKernel features\n");
    for (const struct feature *it = facts->features; it < facts->features + FEATURES; it++) {
        if (it->available)
            printf("  %-17s on\n", it->name);
        else
            printf("  %-17s off: %s\n%20sso: %s\n%20sfix: %s\n", it->name, it->reason, "",
                   it->effect, "", it->remedy);
    }

    printf("\nLimits\n");
    for (const struct limit *it = facts->limits; it < facts->limits + LIMITS; it++) {
        if (it->value == UNLIMITED)
            printf("  %-17s unlimited\n", it->name);
        else
            printf("  %-17s %lld%s%s\n", it->name, it->value, *it->advice ? ": " : "", it->advice);
    }
}

static void print_member(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": \"", before, key);
    for (const unsigned char *next = (const unsigned char *)text; *next; next++) {
        if (*next < ' ' || *next > '~' || *next == '"' || *next == '\\')
            printf("\\u%04x", *next);
        else
            putchar(*next);
    }
    putchar('"');
}

static void print_json_nodes(const struct topology *topology)
{
    printf(",\n  \"simulated\": %s,\n  \"nodes\": [", topology->simulated ? "true" : "false");
    for (int index = 0; index < topology->node_count; index++) {
        const struct topology_node *node = &topology->nodes[index];
        printf("%s\n    {\"id\": %d, \"cpus\": \"", index ? "," : "", node->id);
        print_cpus(&node->cpus);
        printf("\", \"memory_node\": %d, \"distances\": [", topology->memory_of_id[node->id]);
        for (int other = 0; other < topology->node_count; other++)
            printf("%s%d", other ? ", " : "", node->distance[other]);
        printf("]}");
    }
    printf("\n  ]");
}

static void print_json_facts(const struct facts *facts)
{
    printf(",\n  \"features\": {");
    for (int i = 0; i < FEATURES; i++) {
        const struct feature *feature = &facts->features[i];
        printf("%s\n    \"%s\": {\"available\": %s", i ? "," : "", feature->name,
               feature->available ? "true" : "false");
        if (!feature->available) {
            print_member(", ", "reason", feature->reason);
            print_member(", ", "effect", feature->effect);
            print_member(", ", "remedy", feature->remedy);
        }
        printf("}");
    }
    printf("\n  },\n  \"limits\": {");
    for (int i = 0; i < LIMITS; i++) {
        const struct limit *limit = &facts->limits[i];
        printf("%s\n    \"%s\": {\"value\": ", i ? "," : "", limit->name);
        if (limit->value == UNLIMITED)
            printf("null");
        else
            printf("%lld", limit->value);
        if (*limit->advice)
            print_member(", ", "advice", limit->advice);
        printf("}");
    }
    printf("\n  }");
}

static void print_json(const struct topology *topology, const struct facts *facts,
                       const struct utsname *kernel)
{
    print_member("{\n  ", "version", PACKAGE_VERSION);
    print_member(",\n  ", "kernel", kernel->release);
    print_member(",\n  ", "architecture", kernel->machine);
    print_member(",\n  ", "backend", facts->backend);
    printf(",\n  \"workers\": %d,\n  \"usable_cpus\": %d,\n  \"allowed_cpus\": \"",
           bthread_getconcurrency(), topology->usable_cpus);
    print_cpus(&topology->allowed);
    if (topology->cpu_quota > 0)
        printf("\",\n  \"cpu_quota\": %g", topology->cpu_quota);
    else
        printf("\",\n  \"cpu_quota\": null");
    print_json_nodes(topology);

    printf(",\n  \"settings\": {");
    struct setting_report setting;
    for (size_t row = 0; btu_settings_report(row, &setting); row++)
        print_member(row ? ",\n    " : "\n    ", setting.name, setting.value);
    printf("\n  }");
    print_json_facts(facts);
    printf("\n}\n");
}

static int report(bool json)
{
    if (btu_settings_freeze() != 0)
        return EXIT_FAILURE;
    struct utsname kernel;
    uname(&kernel);
    struct facts facts;
    gather_facts(&facts);
    (json ? print_json : print_text)(btu_topology(), &facts, &kernel);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        perror("bthread-info: cannot write the report");
        return EXIT_FAILURE;
    }
    return strcmp(facts.backend, "none") == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
    static const struct option options[] = {
        {"json", no_argument, NULL, 'j'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {NULL, 0, NULL, 0},
    };
    bool json = false;
    for (int option; (option = getopt_long(argc, argv, "jhV", options, NULL)) != -1;) {
        switch (option) {
        case 'j':
            json = true;
            break;
        case 'h':
            printf("%s", usage);
            return EXIT_SUCCESS;
        case 'V':
            printf("bthread-info (%s) %s\n", PACKAGE_NAME, PACKAGE_VERSION);
            return EXIT_SUCCESS;
        default:
            (void)fputs("Try 'bthread-info --help'.\n", stderr);
            return EXIT_USAGE;
        }
    }
    if (optind < argc) {
        (void)fprintf(stderr, "bthread-info: unexpected argument '%s'\n", argv[optind]);
        return EXIT_USAGE;
    }
    return report(json);
}
