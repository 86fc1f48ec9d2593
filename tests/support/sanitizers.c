/* Linked into every suite: what Criterion needs in order to run under the sanitizers. */
#include "base/sanitizer.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* Tests ask for impossible sizes on purpose. */
UNSANITIZED const char *__asan_default_options(void)
{
    return "allocator_may_return_null=1";
}

/* Halting makes Criterion name the test. Its own threads would rule out threads in a child. */
UNSANITIZED const char *__tsan_default_options(void)
{
    return "allocator_may_return_null=1:halt_on_error=1:die_after_fork=0";
}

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
