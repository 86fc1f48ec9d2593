/* The free stacks that no worker holds: batches of them, in one depot for each node and class. */
#include "numa/stack.h"

#include "base/clock.h"
#include "numa/guard.h"
#include "numa/memory.h"
#include "numa/stack_depot.h"
#include "numa/stack_slab.h"
#include "numa/topology.h"

#include <bthread/errno.h>

/* A batch is at most this much address space; so, roughly, is what a bin or a reserve can hold on
 * to after deep recursion. */
enum { BATCH_BYTES = 16 << 20, RESERVED_BATCHES = 2 };

struct shelf {
    struct stack *batches;
    size_t count;      /* of stacks */
    size_t fewest;     /* since the last round of trimming */
    size_t to_release; /* in this round */
};

struct stack_depot {
    struct spinlock lock;
    atomic_bool ready;
    struct shelf guarded;
    struct shelf floating; /* two system calls a switch: the last resort */
    struct stack_arena arena;
} CACHE_ALIGNED;

static struct stack_depot depots[MAX_NODES][STACK_CLASSES];

/* The depots in use, so that walking them costs a small program nothing. Only ever appended to. */
static struct stack_depot *ready_depots[MAX_NODES * STACK_CLASSES];
static atomic_size_t ready_count;
static struct spinlock ready_lock;

/* Just after a stack could not be had, no shelf keeps a reserve: its room may be what is lacking.
 */
static _Atomic uint64_t short_until;

int btu_stack_class(size_t size)
{
    if (size > MAX_STACK_SIZE)
        return -1;
    int size_class = NAMED_STACK_CLASSES;
    for (size_t held = MIN_STACK_SIZE; held < size; held *= 2)
        size_class++;
    return size_class;
}

size_t btu_stack_class_size(int size_class)
{
    size_t size = size_class < NAMED_STACK_CLASSES
                      ? btu_settings()->stack_size[size_class]
                      : (size_t)MIN_STACK_SIZE << (size_class - NAMED_STACK_CLASSES);
    size_t page_mask = btu_page_size() - 1;
    return (size + page_mask) & ~page_mask;
}

static uint32_t batch_size(size_t stack_size)
{
    return (uint32_t)max_u64(1, min_u64(MAX_STACK_BATCH, BATCH_BYTES / stack_size));
}

static struct stack_depot *depot_of(int node, int size_class)
{
    struct stack_depot *depot = &depots[node][size_class];
    if (likely(load_acquire(&depot->ready)))
        return depot;
    spin_lock(&ready_lock);
    if (!load_relaxed(&depot->ready)) {
        btu_arena_init(&depot->arena, node, size_class);
        size_t count = load_relaxed(&ready_count);
        ready_depots[count] = depot;
        store_release(&ready_count, count + 1);
        store_release(&depot->ready, true);
    }
    spin_unlock(&ready_lock);
    return depot;
}

static struct stack *pop_batch(struct shelf *shelf)
{
    struct stack *batch = shelf->batches;
    if (batch) {
        shelf->batches = batch->next_batch;
        shelf->count -= batch->batch_count;
        shelf->fewest = min_u64(shelf->fewest, shelf->count);
    }
    return batch;
}

static struct stack *take_batch(struct stack_depot *depot, struct shelf *shelf)
{
    spin_lock(&depot->lock);
    struct stack *batch = pop_batch(shelf);
    spin_unlock(&depot->lock);
    return batch;
}

static void give_batch(struct stack *batch)
{
    struct stack_depot *depot = depot_of(batch->node, batch->size_class);
    struct shelf *shelf = batch->floating_guard ? &depot->floating : &depot->guarded;
    /* Lone stacks gather into batches; floating ones stay alone, as no bin may hold them. */
    bool gathers = batch->batch_count == 1 && !batch->floating_guard;
    uint32_t most = batch_size(batch->size);
    spin_lock(&depot->lock);
    shelf->count += batch->batch_count;
    struct stack *top = shelf->batches;
    if (gathers && top && top->batch_count < most) {
        batch->next = top;
        batch->batch_count += top->batch_count;
        top = top->next_batch;
    }
    batch->next_batch = top;
    shelf->batches = batch;
    spin_unlock(&depot->lock);
}

static void give_one(struct stack *stack)
{
    stack->next = NULL;
    stack->batch_count = 1;
    give_batch(stack);
}

/* New stacks: a batch with lasting guards if any got one, else a lone floating one. */
static struct stack *make_batch(struct stack_depot *depot)
{
    uint32_t wanted = batch_size(btu_stack_class_size(depot->arena.size_class));
    struct stack *batch = NULL;
    uint32_t count = 0;
    for (struct stack *stack = btu_arena_take(&depot->arena, wanted), *next; stack; stack = next) {
        next = stack->next;
        if (stack->floating_guard && (next || batch)) {
            give_one(stack);
        } else {
            stack->next = batch;
            stack->batch_count = ++count;
            batch = stack;
        }
    }
    return batch;
}

static struct stack *find_batch(int node, int size_class)
{
    struct stack_depot *depot = depot_of(node, size_class);
    struct stack *batch = take_batch(depot, &depot->guarded);
    if (batch)
        return batch;

    int saved_errno = errno;
    if (btu_guards_are_exhausted())
        batch = take_batch(depot, &depot->floating);
    if (!batch)
        batch = make_batch(depot);
    errno = saved_errno;

    /* Out of memory: any free stack of this class is better than none. */
    for (int other = 0; !batch && other < btu_topology()->node_count; other++) {
        depot = depot_of(other, size_class);
        batch = take_batch(depot, &depot->guarded);
        if (!batch)
            batch = take_batch(depot, &depot->floating);
    }
    if (!batch)
        store_relaxed(&short_until, monotonic_ns() + SECOND);
    return batch;
}

void btu_stack_cache_init(struct stack_cache *cache, int node_index)
{
    *cache = (struct stack_cache){.node = (uint8_t)node_index};
}

static void send_stray_home(struct stack_cache *cache)
{
    if (cache->stray)
        give_one(cache->stray);
    cache->stray = NULL;
}

struct stack *btu_stack_get_slow(struct stack_cache *cache, int size_class)
{
    send_stray_home(cache);
    struct stack_bin *bin = &cache->bins[size_class];
    struct stack *batch = bin->full ? bin->full : find_batch(cache->node, size_class);
    bin->full = NULL;
    if (!batch)
        return NULL;
    if (batch->home == cache->node) {
        bin->head = batch->next;
        bin->room = batch_size(batch->size) - (batch->batch_count - 1);
    } else if (batch->next) {
        batch->next->batch_count = batch->batch_count - 1;
        give_batch(batch->next);
    }
    return batch;
}

void btu_stack_put_slow(struct stack_cache *cache, struct stack *stack)
{
    send_stray_home(cache);
    if (stack->home != cache->node) {
        cache->stray = stack;
        return;
    }
    struct stack_bin *bin = &cache->bins[stack->size_class];
    bin->room = batch_size(stack->size);
    if (bin->head) {
        if (bin->full)
            give_batch(bin->full);
        bin->full = bin->head;
        bin->full->batch_count = bin->room;
        bin->head = NULL;
    }
    stack_bin_push(bin, stack);
}

void btu_stack_cache_drain(struct stack_cache *cache)
{
    send_stray_home(cache);
    for (struct stack_bin *bin = cache->bins; bin < cache->bins + STACK_CLASSES; bin++) {
        if (bin->full)
            give_batch(bin->full);
        if (bin->head) {
            bin->head->batch_count = batch_size(bin->head->size) - bin->room;
            give_batch(bin->head);
        }
        *bin = (struct stack_bin){0};
    }
}

static void age_shelf(struct shelf *shelf)
{
    shelf->to_release = shelf->fewest;
    shelf->fewest = shelf->count;
}

void btu_stacks_age(void)
{
    for (size_t i = 0; i < load_acquire(&ready_count); i++) {
        struct stack_depot *depot = ready_depots[i];
        spin_lock(&depot->lock);
        age_shelf(&depot->guarded);
        age_shelf(&depot->floating);
        spin_unlock(&depot->lock);
    }
}

static bool is_beyond_reserve(const struct shelf *shelf)
{
    if (shelf->count == 0)
        return false;
    const struct stack *batch = shelf->batches;
    return batch->floating_guard || monotonic_ns() < load_relaxed(&short_until) ||
           shelf->count > (size_t)RESERVED_BATCHES * batch_size(batch->size);
}

static struct stack *pop_unused(struct shelf *shelf)
{
    if (!is_beyond_reserve(shelf) || shelf->to_release < shelf->batches->batch_count)
        return NULL;
    shelf->to_release -= shelf->batches->batch_count;
    return pop_batch(shelf);
}

static bool retire_one_batch(struct stack_depot *depot)
{
    spin_lock(&depot->lock);
    struct stack *batch = pop_unused(&depot->floating);
    if (!batch)
        batch = pop_unused(&depot->guarded);
    spin_unlock(&depot->lock);
    btu_arena_retire(&depot->arena, batch);
    return batch != NULL;
}

bool btu_stacks_release(uint64_t deadline)
{
    for (size_t i = 0; i < load_acquire(&ready_count); i++) {
        /* All are retired before any is cleaned, so that one system call covers a long run. */
        while (retire_one_batch(ready_depots[i]) || btu_arena_clean(&ready_depots[i]->arena)) {
            if (monotonic_ns() >= deadline)
                return true;
        }
    }
    return false;
}

bool btu_stacks_have_surplus(void)
{
    bool surplus = false;
    for (size_t i = 0; i < load_acquire(&ready_count) && !surplus; i++) {
        struct stack_depot *depot = ready_depots[i];
        spin_lock(&depot->lock);
        surplus = is_beyond_reserve(&depot->guarded) || is_beyond_reserve(&depot->floating);
        spin_unlock(&depot->lock);
    }
    return surplus;
}

void btu_stacks_lock(void)
{
    spin_lock(&ready_lock);
    for (size_t i = 0; i < load_relaxed(&ready_count); i++) {
        spin_lock(&ready_depots[i]->lock);
        spin_lock(&ready_depots[i]->arena.lock);
    }
}

void btu_stacks_unlock(void)
{
    for (size_t i = 0; i < load_relaxed(&ready_count); i++) {
        spin_unlock(&ready_depots[i]->arena.lock);
        spin_unlock(&ready_depots[i]->lock);
    }
    spin_unlock(&ready_lock);
}
