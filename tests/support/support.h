/* Helpers for the tests, in C and C++. None needs Criterion or the library. */
#ifndef TESTS_SUPPORT_SUPPORT_H
#define TESTS_SUPPORT_SUPPORT_H

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Checks. Criterion's own assertions jump back into the test's thread and need a deep stack. These
 * print one line and abort instead, so they serve on any thread, on a small stack and in a child.
 */
#define FAIL(...) check_failed(__FILE__, __LINE__, __VA_ARGS__)
#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s", #condition))
#define CHECK_EQ(a, b) CHECK_COMPARE(a, ==, b, #a " == " #b)
#define CHECK_NE(a, b) CHECK_COMPARE(a, !=, b, #a " != " #b)
#define CHECK_LT(a, b) CHECK_COMPARE(a, <, b, #a " < " #b)
#define CHECK_LE(a, b) CHECK_COMPARE(a, <=, b, #a " <= " #b)
#define CHECK_GT(a, b) CHECK_COMPARE(a, >, b, #a " > " #b)
#define CHECK_GE(a, b) CHECK_COMPARE(a, >=, b, #a " >= " #b)
#define CHECK_OK(call) CHECK_COMPARE(call, ==, 0, #call " == 0")

/* The call returns -1 and sets errno to `code`. */
#define CHECK_ERRNO(call, code)                                                                    \
    do {                                                                                           \
        CHECK_COMPARE(call, ==, -1, #call " == -1");                                               \
        CHECK_COMPARE(errno, ==, code, "errno == " #code " after " #call);                         \
    } while (0)

/* Compares as long long, and evaluates each side once. */
#define CHECK_COMPARE(a, op, b, text)                                                              \
    do {                                                                                           \
        long long check_left = (long long)(a);                                                     \
        long long check_right = (long long)(b);                                                    \
        if (!(check_left op check_right))                                                          \
            FAIL("%s, with %lld and %lld", text, check_left, check_right);                         \
    } while (0)

__attribute__((noreturn, format(printf, 3, 4))) void check_failed(const char *file, int line,
                                                                  const char *format, ...);
/* Names what the test is doing, for the message of a later failure. */
void check_context(const char *text);

/* Deadlines. */
int64_t now_ns(void);
int64_t elapsed_us(int64_t start_ns);
struct timespec deadline_in_us(clockid_t clock, int64_t us); /* negative: in the past */
struct timespec deadline_in_ms(clockid_t clock, int64_t ms);
bool deadline_passed(clockid_t clock, const struct timespec *deadline);
int64_t patience_us(void); /* TEST_PATIENCE seconds, or 20 */
void spin_us(int64_t us);  /* keeps the CPU */
void nap_us(int64_t us);   /* blocks the OS thread */

/* Polls, blocking the OS thread, until the condition holds. Fails after patience_us(). */
#define WAIT_UNTIL(condition)                                                                      \
    do {                                                                                           \
        int64_t wait_start = now_ns();                                                             \
        while (!(condition)) {                                                                     \
            if (elapsed_us(wait_start) > patience_us())                                            \
                FAIL("timed out waiting until %s", #condition);                                    \
            nap_us(100);                                                                           \
        }                                                                                          \
    } while (0)

/*
 * Random numbers. A process has one seed, BTHREAD_TEST_SEED or else a fresh one, which its first
 * use prints. Each stream number gives its own sequence: use one for each thread.
 */
typedef struct {
    uint64_t state;
} rng_t;

rng_t rng_stream(uint64_t stream);
uint64_t rng_next(rng_t *rng);
uint64_t rng_below(rng_t *rng, uint64_t bound);

/* Children. One that outlives CHILD_TIMEOUT_S is killed, and the test fails. */
enum { CHILD_TIMEOUT_S = 60, CHILD_OUTPUT_MAX = 64 * 1024 };

typedef struct {
    int exit_code; /* -1 if a signal ended it */
    int signal;    /* 0 if it exited */
    /* The start of its standard output and error, as strings. They last until the next child. */
    const char *out;
    const char *err;
} child_t;

/* Forks and calls body(arg); returning from it exits with status 0. */
child_t run_in_child(void (*body)(void *), void *arg);
/* Runs a command; the arguments end with NULL. */
child_t run_program(const char *const argv[]);
/* The absolute path of a built file, such as "examples/treewc". Lasts for 64 calls. */
const char *build_path(const char *relative);

#define CHECK_CHILD_OK(child)                                                                      \
    do {                                                                                           \
        child_t check_child = (child);                                                             \
        if (check_child.exit_code != 0)                                                            \
            FAIL("the child ended with status %d, signal %d: %s", check_child.exit_code,           \
                 check_child.signal, check_child.err);                                             \
    } while (0)

/*
 * Seccomp. Makes system calls fail with `error` in every thread of this process and in its future
 * children, for good. Both return 0 or an errno value.
 */
int deny_syscall(long number, int error);
/* Takes a comma-separated list of io_uring, futex2, membarrier, numa, mbind and madvise. */
int deny_features(const char *names, int error);

#ifdef __cplusplus
}
#endif

#endif
