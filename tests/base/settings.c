#include "base/settings.h"
#include "base/settings_parse.h"
#include "numa/topology.h"
#include "support/support.h"

#include <bthread/bthread.h>

#include <criterion/criterion.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void forget_environment(void)
{
    static const char *const names[] = {"BTHREAD_IO", "BTHREAD_CONCURRENCY", "BTHREAD_TOPOLOGY",
                                        "BTHREAD_PIN"};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        unsetenv(names[i]);
}

TestSuite(settings, .init = forget_environment, .timeout = 60);

static int count_lines(const char *text)
{
    int lines = 0;
    for (; *text; text++)
        lines += *text == '\n';
    return lines;
}

Test(settings, defaults)
{
    CHECK_OK(btu_settings_freeze());
    const struct settings *settings = btu_settings();
    CHECK_EQ(settings->concurrency, 0);
    CHECK_EQ(settings->min_concurrency, 0);
    CHECK_EQ(settings->max_spares, 256);
    CHECK_EQ(settings->tags, 1);
    CHECK_EQ(settings->pin, PIN_NODE);
    CHECK_EQ(settings->io, IO_AUTO);
    CHECK_EQ(settings->stack_size[0], 32 << 10);
    CHECK_EQ(settings->stack_size[1], 1 << 20);
    CHECK_EQ(settings->stack_size[2], 8 << 20);
    CHECK_EQ(settings->topology[0], '\0');
}

Test(settings, a_call_outranks_the_environment)
{
    setenv("BTHREAD_CONCURRENCY", "7", 1);
    setenv("BTHREAD_TAGS", "3", 1);
    setenv("BTHREAD_PIN", "", 1);
    CHECK_EQ(btu_settings()->concurrency, 7);
    CHECK_OK(bthread_configure("concurrency", "5"));
    CHECK_OK(btu_settings_freeze());
    CHECK_EQ(btu_settings()->concurrency, 5);
    CHECK_EQ(btu_settings()->tags, 3);
    CHECK_EQ(btu_settings()->pin, PIN_NODE);
}

Test(settings, nothing_changes_once_frozen)
{
    CHECK_OK(btu_settings_freeze());
    setenv("BTHREAD_TAGS", "3", 1);
    CHECK_EQ(bthread_configure("tags", "2"), EBUSY);
    CHECK_EQ(btu_settings_set_concurrency(2), EBUSY);
    CHECK_EQ(btu_settings()->tags, 1);
}

Test(settings, topology_is_fixed_once_memory_was_placed_by_it)
{
    btu_topology();
    CHECK_EQ(bthread_configure("topology", "0-1023;0-1023"), EBUSY);
    CHECK_OK(bthread_configure("tags", "2"));
}

Test(settings, names_and_values_as_people_type_them)
{
    CHECK_OK(bthread_configure("BTHREAD_PIN", " CPU "));
    CHECK_OK(bthread_configure("Io", "io-uring"));
    CHECK_OK(bthread_configure("min-concurrency", "Off"));
    CHECK_EQ(btu_settings()->pin, PIN_CPU);
    CHECK_EQ(btu_settings()->io, IO_URING);

    static const char *const sizes[] = {"65536", "64k",      "64K",   "64 KB",
                                        "64KiB", " 64kib\n", "65536B"};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        check_context(sizes[i]);
        CHECK_OK(bthread_configure("stack_size_small", "1g"));
        CHECK_EQ(btu_settings()->stack_size[0], 1 << 30);
        CHECK_OK(bthread_configure("stack_size_small", sizes[i]));
        CHECK_EQ(btu_settings()->stack_size[0], 65536);
    }
}

static void configure_badly(void *pair)
{
    const char *const *name_and_value = pair;
    struct settings before;
    memcpy(&before, btu_settings(), sizeof before);
    CHECK_EQ(bthread_configure(name_and_value[0], name_and_value[1]), EINVAL);
    CHECK_OK(memcmp((char *)&before, (const char *)btu_settings(), sizeof before));
}

Test(settings, a_bad_value_gives_one_line_and_changes_nothing)
{
    static const char *cases[][3] = {
        {"concurrency", "0", "CONCURRENCY, which accepts 1-1024"},
        {"concurrency", "1025", "1-1024"},
        {"concurrency", "-1", "1-1024"},
        {"concurrency", "4 cores", "1-1024"},
        {"concurrency", "18446744073709551620", "1-1024"},
        {"tags", "", "TAGS"},
        {"max_spares", "1025", "0-1024"},
        {"pin", "socket\nor so", "node, cpu or none"},
        {"stack_size_large", "1K", "16K to 1G"},
        {"stack_size_large", "17179869185G", "16K to 1G"},
        {"stack_size_large", "8MM", "16K to 1G"},
        {"topology", "3-1", "CPU lists"},
        {"topology", "0;;1", "CPU lists"},
        {"topology", "0,1024", "CPU lists"},
        {"topology", "1023", "a CPU that the process may use"},
        {"concurency", "4", "there are CONCURRENCY, "},
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        check_context(cases[i][1]);
        child_t child = run_in_child(configure_badly, cases[i]);
        CHECK_CHILD_OK(child);
        CHECK_EQ(count_lines(child.err), 1);
        CHECK(strstr(child.err, cases[i][2]));
    }
    CHECK_EQ(bthread_configure(NULL, "1"), EINVAL);
    CHECK_EQ(bthread_configure("tags", NULL), EINVAL);
}

static void mend_bad_environment(void *unused)
{
    (void)unused;
    setenv("BTHREAD_TOPOLOGY", "left;right", 1);
    CHECK(!btu_topology()->simulated);
    CHECK_EQ(btu_settings_freeze(), EINVAL);
    CHECK_EQ(btu_settings_freeze(), EINVAL);
    CHECK_OK(bthread_configure("topology", ""));
    CHECK_OK(btu_settings_freeze());
}

Test(settings, a_bad_environment_is_reported_once_and_can_be_overridden)
{
    child_t child = run_in_child(mend_bad_environment, NULL);
    CHECK_CHILD_OK(child);
    CHECK_EQ(count_lines(child.err), 1);
    CHECK(strstr(child.err, "\"left;right\" for BTHREAD_TOPOLOGY"));
}

Test(settings, every_reported_value_can_be_typed_back)
{
    CHECK_OK(bthread_configure("stack_size_normal", "100000"));
    struct setting_report first;
    struct setting_report second;
    size_t row = 0;
    for (; btu_settings_report(row, &first); row++) {
        CHECK_OK(bthread_configure(first.name, first.value));
        CHECK(btu_settings_report(row, &second));
        CHECK_OK(strcmp(first.value, second.value));
    }
    CHECK_EQ(row, 10);
    CHECK_EQ(btu_settings()->stack_size[1], 100000);
}

Test(settings, random_cpu_lists_parse_back)
{
    rng_t rng = rng_stream(0);
    static cpu_set_t written[MAX_NODES];
    static cpu_set_t parsed[MAX_NODES];
    for (int round = 0; round < 200; round++) {
        char text[4096];
        int length = 0;
        int count = 1 + (int)rng_below(&rng, MAX_NODES);
        for (int list = 0; list < count; list++) {
            CPU_ZERO(&written[list]);
            for (int ranges = 1 + (int)rng_below(&rng, 3); ranges > 0; ranges--) {
                int first = (int)rng_below(&rng, CPU_SETSIZE - 8);
                int last = first + (int)rng_below(&rng, 8);
                for (int cpu = first; cpu <= last; cpu++)
                    CPU_SET(cpu, &written[list]);
                length += sprintf(text + length, "%s%d-%d%c", rng_below(&rng, 2) ? " " : "", first,
                                  last, ranges > 1 ? ',' : ';');
            }
        }
        CHECK_EQ(btu_parse_cpu_lists(text, parsed), count);
        for (int list = 0; list < count; list++)
            CHECK(CPU_EQUAL(&written[list], &parsed[list]));
        text[rng_below(&rng, (uint64_t)length)] = 'x';
        CHECK_EQ(btu_parse_cpu_lists(text, parsed), -1);
    }
}
