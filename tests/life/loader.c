/* loader LIBRARY: opens the shared library, uses it, and closes it while a bthread runs; twice. */
#include "support/support.h"

#include <bthread/bthread.h>
#include <dlfcn.h>

static __typeof__(bthread_usleep) *sleep_us;
static _Atomic int ticks;

static void *tick(void *unused)
{
    for (int i = 0; i < 20; i++) {
        CHECK_OK(sleep_us(100));
        ticks++;
    }
    return unused;
}

static void *find(void *library, const char *name)
{
    void *symbol = library ? dlsym(library, name) : NULL;
    if (!symbol)
        FAIL("%s", dlerror());
    return symbol;
}

int main(int argc, char **argv)
{
    CHECK_EQ(argc, 2);
    for (int round = 1; round <= 2; round++) {
        void *library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        __typeof__(bthread_start_background) *start =
            find(library, "bthread_uring_bthread_start_background");
        sleep_us = find(library, "bthread_uring_bthread_usleep");
        bthread_t id;
        CHECK_OK(start(&id, NULL, tick, NULL));
        CHECK_OK(dlclose(library));
        WAIT_UNTIL(ticks == 20 * round);
    }
    return 0;
}
