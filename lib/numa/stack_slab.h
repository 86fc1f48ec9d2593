/*
 * The address space of stacks. A slab is one mapping of equal slots, each a guard and a stack. A
 * slot is *in use* (it has a struct stack, though that may be cached), *dirty* (vacant, with pages)
 * or *clean*. Slots are claimed under a lock, and all system calls are made outside it.
 */
#ifndef BTU_NUMA_STACK_SLAB_H
#define BTU_NUMA_STACK_SLAB_H

#include "base/list.h"
#include "base/spin.h"
#include "numa/stack.h"

enum { NO_HOME = UINT8_MAX };

/* The slabs of one size class on one node. */
struct stack_arena {
    struct spinlock lock;
    int node;
    int size_class;
    size_t slot_count;
    struct list vacant; /* slabs with vacant slots */
    struct list dirty;  /* slabs with dirty ones */
    struct list full;
};

void btu_arena_init(struct stack_arena *arena, int node, int size_class);

/* Makes 1 to `wanted` stacks, chained by `next`; NULL when out of memory. */
struct stack *btu_arena_take(struct stack_arena *arena, uint32_t wanted);

/* Makes the slots of a chain of stacks dirty. */
void btu_arena_retire(struct stack_arena *arena, struct stack *chain);

/* Frees the pages of some dirty slots, and the page tables of a gap that is then clean, or the slab
 * if all of it is. False if no slot was dirty. */
bool btu_arena_clean(struct stack_arena *arena);

#endif
