/* What the scheduler keeps for the calling bthread. */
#ifndef TESTS_NUMA_GUEST_SELF_H
#define TESTS_NUMA_GUEST_SELF_H

#include <stdbool.h>

struct self {
    const void *record, *worker;
    const void *ring; /* its submission entries; NULL if the worker has none */
    bool guard_floats;
};

struct self inspect_self(void);

#endif
