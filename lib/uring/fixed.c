#include "uring/fixed.h"

#include "base/counters.h"

#include <pthread.h>

enum region_state { REGION_UNTRIED, REGION_REGISTERED, REGION_REFUSED };

/* A region's first unit and its number of units share a word, which rings search without the lock.
 * A region that holds a buffer in use cannot change. */
enum { SIZE_BITS = 19 };
_Static_assert(FIXED_REGION_MAX / FIXED_UNIT < 1 << SIZE_BITS, "a size must fit its field");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic uint64_t extents[FIXED_REGIONS];
static _Atomic int regions_used;
static struct {
    struct iovec memory;
    bool counted; /* some ring has registered it */
} regions[FIXED_REGIONS];
static struct list tables = LIST_INITIALIZER(tables);

int btu_fixed_add(void *base, size_t size)
{
    if (size > FIXED_REGION_MAX)
        return -1;
    pthread_mutex_lock(&lock);
    int region = 0;
    while (region < FIXED_REGIONS && load_relaxed(&extents[region]))
        region++;
    if (region < FIXED_REGIONS) {
        regions[region].memory = (struct iovec){base, size};
        store_relaxed(&extents[region],
                      ((uintptr_t)base / FIXED_UNIT) << SIZE_BITS | size / FIXED_UNIT);
        if (region >= load_relaxed(&regions_used))
            store_relaxed(&regions_used, region + 1);
    }
    pthread_mutex_unlock(&lock);
    return region < FIXED_REGIONS ? region : -1;
}

static bool update_kernel(struct fixed_table *table, int region, struct iovec memory)
{
    __u64 no_tag = 0;
    return io_uring_register_buffers_update_tag(table->uring, (unsigned)region, &memory, &no_tag,
                                                1) == 1;
}

void btu_fixed_remove(int region)
{
    pthread_mutex_lock(&lock);
    store_relaxed(&extents[region], 0);
    LIST_FOR_EACH (node, &tables) {
        struct fixed_table *table = container_of(node, struct fixed_table, link);
        if (atomic_exchange(&table->state[region], REGION_UNTRIED) == REGION_REGISTERED)
            update_kernel(table, region, (struct iovec){NULL, 0});
    }
    if (regions[region].counted)
        btu_count(COUNTER_REGISTERED_BYTES, -(int64_t)regions[region].memory.iov_len);
    regions[region].counted = false;
    pthread_mutex_unlock(&lock);
}

static SLOW_PATH void register_region(struct fixed_table *table, struct io_uring *uring, int region)
{
    if (pthread_mutex_trylock(&lock) != 0)
        return; /* a later transfer will do it */
    if (!table->uring) {
        table->uring = uring;
        list_push_back(&tables, &table->link);
        io_uring_register_buffers_sparse(uring, FIXED_REGIONS); /* if not, updates fail too */
    }
    bool registered = update_kernel(table, region, regions[region].memory);
    store_relaxed(&table->state[region], registered ? REGION_REGISTERED : REGION_REFUSED);
    if (registered && !regions[region].counted) {
        regions[region].counted = true;
        btu_count(COUNTER_REGISTERED_BYTES, (int64_t)regions[region].memory.iov_len);
    }
    pthread_mutex_unlock(&lock);
}

static int find_region(uint64_t address, uint64_t length)
{
    for (int region = 0, used = load_relaxed(&regions_used); region < used; region++) {
        uint64_t extent = load_relaxed(&extents[region]);
        uint64_t start = address - (extent >> SIZE_BITS) * FIXED_UNIT;
        uint64_t size = (extent % (1 << SIZE_BITS)) * FIXED_UNIT;
        if (start < size && length <= size - start)
            return region;
    }
    return -1;
}

void btu_fixed_apply(struct fixed_table *table, struct io_uring *uring, struct io_uring_sqe *sqe)
{
    if (sqe->opcode != IORING_OP_READ && sqe->opcode != IORING_OP_WRITE)
        return;
    int region = find_region(sqe->addr, sqe->len);
    if (region < 0)
        return;
    if (unlikely(load_relaxed(&table->state[region]) == REGION_UNTRIED))
        register_region(table, uring, region);
    if (load_relaxed(&table->state[region]) == REGION_REGISTERED) {
        sqe->opcode = sqe->opcode == IORING_OP_READ ? IORING_OP_READ_FIXED : IORING_OP_WRITE_FIXED;
        sqe->buf_index = (uint16_t)region;
    }
}

/* The regions are the child's memory too, but the rings are not its rings. */
static void forget_rings(void)
{
    pthread_mutex_init(&lock, NULL);
    list_init(&tables);
    for (int region = 0, used = load_relaxed(&regions_used); region < used; region++)
        regions[region].counted = false;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_rings);
}
