#include "numa/pool_depot.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/spin.h"
#include "numa/memory.h"
#include "numa/topology.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    MIN_SLAB_SIZE = 256 << 10,
    MIN_SLAB_POSITIONS = 4,
    DEPOT_OBJECTS = 4096,
    RESERVED_SLABS = 8, /* a node keeps these, so a small program never needs trimming */
    FIRST_DIRECTORY_SIZE = 16,
};

enum slab_state {
    SLAB_PARTIAL,  /* some objects are in its map */
    SLAB_EMPTY,    /* all are */
    SLAB_FULL,     /* none is */
    SLAB_RELEASED, /* all are, and its pages are gone */
    SLAB_STATES
};

struct pool_slab {
    struct list link; /* in the depot's list for its state */
    char *start;
    uint32_t first_slot;
    uint32_t free_count;
    uint32_t next_version; /* once released */
    uint64_t free_map[];   /* by position */
};

struct pool_depot {
    struct spinlock lock;
    uint32_t count;
    uint32_t fewest; /* since the last round of trimming, as is fewest_empty */
    uint32_t empty_slabs;
    uint32_t fewest_empty;
    uint32_t slabs_to_release;
    uint32_t resident_slabs;
    struct list slabs[SLAB_STATES];
    void *objects[DEPOT_OBJECTS] CACHE_ALIGNED; /* recently freed; whole batches move by memcpy */
};

/* Readers take no lock, so a directory that was outgrown lives as long as the pool. */
struct directory {
    struct directory *outgrown;
    uint32_t capacity;
    char *slabs[];
};

/* LeakSanitizer scans no anonymous mapping unless told. Weak, for programs that bring it along. */
static void add_leak_root(const void *start, size_t size)
    __attribute__((weakref("__lsan_register_root_region")));
static void remove_leak_root(const void *start, size_t size)
    __attribute__((weakref("__lsan_unregister_root_region")));

static void *keep_reachable(void *memory, size_t size)
{
    if (memory && add_leak_root)
        add_leak_root(memory, size);
    return memory;
}

static void unmap(void *memory, size_t size)
{
    if (memory && remove_leak_root)
        remove_leak_root(memory, size);
    btu_node_unmap(memory, size);
}

static size_t slab_size(const struct pool *pool)
{
    return pool->slab_mask + 1;
}

static int node_count(void)
{
    return btu_topology()->node_count;
}

static void lay_out(struct pool *pool)
{
    size_t size = MIN_SLAB_SIZE;
    while (size / pool->size < MIN_SLAB_POSITIONS)
        size *= 2;
    uint32_t positions = (uint32_t)(size / pool->size);
    pool->slab_mask = size - 1;
    pool->position_bits = (uint8_t)(32 - __builtin_clz(positions - 1));
    pool->first_position = (CACHE_LINE + pool->size - 1) / pool->size;
    pool->capacity = positions - pool->first_position;
    pool->reciprocal = ((UINT64_C(1) << 32) + pool->size - 1) / pool->size;
}

bool btu_depots_create(struct pool *pool)
{
    lay_out(pool);
    pool->depots = calloc((size_t)node_count(), sizeof(struct pool_depot *));
    if (!pool->depots)
        return false;
    for (int node = 0; node < node_count(); node++) {
        struct pool_depot *depot = keep_reachable(btu_node_map(sizeof *depot, node), sizeof *depot);
        if (!depot) {
            btu_depots_destroy(pool);
            return false;
        }
        for (int state = 0; state < SLAB_STATES; state++)
            list_init(&depot->slabs[state]);
        pool->depots[node] = depot;
    }
    return true;
}

static struct directory *directory_of(struct pool *pool)
{
    char **slabs = load_relaxed(&pool->slabs);
    return slabs ? container_of(slabs, struct directory, slabs) : NULL;
}

static void destroy_depot(struct pool *pool, struct pool_depot *depot)
{
    for (int state = 0; state < SLAB_STATES; state++) {
        LIST_FOR_EACH (link, &depot->slabs[state]) {
            struct pool_slab *slab = container_of(link, struct pool_slab, link);
            unmap(slab->start, slab_size(pool));
            free(slab);
        }
    }
    unmap(depot, sizeof *depot);
}

void btu_depots_destroy(struct pool *pool)
{
    for (int node = 0; node < node_count() && pool->depots[node]; node++)
        destroy_depot(pool, pool->depots[node]);
    free(pool->depots);
    pool->depots = NULL;
    for (struct directory *directory = directory_of(pool), *next; directory; directory = next) {
        next = directory->outgrown;
        free(directory);
    }
    store_relaxed(&pool->slab_count, 0);
    store_relaxed(&pool->slabs, NULL);
}

void btu_depots_lock(struct pool *pool)
{
    for (int node = 0; node < node_count(); node++)
        spin_lock(&pool->depots[node]->lock);
}

void btu_depots_unlock(struct pool *pool)
{
    for (int node = 0; node < node_count(); node++)
        spin_unlock(&pool->depots[node]->lock);
}

static bool make_directory_room(struct pool *pool, uint32_t count)
{
    struct directory *old = directory_of(pool);
    if (old && count < old->capacity)
        return true;
    uint32_t capacity = old ? 2 * old->capacity : FIRST_DIRECTORY_SIZE;
    struct directory *directory = malloc(sizeof *directory + capacity * sizeof(char *));
    if (!directory)
        return false;
    *directory = (struct directory){.outgrown = old, .capacity = capacity};
    if (old)
        memcpy(directory->slabs, old->slabs, count * sizeof(char *));
    store_release(&pool->slabs, directory->slabs);
    return true;
}

/* Gives the slab its slots. The first depot's lock also guards the directory. */
static bool publish(struct pool *pool, struct pool_slab *slab)
{
    spin_lock(&pool->depots[0]->lock);
    uint32_t number = load_relaxed(&pool->slab_count);
    bool fits = number < UINT32_MAX >> pool->position_bits && make_directory_room(pool, number);
    if (fits) {
        slab->first_slot = number << pool->position_bits;
        directory_of(pool)->slabs[number] = slab->start;
        store_release(&pool->slab_count, number + 1);
    }
    spin_unlock(&pool->depots[0]->lock);
    return fits;
}

static void mark_free(struct pool_slab *slab, uint32_t position)
{
    slab->free_map[position / 64] |= UINT64_C(1) << (position % 64);
    slab->free_count++;
}

static struct pool_slab *create_slab(struct pool *pool, int node)
{
    uint32_t end = pool->first_position + pool->capacity;
    struct pool_slab *slab = calloc(1, sizeof *slab + (end + 63) / 64 * sizeof(uint64_t));
    if (!slab)
        return NULL;
    slab->start = keep_reachable(btu_node_map_aligned(slab_size(pool), node), slab_size(pool));
    if (!slab->start || !publish(pool, slab)) {
        unmap(slab->start, slab_size(pool));
        free(slab);
        return NULL;
    }
    if (pool->trimmed) /* or khugepaged would fill the released slabs in again */
        madvise(slab->start, slab_size(pool), MADV_NOHUGEPAGE);
    for (uint32_t position = pool->first_position; position < end; position++)
        mark_free(slab, position);
    return slab;
}

static _Atomic uint64_t *version_word(const struct pool *pool, struct pool_slab *slab, uint32_t i)
{
    return (_Atomic uint64_t *)(slab->start + (size_t)(pool->first_position + i) * pool->size);
}

/* Readies a new or released slab for use. */
static void open_slab(struct pool *pool, int node, struct pool_slab *slab)
{
    /* A pool that has outgrown its first slab will fill this one: one call beats 64 faults. */
    if (slab->first_slot > 0 && pool->size <= btu_page_size())
        madvise(slab->start, slab_size(pool), MADV_POPULATE_WRITE);
    *pool_header(pool, slab->start) = (struct pool_slab_header){slab->first_slot, node, slab};
    for (uint32_t i = 0; slab->next_version && i < pool->capacity; i++)
        store_relaxed(version_word(pool, slab, i), (uint64_t)slab->next_version << 32);
}

static void close_slab(struct pool *pool, struct pool_slab *slab)
{
    uint64_t highest = 0;
    for (uint32_t i = 0; i < pool->capacity; i++)
        highest = max_u64(highest, load_relaxed(version_word(pool, slab, i)) >> 32);
    uint32_t next_even = (uint32_t)(highest | 1) + 1;
    slab->next_version = next_even ? next_even : 2;
    madvise(slab->start, slab_size(pool), MADV_DONTNEED);
}

static bool has_slab(const struct pool_depot *depot, enum slab_state state)
{
    return !list_is_empty(&depot->slabs[state]);
}

static struct pool_slab *first_slab(struct pool_depot *depot, enum slab_state state)
{
    return container_of(depot->slabs[state].next, struct pool_slab, link);
}

static void move_slab(struct pool_depot *depot, struct pool_slab *slab, enum slab_state state)
{
    list_remove(&slab->link);
    list_push_front(&depot->slabs[state], &slab->link);
}

static void count_empty_slab_gone(struct pool_depot *depot)
{
    depot->empty_slabs--;
    depot->fewest_empty = (uint32_t)min_u64(depot->fewest_empty, depot->empty_slabs);
}

/* A slab with free objects, now in the partial list. Drops the lock around system calls. */
static struct pool_slab *find_slab(struct pool *pool, int node)
{
    struct pool_depot *depot = pool->depots[node];
    if (!has_slab(depot, SLAB_PARTIAL) && has_slab(depot, SLAB_EMPTY)) {
        count_empty_slab_gone(depot);
        move_slab(depot, first_slab(depot, SLAB_EMPTY), SLAB_PARTIAL);
    }
    if (has_slab(depot, SLAB_PARTIAL))
        return first_slab(depot, SLAB_PARTIAL);

    struct pool_slab *slab = NULL;
    if (has_slab(depot, SLAB_RELEASED)) {
        slab = first_slab(depot, SLAB_RELEASED);
        list_remove(&slab->link);
    }
    spin_unlock(&depot->lock);
    if (!slab)
        slab = create_slab(pool, node);
    if (slab)
        open_slab(pool, node, slab);
    spin_lock(&depot->lock);
    if (slab) {
        depot->resident_slabs++;
        list_push_front(&depot->slabs[SLAB_PARTIAL], &slab->link);
    }
    return slab;
}

/* The lowest addresses go last in `objects`, so that they are used in ascending order. */
static uint32_t take_from_slab(struct pool *pool, int node, void **objects, uint32_t wanted)
{
    struct pool_slab *slab = find_slab(pool, node);
    if (!slab)
        return 0;
    uint32_t taken = (uint32_t)min_u64(wanted, slab->free_count);
    char *start = slab->start;
    size_t size = pool->size;
    for (size_t word = 0, left = taken; left > 0; word++) {
        uint64_t bits = slab->free_map[word];
        for (; bits && left > 0; bits &= bits - 1)
            objects[--left] = start + (word * 64 + (size_t)__builtin_ctzll(bits)) * size;
        slab->free_map[word] = bits;
    }
    slab->free_count -= taken;
    if (slab->free_count == 0)
        move_slab(pool->depots[node], slab, SLAB_FULL);
    return taken;
}

uint32_t btu_depot_take(struct pool *pool, int node, void **objects, uint32_t wanted)
{
    struct pool_depot *depot = pool->depots[node];
    spin_lock(&depot->lock);
    uint32_t taken = (uint32_t)min_u64(wanted, depot->count);
    if (taken > 0) {
        depot->count -= taken;
        depot->fewest = (uint32_t)min_u64(depot->fewest, depot->count);
        memcpy(objects, &depot->objects[depot->count], taken * sizeof(void *));
    } else {
        taken = take_from_slab(pool, node, objects, wanted);
    }
    spin_unlock(&depot->lock);
    return taken;
}

static void give_to_slabs(struct pool *pool, struct pool_depot *depot, void *const *objects,
                          uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        const struct pool_slab_header *header = pool_header(pool, objects[i]);
        struct pool_slab *slab = header->slab;
        mark_free(slab, pool_slot(pool, objects[i]) - header->first_slot);
        if (slab->free_count == pool->capacity) {
            depot->empty_slabs++;
            move_slab(depot, slab, SLAB_EMPTY);
        } else if (slab->free_count == 1) {
            move_slab(depot, slab, SLAB_PARTIAL);
        }
    }
}

void btu_depot_give(struct pool *pool, int node, void *const *objects, uint32_t count)
{
    struct pool_depot *depot = pool->depots[node];
    spin_lock(&depot->lock);
    if (depot->count + count <= DEPOT_OBJECTS) {
        memcpy(&depot->objects[depot->count], objects, count * sizeof(void *));
        depot->count += count;
    } else {
        give_to_slabs(pool, depot, objects, count);
    }
    spin_unlock(&depot->lock);
}

static bool is_beyond_reserve(const struct pool_depot *depot)
{
    return depot->resident_slabs > RESERVED_SLABS;
}

void btu_depots_age(struct pool *pool)
{
    for (int node = 0; node < node_count(); node++) {
        struct pool_depot *depot = pool->depots[node];
        spin_lock(&depot->lock);
        depot->slabs_to_release = depot->fewest_empty;
        if (is_beyond_reserve(depot)) { /* unused objects would keep their slabs from emptying */
            give_to_slabs(pool, depot, depot->objects, depot->fewest);
            depot->count -= depot->fewest;
            memmove(depot->objects, &depot->objects[depot->fewest], depot->count * sizeof(void *));
        }
        depot->fewest = depot->count;
        depot->fewest_empty = depot->empty_slabs;
        spin_unlock(&depot->lock);
    }
}

static bool release_one_slab(struct pool *pool, struct pool_depot *depot)
{
    spin_lock(&depot->lock);
    bool found = depot->slabs_to_release > 0 && depot->empty_slabs > 0 && is_beyond_reserve(depot);
    if (found) {
        struct list *oldest = depot->slabs[SLAB_EMPTY].prev;
        list_remove(oldest);
        count_empty_slab_gone(depot);
        depot->slabs_to_release--;
        depot->resident_slabs--;
        spin_unlock(&depot->lock);
        close_slab(pool, container_of(oldest, struct pool_slab, link));
        spin_lock(&depot->lock);
        list_push_front(&depot->slabs[SLAB_RELEASED], oldest);
    }
    spin_unlock(&depot->lock);
    return found;
}

bool btu_depots_release(struct pool *pool, uint64_t deadline)
{
    for (int node = 0; node < node_count(); node++) {
        while (release_one_slab(pool, pool->depots[node])) {
            if (monotonic_ns() >= deadline)
                return true;
        }
    }
    return false;
}

bool btu_depots_have_surplus(struct pool *pool)
{
    bool surplus = false;
    for (int node = 0; node < node_count() && !surplus; node++) {
        struct pool_depot *depot = pool->depots[node];
        spin_lock(&depot->lock);
        surplus = is_beyond_reserve(depot) && (depot->count > 0 || depot->empty_slabs > 0);
        spin_unlock(&depot->lock);
    }
    return surplus;
}
