/* What the tests of this folder share. None of it needs Criterion. */
#ifndef TESTS_LIFE_LIFE_H
#define TESTS_LIFE_LIFE_H

#include "base/sanitizer.h"
#include "support/support.h"

#include <bthread/bthread.h>

enum { IS_SANITIZED = BTU_ASAN || BTU_TSAN };

typedef void *body_t(void *);

void configure(const char *name, const char *value);
uint64_t statistic(const char *name);
bthread_t start(const bthread_attr_t *attr, body_t *body, void *argument);
void start_each(bthread_t *ids, int count, const bthread_attr_t *attr, body_t *body,
                void *argument);
void join_each(const bthread_t *ids, int count);
void run(const bthread_attr_t *attr, body_t *body, void *argument);

void *do_nothing(void *unused);
/* Counts itself in `arrived`, and parks until the gate is opened. */
struct gate {
    _Atomic int arrived;
    bthread_sem_t passes;
};
void *wait_at_gate(void *gate);

/* Counts the descriptors whose target in /proc contains `kind`. */
int count_descriptors(const char *kind);
/* Those of the kinds that the library opens for itself. */
int count_library_descriptors(void);
/* A field of /proc/self/status, such as "VmRSS:". */
long process_status(const char *field);

#define CHECK_CONTAINS(text, part) check_contains(__FILE__, __LINE__, text, part)
void check_contains(const char *file, int line, const char *text, const char *part);

/* Uses threads, locks, keys, timers, helpers, files and sockets, and checks the result of all that
 * succeeds. Returns 0, or an error that one of the calls reported. */
int use_everything(void);

/* Keeps bthreads starting, switching, sleeping and doing I/O until the flag is set. */
enum { BUSY_THREADS = 3 };
void keep_busy(bthread_t ids[BUSY_THREADS], _Atomic bool *stop);

#endif
