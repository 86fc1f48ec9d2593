/* Compiler attributes, under short names. */
#ifndef BTU_BASE_COMPILER_H
#define BTU_BASE_COMPILER_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

#define CACHE_LINE 64
#define CACHE_ALIGNED __attribute__((aligned(CACHE_LINE)))
#define ALWAYS_INLINE inline __attribute__((always_inline))

/* A function that no caller may look into, even with -flto. Compilers keep a thread-local's
 * address across calls, but a bthread can change thread in any of them: so thread-locals are read
 * only in opaque functions, before those switch. */
#if __has_attribute(noipa)
#define OPAQUE __attribute__((noipa))
#else
#define OPAQUE __attribute__((noinline))
#endif

#define SLOW_PATH OPAQUE __attribute__((cold))
#define BTU_API OPAQUE __attribute__((visibility("default")))
#define BTU_HIDDEN __attribute__((visibility("hidden")))

#define container_of(pointer, type, member)                                                        \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define ARRAY_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define load_relaxed(object) atomic_load_explicit(object, memory_order_relaxed)
#define load_acquire(object) atomic_load_explicit(object, memory_order_acquire)
#define store_relaxed(object, value) atomic_store_explicit(object, value, memory_order_relaxed)
#define store_release(object, value) atomic_store_explicit(object, value, memory_order_release)
/* For an atomic with one writer at a time: no locked instruction. */
#define add_exclusive(object, amount) store_relaxed(object, load_relaxed(object) + (amount))

#define compiler_barrier() atomic_signal_fence(memory_order_seq_cst)

static inline uint64_t min_u64(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t max_u64(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

#endif
