/*
 * Guarded stacks: per-node slabs behind per-worker caches.
 *
 *   | guard | base ... the stack, growing down ... top | struct stack | stagger |
 *
 * A guard is a page-table marker (Linux 6.13), or else an mprotect region, which costs two of the
 * process's vm.max_map_count mappings. Past a budget of those a stack has a *floating* guard, which
 * exists only while its bthread runs.
 */
#ifndef BTU_NUMA_STACK_H
#define BTU_NUMA_STACK_H

#include "base/compiler.h"
#include "base/settings.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    STACK_GUARD_SIZE = 64 << 10,              /* wide, so that a large frame cannot step over it */
    STACK_CLASSES = NAMED_STACK_CLASSES + 17, /* then powers of two, from 16 KiB to 1 GiB */
};

struct stack_slab;

struct stack {
    void *top;   /* 16-aligned */
    char *base;  /* the lowest usable byte */
    size_t size; /* the class's size; top - base is up to a page more */
    uint8_t size_class;
    bool floating_guard;
    uint8_t node;
    uint8_t home; /* the node whose caches may keep it: none, with a floating guard */
    unsigned valgrind_id;
    struct stack_slab *slab;
    /* While it is free: */
    struct stack *next;       /* in its batch */
    struct stack *next_batch; /* in the first stack of a batch, as is batch_count */
    uint32_t batch_count;
};

struct stack_bin {
    struct stack *head;
    uint32_t room;      /* for more at `head`; 0 until the first slow call */
    struct stack *full; /* one batch in hand, so that hovering at a boundary takes no lock */
};

/* Belongs to one thread. Zeroed, it serves node index 0. */
struct stack_cache {
    uint8_t node;
    struct stack *stray; /* another node's, or floating: it leaves at the next slow call */
    struct stack_bin bins[STACK_CLASSES];
};

/* The smallest class after the named ones that holds `size`; -1 above MAX_STACK_SIZE. */
int btu_stack_class(size_t size);
size_t btu_stack_class_size(int size_class);

void btu_stack_cache_init(struct stack_cache *cache, int node_index);

/* Returns every cached stack to its node. The caller must not be running on one of them. */
void btu_stack_cache_drain(struct stack_cache *cache);

struct stack *btu_stack_get_slow(struct stack_cache *cache, int size_class);
void btu_stack_put_slow(struct stack_cache *cache, struct stack *stack);

/* NULL when out of memory. */
static inline struct stack *stack_get(struct stack_cache *cache, int size_class)
{
    struct stack_bin *bin = &cache->bins[size_class];
    struct stack *stack = bin->head;
    if (unlikely(!stack))
        return btu_stack_get_slow(cache, size_class);
    bin->head = stack->next;
    __builtin_prefetch(bin->head); /* after a burst, the next one is cold */
    bin->room++;
    return stack;
}

static inline void stack_bin_push(struct stack_bin *bin, struct stack *stack)
{
    stack->next = bin->head;
    bin->head = stack;
    bin->room--;
}

/* May be called while running on `stack`: it stays private until the cache's next call. */
static inline void stack_put(struct stack_cache *cache, struct stack *stack)
{
    struct stack_bin *bin = &cache->bins[stack->size_class];
    if (unlikely(bin->room == 0 || stack->home != cache->node))
        btu_stack_put_slow(cache, stack);
    else
        stack_bin_push(bin, stack);
}

/* For floating guards only. Guard before the bthread's own code runs; it is false only if no
 * mapping is left, not even in reserve. Unguard before another worker can switch in. Both keep
 * errno. */
bool btu_stack_guard(struct stack *stack);
void btu_stack_unguard(struct stack *stack);

/* Whether a faulting address lies in the stack's guard. Async-signal-safe. */
bool btu_stack_guard_hit(const struct stack *stack, const void *address);

#endif
