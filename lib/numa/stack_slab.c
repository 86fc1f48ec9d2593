#include "numa/stack_slab.h"

#include "base/sanitizer.h"
#include "base/valgrind.h"
#include "numa/guard.h"
#include "numa/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

enum {
    MIN_SLAB_SLOTS = 8,
    MAX_SLAB_SLOTS = 512,
    MAX_SLAB_BYTES = 256 << 20,
    /* What one call frees is bounded twice: by its stacks' first pages, and by deep stacks. */
    MAX_CLEAN_SLOTS = 256,
    MAX_CLEAN_BYTES = 16 << 20,
    /* Tops fall in this many cache sets, leaving half a page or more for a parked bthread. */
    STAGGER_STEPS = 32,
    HEADER_SIZE = (sizeof(struct stack) + CACHE_LINE - 1) / CACHE_LINE * CACHE_LINE,
};

enum slot_state { SLOT_CLEAN, SLOT_DIRTY, SLOT_IN_USE };

struct slot {
    uint8_t state;
    uint8_t guard; /* enum guard_kind; whoever has the slot in use may change it */
};

struct stack_slab {
    struct list link;       /* in `vacant` or `full` */
    struct list dirty_link; /* while dirty_count > 0 */
    char *start;
    size_t stride;
    uint32_t slot_count, vacant_count, dirty_count;
    struct slot slots[];
};

/* Neighbouring slots. */
struct run {
    uint32_t first, end;
};

/* Slots of one slab, in use by the caller. */
struct claim {
    struct stack_slab *slab;
    uint32_t count;
    uint32_t slots[MAX_STACK_BATCH];
};

void btu_arena_init(struct stack_arena *arena, int node, int size_class)
{
    arena->node = node;
    arena->size_class = size_class;
    list_init(&arena->vacant);
    list_init(&arena->dirty);
    list_init(&arena->full);
}

static char *slot_start(const struct stack_slab *slab, uint32_t slot)
{
    return slab->start + slot * slab->stride;
}

/* Each slab doubles the arena. Where address space is short, it settles for less. */
static struct stack_slab *create_slab(const struct stack_arena *arena, size_t slots_so_far)
{
    size_t stride = STACK_GUARD_SIZE + btu_stack_class_size(arena->size_class) + btu_page_size();
    size_t count = min_u64(max_u64(slots_so_far, MIN_SLAB_SLOTS), MAX_SLAB_SLOTS);
    count = min_u64(count, max_u64(1, MAX_SLAB_BYTES / stride));
    struct stack_slab *slab = calloc(1, sizeof *slab + count * sizeof(struct slot));
    for (; slab && count > 0; count /= 2) {
        slab->start = btu_node_map_sparse(count * stride, arena->node);
        if (slab->start) {
            slab->stride = stride;
            slab->slot_count = slab->vacant_count = (uint32_t)count;
            return slab;
        }
    }
    free(slab);
    return NULL;
}

/* For slots whose mapping has gone. */
static void forget_guards(struct stack_slab *slab, struct run run)
{
    size_t mapping_guards = 0;
    for (uint32_t slot = run.first; slot < run.end; slot++) {
        mapping_guards += slab->slots[slot].guard == GUARD_MAPPING;
        slab->slots[slot].guard = GUARD_NONE;
    }
    btu_guards_refund(mapping_guards);
}

static void destroy_slab(struct stack_slab *slab)
{
    btu_node_unmap(slab->start, slab->slot_count * slab->stride);
    forget_guards(slab, (struct run){0, slab->slot_count});
    free(slab);
}

static void occupy(struct stack_arena *arena, struct stack_slab *slab, uint32_t slot)
{
    if (slab->slots[slot].state == SLOT_DIRTY && --slab->dirty_count == 0)
        list_remove(&slab->dirty_link);
    slab->slots[slot].state = SLOT_IN_USE;
    if (--slab->vacant_count == 0) {
        list_remove(&slab->link);
        list_push_front(&arena->full, &slab->link);
    }
}

static void vacate(struct stack_arena *arena, struct stack_slab *slab, uint32_t slot,
                   enum slot_state state)
{
    slab->slots[slot].state = (uint8_t)state;
    if (state == SLOT_DIRTY && slab->dirty_count++ == 0)
        list_push_back(&arena->dirty, &slab->dirty_link);
    if (slab->vacant_count++ == 0) {
        list_remove(&slab->link);
        /* Slots that already have a guard are the ones to reuse first. */
        if (slab->slots[slot].guard == GUARD_NONE)
            list_push_back(&arena->vacant, &slab->link);
        else
            list_push_front(&arena->vacant, &slab->link);
    }
}

static bool claim_slots(struct stack_arena *arena, uint32_t wanted, struct claim *claim)
{
    spin_lock(&arena->lock);
    /* Each stack made costs a page at once, so a program that needs few gets them one by one. */
    size_t slots_so_far = arena->slot_count;
    wanted = (uint32_t)min_u64(wanted, 1 + slots_so_far / (MIN_SLAB_SLOTS + 1));
    if (list_is_empty(&arena->vacant)) {
        spin_unlock(&arena->lock);
        struct stack_slab *slab = create_slab(arena, slots_so_far);
        if (!slab)
            return false;
        spin_lock(&arena->lock);
        arena->slot_count += slab->slot_count;
        list_push_front(&arena->vacant, &slab->link);
    }
    struct stack_slab *slab = container_of(arena->vacant.next, struct stack_slab, link);
    claim->slab = slab;
    claim->count = 0;
    for (uint32_t slot = 0; slab->vacant_count > 0 && claim->count < wanted; slot++) {
        if (slab->slots[slot].state != SLOT_IN_USE) {
            occupy(arena, slab, slot);
            claim->slots[claim->count++] = slot;
        }
    }
    spin_unlock(&arena->lock);
    return true;
}

static void install_guards(const struct claim *claim)
{
    char *guards[MAX_STACK_BATCH] = {NULL};
    struct slot *unguarded[MAX_STACK_BATCH];
    size_t count = 0;
    for (uint32_t i = 0; i < claim->count; i++) {
        struct slot *slot = &claim->slab->slots[claim->slots[i]];
        if (slot->guard == GUARD_NONE) {
            guards[count] = slot_start(claim->slab, claim->slots[i]);
            unguarded[count++] = slot;
        }
    }
    enum guard_kind kinds[MAX_STACK_BATCH];
    btu_guards_install(guards, count, kinds);
    for (size_t i = 0; i < count; i++)
        unguarded[i]->guard = (uint8_t)kinds[i];
}

/* One system call instead of a page fault a stack. If it fails, the faults do the work. */
static void populate_tops(const struct claim *claim)
{
    char *tops[MAX_STACK_BATCH] = {NULL};
    for (uint32_t i = 0; i < claim->count; i++)
        tops[i] = slot_start(claim->slab, claim->slots[i] + 1) - btu_page_size();
    btu_advise_batch(tops, claim->count, btu_page_size(), MADV_POPULATE_WRITE);
}

static struct stack *make_stack(const struct stack_arena *arena, struct stack_slab *slab,
                                uint32_t slot)
{
    char *end = slot_start(slab, slot + 1);
    /* Strides are an odd number of pages, so neighbours' page numbers go through every step. */
    size_t stagger = (uintptr_t)end / btu_page_size() % STAGGER_STEPS * CACHE_LINE;
    struct stack *stack = (struct stack *)(end - stagger - HEADER_SIZE);
    bool floating = slab->slots[slot].guard == GUARD_NONE;
    *stack = (struct stack){
        .top = stack,
        .base = slot_start(slab, slot) + STACK_GUARD_SIZE,
        .size = slab->stride - STACK_GUARD_SIZE - btu_page_size(),
        .size_class = (uint8_t)arena->size_class,
        .floating_guard = floating,
        .node = (uint8_t)arena->node,
        .home = floating ? NO_HOME : (uint8_t)arena->node,
        .slab = slab,
    };
    stack->valgrind_id = VALGRIND_STACK_REGISTER(stack->base, stack->top);
    return stack;
}

struct stack *btu_arena_take(struct stack_arena *arena, uint32_t wanted)
{
    struct claim claim;
    if (!claim_slots(arena, wanted, &claim))
        return NULL;
    install_guards(&claim);
    populate_tops(&claim);
    struct stack *chain = NULL;
    for (uint32_t i = claim.count; i-- > 0;) {
        struct stack *stack = make_stack(arena, claim.slab, claim.slots[i]);
        stack->next = chain;
        chain = stack;
    }
    return chain;
}

/* Frames that never returned leave marks that would outlive the mapping. */
static void forget_in_checkers(struct stack *stack)
{
    size_t size = (size_t)((char *)stack->top - stack->base);
    VALGRIND_STACK_DEREGISTER(stack->valgrind_id);
    (void)VALGRIND_MAKE_MEM_UNDEFINED(stack->base, size);
#if BTU_ASAN
    __asan_unpoison_memory_region(stack->base, size);
#endif
    (void)size;
}

void btu_arena_retire(struct stack_arena *arena, struct stack *chain)
{
    while (chain) {
        struct stack *stack = chain;
        struct stack_slab *slab = stack->slab;
        uint32_t slot = (uint32_t)((size_t)(stack->base - slab->start) / slab->stride);
        chain = stack->next;
        forget_in_checkers(stack);
        spin_lock(&arena->lock);
        vacate(arena, slab, slot, SLOT_DIRTY);
        spin_unlock(&arena->lock);
    }
}

/* Claims a run of vacant slots that begins at the slab's first dirty one. */
static struct run claim_dirty_run(struct stack_arena *arena, struct stack_slab *slab)
{
    uint32_t first = 0;
    while (slab->slots[first].state != SLOT_DIRTY)
        first++;
    uint32_t end = first;
    size_t longest = min_u64(MAX_CLEAN_SLOTS, 1 + MAX_CLEAN_BYTES / slab->stride);
    while (slab->dirty_count > 0 && slab->slots[end].state != SLOT_IN_USE && end - first < longest)
        occupy(arena, slab, end++);
    return (struct run){first, end};
}

static struct run claim_clean_neighbours(struct stack_arena *arena, struct stack_slab *slab,
                                         struct run run)
{
    while (run.first > 0 && slab->slots[run.first - 1].state == SLOT_CLEAN)
        occupy(arena, slab, --run.first);
    while (run.end < slab->slot_count && slab->slots[run.end].state == SLOT_CLEAN)
        occupy(arena, slab, run.end++);
    return run;
}

/* Whether a claimed run is all that lies between stacks that keep the slab mapped. */
static bool is_gap(const struct stack_slab *slab, struct run run)
{
    return run.end < slab->slot_count ? slab->slots[run.end].state == SLOT_IN_USE : run.first > 0;
}

bool btu_arena_clean(struct stack_arena *arena)
{
    spin_lock(&arena->lock);
    if (list_is_empty(&arena->dirty)) {
        spin_unlock(&arena->lock);
        return false;
    }
    struct stack_slab *slab = container_of(arena->dirty.next, struct stack_slab, dirty_link);
    struct run dirty = claim_dirty_run(arena, slab);
    struct run run = claim_clean_neighbours(arena, slab, dirty);
    bool has_gap = is_gap(slab, run);
    spin_unlock(&arena->lock);

    /* Guards survive this, and so do page tables, which would let one stack keep hundreds of KiB.
     */
    bool is_freed = madvise(slot_start(slab, dirty.first), (dirty.end - dirty.first) * slab->stride,
                            MADV_DONTNEED) == 0;
    if (is_freed && has_gap &&
        btu_node_drop_page_tables(slot_start(slab, run.first), (run.end - run.first) * slab->stride,
                                  arena->node))
        forget_guards(slab, run);

    spin_lock(&arena->lock);
    for (uint32_t slot = run.first; slot < run.end; slot++)
        vacate(arena, slab, slot, SLOT_CLEAN);
    bool unused = slab->vacant_count == slab->slot_count && slab->dirty_count == 0;
    if (unused) {
        list_remove(&slab->link);
        arena->slot_count -= slab->slot_count;
    }
    spin_unlock(&arena->lock);
    if (unused)
        destroy_slab(slab);
    return true;
}
