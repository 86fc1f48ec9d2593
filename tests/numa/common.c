#include "numa/common.h"

#include "numa/machine.h"
#include "numa/trim.h"

#include <bthread/bthread.h>

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

static bool has_real_nodes(void)
{
    static struct machine machine;
    static struct topology topology;
    btu_machine_read(&machine);
    btu_topology_build(&topology, &machine, "");
    return topology.node_count > 1;
}

void use_several_nodes(void)
{
    CHECK_OK(bthread_configure("topology", has_real_nodes() ? "" : "0-1023;0-1023"));
    CHECK_OK(bthread_configure("pin", "node"));
}

bthread_t start_on(int node, int policy, void *(*function)(void *), void *argument)
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    CHECK_OK(bthread_attr_setnode(&attr, node, policy));
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, &attr, function, argument));
    return id;
}

static void *page_of(const void *address)
{
    return (void *)((uintptr_t)address & ~(uintptr_t)(getpagesize() - 1));
}

bool is_mapped(const void *address)
{
    unsigned char state;
    return mincore(page_of(address), 1, &state) == 0;
}

bool is_resident(const void *address)
{
    unsigned char state = 0;
    return mincore(page_of(address), 1, &state) == 0 && (state & 1);
}

void trim_once(void)
{
    while (btu_memory_trim())
        continue;
}

void trim_fully(void)
{
    for (int rounds = 0; btu_memory_has_surplus(); rounds++) {
        CHECK_LT(rounds, 4);
        trim_once();
    }
}

void limit_address_space(size_t headroom)
{
    long long pages;
    CHECK_EQ(btu_read_numbers("/proc/self", "statm", &pages, 1), 1);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = (rlim_t)pages * (rlim_t)getpagesize() + headroom;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
}

void lift_address_space_limit(void)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = limit.rlim_max;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
}
