/* Linked into every suite: what Criterion needs in order to run under the sanitizers. */
#include "base/sanitizer.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Tests ask for impossible sizes on purpose. */
UNSANITIZED const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

#if BTU_ASAN
/*
 * Criterion's runner, the parent of the tests' processes, leaks its record of a timeout when tests
 * with different ones overlap. It runs no test itself, so leaks are looked for only in its workers.
 */
static bool is_runner;

__attribute__((constructor)) static void tell_runner_from_worker(void)
{
    is_runner = getenv("BXFI_MAP") == NULL;
}

int __lsan_is_turned_off(void)
{
    return is_runner;
}
#endif

/* Halting makes Criterion name the test. Its own threads would rule out threads in a child. */
UNSANITIZED const char *__tsan_default_options(void)
{
    return "allocator_may_return_null=1:halt_on_error=1:die_after_fork=0:atexit_sleep_ms=0";
}

#if BTU_TSAN
/*
 * ThreadSanitizer knows a thread by its pthread_t, an address in its stack, and in a forked child
 * still lists the parent's. So the child's threads must not get those stacks: they ask for larger
 * ones, and the tests' processes never unmap an old one.
 */
static void outgrow_parents_stacks(void)
{
    pthread_attr_t attr;
    size_t size;
    pthread_getattr_default_np(&attr);
    pthread_attr_getstacksize(&attr, &size);
    pthread_attr_setstacksize(&attr, size + (1 << 20));
    pthread_setattr_default_np(&attr);
    pthread_attr_destroy(&attr);
}

__attribute__((constructor)) static void allow_threads_after_fork(void)
{
    setenv("GLIBC_TUNABLES", "glibc.pthread.stack_cache_size=0x1000000000", 0);
    pthread_atfork(NULL, NULL, outgrow_parents_stacks);
}
#endif

#if BTU_TSAN && defined(__x86_64__)
/*
 * Criterion maps its shared memory at 0x200000000000 + (rand_r() << 24), nearly all of which is
 * ThreadSanitizer's own. Steer it to the 256 GiB that lie free below the executable.
 */
int rand_r(unsigned *seed)
{
    enum { FIRST = (0x550000000000 - 0x200000000000) >> 24, COUNT = 1 << 14 };
    int (*libc_rand_r)(unsigned *) = dlsym(RTLD_NEXT, "rand_r");
    int number = libc_rand_r(seed);

    Dl_info caller;
    if (dladdr(__builtin_return_address(0), &caller) && strstr(caller.dli_fname, "libcriterion"))
        return FIRST + number % COUNT;
    return number;
}
#endif
