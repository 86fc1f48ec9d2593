/* These tests change the clock and the cgroups of their machine, so they run only in the guests. */
#ifndef TESTS_NUMA_GUEST_GUEST_H
#define TESTS_NUMA_GUEST_GUEST_H

#include "numa/common.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

static inline bool booted_with(const char *option)
{
    char line[4096] = "";
    FILE *file = fopen("/proc/cmdline", "re");
    CHECK(file && fgets(line, sizeof line, file) && fclose(file) == 0);
    return strstr(line, option) != NULL;
}

static inline void require_guest(void)
{
    if (!booted_with(" bthread.guest="))
        FAIL("this is not a guest of 'make check-numa'");
}

#endif
