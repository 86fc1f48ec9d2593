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

/* A file that cannot be read is empty. */
static void read_text(const char *directory, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    bool fits = snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path;
    int fd = fits ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    ssize_t length = 0;
    if (fd >= 0) {
        length = read(fd, text, size - 1);
        close(fd);
    }
    text[length > 0 ? length : 0] = '\0';
}

int btu_read_numbers(const char *directory, const char *name, long long *numbers, int count)
{
    char text[64];
    read_text(directory, name, text, sizeof text);
    int found = 0;
    for (char *next = text, *end; found < count; found++, next = end) {
        long long number = strtoll(next, &end, 10);
        if (end == next)
            break;
        numbers[found] = number;
    }
    return found;
}

/* The map is 32-bit words in hexadecimal, the highest first, with commas between. */
static void parse_cpu_map(struct machine *machine, int id, char *text)
{
    char *comma = text;
    for (int first = 0; comma && first < CPU_SETSIZE; first += 32) {
        comma = strrchr(text, ',');
        for (uint32_t bits = strtoul(comma ? comma + 1 : text, NULL, 16); bits; bits &= bits - 1)
            machine->node_of_cpu[first + __builtin_ctz(bits)] = (int16_t)id;
        if (comma)
            *comma = '\0';
    }
}

/* There is one number for each node that is present. */
static void parse_distances(struct machine *machine, int id, char *text)
{
    for (int other = 0; other < MAX_NODE_IDS; other++) {
        if (machine->present[other])
            machine->distance[id][other] = (uint8_t)strtoul(text, &text, 10);
    }
}

/* libnuma's calls for these exit the process when malloc fails, and print when /sys is hidden. */
void btu_machine_read_node(struct machine *machine, int id, const char *directory)
{
    char text[4 * MAX_NODE_IDS + 1];
    read_text(directory, "cpumap", text, sizeof text);
    parse_cpu_map(machine, id, text);
    read_text(directory, "distance", text, sizeof text);
    parse_distances(machine, id, text);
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

    /* numa_available is no guide: it tests a system call that containers deny, while the nodes are
     * there all the same. numa_nodes_ptr, unlike numa_all_nodes_ptr, has those without memory. */
    if (!numa_nodes_ptr || !numa_all_nodes_ptr)
        return;
    for (unsigned id = 0; id < MAX_NODE_IDS; id++) {
        machine->present[id] = numa_bitmask_isbitset(numa_nodes_ptr, id);
        machine->has_memory[id] =
            machine->present[id] && numa_bitmask_isbitset(numa_all_nodes_ptr, id);
    }
    for (int id = 0; id < MAX_NODE_IDS; id++) {
        if (!machine->present[id])
            continue;
        char directory[64];
        (void)snprintf(directory, sizeof directory, "/sys/devices/system/node/node%d", id);
        btu_machine_read_node(machine, id, directory);
    }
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
