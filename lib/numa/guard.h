/* Making and budgeting the guards below stacks. Each is STACK_GUARD_SIZE bytes. */
#ifndef BTU_NUMA_GUARD_H
#define BTU_NUMA_GUARD_H

#include "base/compiler.h"

enum guard_kind {
    GUARD_NONE,
    GUARD_MARKER,  /* MADV_GUARD_INSTALL: free of charge */
    GUARD_MAPPING, /* mprotect: counts against the budget */
};

enum { MAX_STACK_BATCH = 32 };

struct guard_support {
    atomic_bool markers;
    long map_limit; /* vm.max_map_count */
    long budget;    /* how many guards may be mappings */
};

const struct guard_support *btu_guard_support(void);

/* Puts a lasting guard at each of up to MAX_STACK_BATCH addresses, if it can, and says which kind.
 */
void btu_guards_install(char *const *guards, size_t count, enum guard_kind *kinds);

/* Whether btu_guards_install would now give GUARD_NONE. */
bool btu_guards_are_exhausted(void);

/* Returns the budget of GUARD_MAPPING guards that were unmapped. */
void btu_guards_refund(size_t count);

/* Applies madvise to up to MAX_STACK_BATCH ranges in one system call, where the kernel can (Linux
 * 6.15). Returns how many of the first ones it did. */
size_t btu_advise_batch(char *const *starts, size_t count, size_t length, int advice);

#endif
