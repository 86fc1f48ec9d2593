/* I/O buffers: runs of pages, cut from a few large regions that the rings can register. */
#include "base/list.h"
#include "numa/memory.h"
#include "numa/topology.h"
#include "uring/fixed.h"

#include <bthread/io.h>
#include <bthread/numa.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A ring pins a whole region, so they start small; each new one doubles its node's total. */
enum { SMALLEST_REGION = 1 << 20, LARGEST_SHARED_REGION = 256 << 20 };

struct region {
    struct list link;
    char *base;
    size_t pages, free_pages;
    size_t first_free; /* no page before it is free */
    int node;
    int fixed;    /* its number with the rings, or -1 */
    bool is_kept; /* a node's first stays when empty, so that alloc and free in a loop are cheap */
    bool used[];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct list regions = LIST_INITIALIZER(regions);

static size_t pages_for(size_t size)
{
    return (size - 1) / btu_page_size() + 1;
}

static void *take_pages(struct region *region, size_t pages)
{
    if (region->free_pages < pages)
        return NULL;
    while (region->used[region->first_free])
        region->first_free++;
    for (size_t page = region->first_free, run = 0; page < region->pages; page++) {
        run = region->used[page] ? 0 : run + 1;
        if (run == pages) {
            size_t first = page + 1 - pages;
            memset(&region->used[first], true, pages);
            region->free_pages -= pages;
            return region->base + first * btu_page_size();
        }
    }
    return NULL;
}

/* Sets errno if it fails. */
static struct region *add_region(size_t pages, int node)
{
    size_t size = pages * btu_page_size();
    char *base = bthread_numa_alloc(size, node);
    if (!base)
        return NULL;
    struct region *region = calloc(1, sizeof(*region) + pages);
    if (!region) {
        bthread_numa_free(base, size);
        errno = ENOMEM;
        return NULL;
    }
    region->base = base;
    region->pages = region->free_pages = pages;
    region->node = node;
    region->fixed = btu_fixed_add(base, size);
    list_push_back(&regions, &region->link);
    return region;
}

static void remove_region(struct region *region)
{
    list_remove(&region->link);
    if (region->fixed >= 0)
        btu_fixed_remove(region->fixed);
    bthread_numa_free(region->base, region->pages * btu_page_size());
    free(region);
}

static void *allocate(size_t pages, int node)
{
    size_t node_pages = 0;
    LIST_FOR_EACH (link, &regions) {
        struct region *region = container_of(link, struct region, link);
        if (region->node != node)
            continue;
        void *buffer = take_pages(region, pages);
        if (buffer)
            return buffer;
        node_pages += region->pages;
    }
    size_t smallest = pages_for(SMALLEST_REGION);
    size_t usual = min_u64(max_u64(node_pages, smallest), pages_for(LARGEST_SHARED_REGION));
    struct region *region = usual > pages ? add_region(usual, node) : NULL;
    if (!region)
        region = add_region(pages, node);
    if (!region)
        return NULL;
    region->is_kept = node_pages == 0 && region->pages == smallest;
    return take_pages(region, pages);
}

BTU_API void *bthread_io_buffer_alloc(size_t size, int node)
{
    if (size == 0 || size > PTRDIFF_MAX) {
        errno = size ? ENOMEM : EINVAL;
        return NULL;
    }
    if (node == BTHREAD_NODE_ANY)
        node = bthread_self_node();
    btu_topology(); /* its first use takes the settings' lock, which a fork may take before ours */
    pthread_mutex_lock(&lock);
    void *buffer = allocate(pages_for(size), node);
    pthread_mutex_unlock(&lock);
    return buffer;
}

static void give_back(struct region *region, size_t first, size_t pages)
{
    for (size_t page = first; page < first + pages && page < region->pages; page++) {
        region->free_pages += region->used[page];
        region->used[page] = false;
    }
    region->first_free = min_u64(region->first_free, first);
    if (region->free_pages == region->pages && !region->is_kept)
        remove_region(region);
}

BTU_API void bthread_io_buffer_free(void *buffer, size_t size)
{
    if (!buffer || size == 0)
        return;
    pthread_mutex_lock(&lock);
    LIST_FOR_EACH (link, &regions) {
        struct region *region = container_of(link, struct region, link);
        size_t first = ((uintptr_t)buffer - (uintptr_t)region->base) / btu_page_size();
        if (first < region->pages) {
            give_back(region, first, pages_for(size));
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void lock_regions(void)
{
    pthread_mutex_lock(&lock);
}

static void unlock_regions(void)
{
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_regions, unlock_regions, unlock_regions);
}
