/* Runs a measurement in a child process: a fresh runtime, its own peak memory, a time limit. */
#ifndef BENCH_ISOLATE_H
#define BENCH_ISOLATE_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Calls fn(data) in a child, and copies the `size` bytes at `data` back when it has returned.
 * Otherwise says in `error` why it did not.
 */
bool isolate_run(void (*fn)(void *), void *data, size_t size, unsigned timeout_s, char *error,
                 size_t error_size);

/* These end the child, from any of its threads. `code` is an errno value, or 0. */
__attribute__((noreturn)) void isolate_finish(void);
__attribute__((noreturn)) void isolate_fail(const char *what, int code);

static inline void must(int code, const char *what)
{
    if (__builtin_expect(code != 0, 0))
        isolate_fail(what, code);
}

static inline void expect(bool holds, const char *complaint)
{
    if (__builtin_expect(!holds, 0))
        isolate_fail(complaint, 0);
}

/* Zeroed memory, or the end of the child. */
void *must_calloc(size_t count, size_t size);
#define NEW_ARRAY(type, count) ((type *)must_calloc((size_t)(count), sizeof(type)))

#endif
