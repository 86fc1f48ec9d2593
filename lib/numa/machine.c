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
    NODE_DIRECTORY_SIZE = 64,
    OVERCOMMIT_NEVER = 2,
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

static void node_directory(char directory[NODE_DIRECTORY_SIZE], int id)
{
    (void)snprintf(directory, NODE_DIRECTORY_SIZE, "/sys/devices/system/node/node%d", id);
}

/* numa_available is no guide: it tests a system call that containers deny, while the nodes are
 * there all the same. numa_nodes_ptr, unlike numa_all_nodes_ptr, has those without memory. */
static bool is_present(int id)
{
    if (numa_nodes_ptr)
        return numa_bitmask_isbitset(numa_nodes_ptr, (unsigned)id);
    /* A statically linked program's constructors run before libnuma's. */
    char directory[NODE_DIRECTORY_SIZE];
    node_directory(directory, id);
    return access(directory, F_OK) == 0;
}

/* libnuma's list is the second choice: it dates from loading, and is empty without /proc. */
static void read_usable_memory(struct machine *machine)
{
    unsigned long words[MAX_NODE_IDS / LONG_WIDTH] = {0};
    struct bitmask current = {MAX_NODE_IDS, words};
    bool answered = get_mempolicy(NULL, words, MAX_NODE_IDS + 1, NULL, MPOL_F_MEMS_ALLOWED) == 0;
    const struct bitmask *usable = answered ? &current : numa_all_nodes_ptr;
    for (unsigned id = 0; usable && id < MAX_NODE_IDS; id++)
        machine->has_memory[id] = machine->present[id] && numa_bitmask_isbitset(usable, id);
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
    /* A relative mask holds positions among the usable nodes, counted round and round. */
    bool relative = mode & POLICY_RELATIVE_NODES;
    unsigned period = relative ? (unsigned)btu_machine_memory_nodes(machine) : MAX_NODE_IDS;
    for (unsigned id = 0, position = 0; id < MAX_NODE_IDS; id++) {
        if (!machine->has_memory[id])
            continue;
        machine->has_memory[id] = false;
        for (unsigned bit = relative ? position++ : id; bit < MAX_NODE_IDS; bit += period)
            machine->has_memory[id] |= numa_bitmask_isbitset(&bound, bit);
    }
}

int btu_machine_memory_nodes(const struct machine *machine)
{
    int count = 0;
    for (int id = 0; id < MAX_NODE_IDS; id++)
        count += machine->has_memory[id];
    return count;
}

void btu_machine_read(struct machine *machine)
{
    btu_allowed_cpus(&machine->allowed);
    /* /proc/self has no mountinfo once the main thread has exited. */
    machine->cpu_quota = btu_cgroup_cpu_quota("/proc/thread-self");
    long long overcommit = OVERCOMMIT_NEVER;
    btu_read_numbers("/proc/sys/vm", "overcommit_memory", &overcommit, 1);
    machine->overcommits = overcommit != OVERCOMMIT_NEVER;

    for (int id = 0; id < MAX_NODE_IDS; id++)
        machine->present[id] = is_present(id);
    for (int id = 0; id < MAX_NODE_IDS; id++) {
        if (!machine->present[id])
            continue;
        char directory[NODE_DIRECTORY_SIZE];
        node_directory(directory, id);
        btu_machine_read_node(machine, id, directory);
    }
    read_usable_memory(machine);
    apply_membind(machine);
}

/* The path of a disk below a RAID or device-mapper volume, to be freed; NULL if there is none. */
static char *member_of(const char *volume)
{
    char *name;
    if (asprintf(&name, "%s/slaves", volume) < 0)
        return NULL;
    DIR *listing = opendir(name);
    free(name);
    if (!listing)
        return NULL;
    const struct dirent *entry = readdir(listing);
    while (entry && entry->d_name[0] == '.')
        entry = readdir(listing);
    char *member = NULL;
    if (entry && asprintf(&name, "%s/slaves/%s", volume, entry->d_name) >= 0) {
        member = realpath(name, NULL);
        free(name);
    }
    closedir(listing);
    return member;
}

/* The paths are on the heap, since the caller's stack may be only four times PATH_MAX. */
int btu_sysfs_node(const char *device)
{
    char *path = realpath(device, NULL);
    long long id = NO_NODE;
    for (int depth = 0; path && *path && id < 0;) {
        char *member = depth < MAX_DEVICE_STACKING ? member_of(path) : NULL;
        if (member) {
            free(path);
            path = member;
            depth++;
        } else {
            btu_read_numbers(path, "numa_node", &id, 1);
            *strrchr(path, '/') = '\0';
        }
    }
    free(path);
    return id >= 0 && id < MAX_NODE_IDS ? (int)id : NO_NODE;
}
