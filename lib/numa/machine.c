#include "numa/machine.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <numa.h>
#include <numaif.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    POLICY_MODE_MASK = 0xff, /* get_mempolicy returns flags above it */
    MAX_DEVICE_STACKING = 8,
};

int btu_read_numbers(const char *directory, const char *name, long long *numbers, int count)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/%s", directory, name) >= (int)sizeof path)
        return 0;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char text[64];
    ssize_t length = read(fd, text, sizeof text - 1);
    close(fd);
    text[length > 0 ? length : 0] = '\0';

    int found = 0;
    for (char *next = text, *end; found < count; found++, next = end) {
        long long number = strtoll(next, &end, 10);
        if (end == next)
            break;
        numbers[found] = number;
    }
    return found;
}

/* libnuma prints a warning when it cannot read a node's files, as in a sandbox without /sys. */
static bool is_readable(int id)
{
    char directory[64];
    long long distance;
    (void)snprintf(directory, sizeof directory, "/sys/devices/system/node/node%d", id);
    return btu_read_numbers(directory, "distance", &distance, 1) == 1;
}

static void read_cpus(struct machine *machine, int id, struct bitmask *cpus)
{
    if (numa_node_to_cpus(id, cpus) != 0)
        return;
    for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (numa_bitmask_isbitset(cpus, cpu))
            machine->node_of_cpu[cpu] = (int16_t)id;
    }
}

/* `numactl --membind` is a limit, which a mapping's own policy would override. */
static void apply_membind(struct machine *machine)
{
    unsigned long words[MAX_NODE_IDS / LONG_WIDTH] = {0};
    struct bitmask bound = {MAX_NODE_IDS, words};
    int mode;
    if (get_mempolicy(&mode, words, MAX_NODE_IDS + 1, NULL, 0) != 0 ||
        (mode & POLICY_MODE_MASK) != MPOL_BIND)
        return;
    for (unsigned id = 0; id < MAX_NODE_IDS; id++)
        machine->has_memory[id] &= numa_bitmask_isbitset(&bound, id) != 0;
}

void btu_machine_read(struct machine *machine)
{
    btu_allowed_cpus(&machine->allowed);
    machine->cpu_quota = btu_cgroup_cpu_quota("/proc/self");
    machine->distance = numa_distance;

    /* numa_available is no guide: it tests a system call that containers deny, while the nodes are
     * there all the same. numa_nodes_ptr, unlike numa_all_nodes_ptr, has those without memory. */
    if (!numa_nodes_ptr || !numa_all_nodes_ptr)
        return;
    struct bitmask *cpus = numa_allocate_cpumask();
    for (int id = 0; cpus && id < MAX_NODE_IDS; id++) {
        if (!numa_bitmask_isbitset(numa_nodes_ptr, (unsigned)id) || !is_readable(id))
            continue;
        machine->present[id] = true;
        machine->has_memory[id] = numa_bitmask_isbitset(numa_all_nodes_ptr, (unsigned)id);
        read_cpus(machine, id, cpus);
    }
    numa_bitmask_free(cpus);
    apply_membind(machine);
}

/* Replaces the path of a RAID or device-mapper volume with that of a disk below it. */
static bool descend_to_member(char path[PATH_MAX])
{
    char members[PATH_MAX];
    if (snprintf(members, sizeof members, "%s/slaves", path) >= (int)sizeof members)
        return false;
    DIR *listing = opendir(members);
    if (!listing)
        return false;
    const struct dirent *entry = readdir(listing);
    while (entry && entry->d_name[0] == '.')
        entry = readdir(listing);
    char member[PATH_MAX];
    bool found =
        entry &&
        snprintf(member, sizeof member, "%s/%s", members, entry->d_name) < (int)sizeof member &&
        realpath(member, path);
    closedir(listing);
    return found;
}

int btu_sysfs_node(const char *device)
{
    char path[PATH_MAX];
    if (!realpath(device, path))
        return NO_NODE;
    for (int depth = 0; depth < MAX_DEVICE_STACKING && descend_to_member(path); depth++)
        continue;
    for (char *end = path + strlen(path); end && end != path; end = strrchr(path, '/')) {
        *end = '\0';
        long long id;
        if (btu_read_numbers(path, "numa_node", &id, 1) == 1 && id >= 0 && id < MAX_NODE_IDS)
            return (int)id;
    }
    return NO_NODE;
}
