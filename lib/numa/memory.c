#include "numa/memory.h"

#include "base/compiler.h"
#include "numa/machine.h"

#include <bthread/errno.h>
#include <bthread/numa.h>

#include <limits.h>
#include <numaif.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

size_t btu_page_size(void)
{
    return (size_t)getpagesize();
}

static void *map_at(void *address, size_t size, int flags)
{
    void *memory =
        mmap(address, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

static void *map(size_t size)
{
    return map_at(NULL, size, 0);
}

/* Preferred, not bound: a full node should spill over rather than wake the OOM killer. Where mbind
 * is denied, pages land on the node that touches them first. */
static void *place(void *memory, size_t size, int node_id)
{
    const struct topology *topology = btu_topology();
    if (memory && topology->binds_memory) {
        int target = topology->memory_of_id[node_id];
        unsigned long mask[MAX_NODE_IDS / LONG_WIDTH] = {0};
        mask[target / LONG_WIDTH] = 1UL << (target % LONG_WIDTH);
        int saved_errno = errno;
        (void)mbind(memory, size, MPOL_PREFERRED, mask, MAX_NODE_IDS + 1, 0);
        errno = saved_errno;
    }
    return memory;
}

static int id_of(int node_index)
{
    return btu_topology()->nodes[node_index].id;
}

void *btu_node_map(size_t size, int node_index)
{
    return place(map(size), size, id_of(node_index));
}

void btu_node_unmap(void *memory, size_t size)
{
    if (memory && size)
        munmap(memory, size);
}

void *btu_node_map_aligned(size_t size, int node_index)
{
    char *wide = map(2 * size);
    if (!wide)
        return NULL;
    /* The higher candidate adjoins the previous such mapping, and the kernel merges the two. */
    size_t excess_above = (uintptr_t)wide & (size - 1);
    char *aligned = wide + size - excess_above;
    btu_node_unmap(wide, size - excess_above);
    btu_node_unmap(aligned + size, excess_above);
    return place(aligned, size, id_of(node_index));
}

/* Replaces what is at `address`, unless that is NULL. */
static void *map_sparse(void *address, size_t size, int node_index)
{
    void *memory = map_at(address, size, MAP_NORESERVE | MAP_STACK | (address ? MAP_FIXED : 0));
    if (memory)
        madvise(memory, size, MADV_NOHUGEPAGE); /* MAP_STACK implies it only from Linux 6.7 */
    return place(memory, size, id_of(node_index));
}

void *btu_node_map_sparse(size_t size, int node_index)
{
    return map_sparse(NULL, size, node_index);
}

/* False after mlockall(MCL_FUTURE), when the kernel would fill a new mapping and pin it. */
static bool new_pages_can_be_freed(void)
{
    void *page = map(btu_page_size());
    bool freed = page && madvise(page, btu_page_size(), MADV_DONTNEED) == 0;
    btu_node_unmap(page, btu_page_size());
    return freed;
}

/* Without overcommit, a replacement can be refused after the old mapping has gone, leaving a hole.
 */
bool btu_node_drop_page_tables(void *memory, size_t size, int node_index)
{
    size_t table_span = btu_page_size() / sizeof(void *) * btu_page_size();
    return size >= 2 * table_span && btu_topology()->overcommits && new_pages_can_be_freed() &&
           map_sparse(memory, size, node_index);
}

BTU_API void *bthread_numa_alloc(size_t size, int node)
{
    if (node == BTHREAD_NODE_ANY)
        node = id_of(btu_topology_current());
    if (node < 0 || node >= MAX_NODE_IDS || btu_topology()->memory_of_id[node] == NO_NODE) {
        errno = EINVAL;
        return NULL;
    }
    return place(map(size), size, node);
}

BTU_API void bthread_numa_free(void *memory, size_t size)
{
    btu_node_unmap(memory, size);
}

BTU_API int bthread_numa_node_of_fd(int fd)
{
    struct stat status;
    /* Simulated nodes have no devices, and the kernel's numbers would name the wrong ones. */
    if (fstat(fd, &status) != 0 || btu_topology()->simulated)
        return BTHREAD_NODE_ANY;
    bool is_character = S_ISCHR(status.st_mode);
    dev_t device = is_character || S_ISBLK(status.st_mode) ? status.st_rdev : status.st_dev;
    char path[64];
    (void)snprintf(path, sizeof path, "/sys/dev/%s/%u:%u", is_character ? "char" : "block",
                   major(device), minor(device));
    int node = btu_sysfs_node(path);
    return node == NO_NODE ? BTHREAD_NODE_ANY : node;
}
