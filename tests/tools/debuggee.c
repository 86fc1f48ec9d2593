/* Parks bthreads in known frames for gdb.sh, or with "spin" keeps them busy for perf.sh. */
#include "support/support.h"

#include <bthread/bthread.h>

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEEP_FRAME __attribute__((noinline))

/* The script must not take this for the library's. */
struct task {
    atomic_int arrived;
} progress;

static bthread_mutex_t held = BTHREAD_MUTEX_INITIALIZER;
static atomic_bool finishing;

KEEP_FRAME void wait_for_lock(void)
{
    volatile int parcel = 4242;
    progress.arrived++;
    bthread_mutex_lock(&held);
    bthread_mutex_unlock(&held);
    CHECK_EQ(parcel, 4242);
}

KEEP_FRAME void *locker_main(void *argument)
{
    wait_for_lock();
    return argument;
}

KEEP_FRAME void *sleeper_main(void *argument)
{
    progress.arrived++;
    bthread_usleep(UINT64_MAX);
    return argument;
}

KEEP_FRAME void ready_for_inspection(void)
{
    finishing = true;
}

/* It runs on the only worker, so the others have parked by the time it sees them arrive. */
KEEP_FRAME void *observer_main(void *crashes)
{
    do
        CHECK_OK(bthread_usleep(100));
    while (progress.arrived < 2);
    ready_for_inspection();
    if (crashes)
        abort();
    return NULL;
}

KEEP_FRAME void spin_inner(void)
{
    for (volatile int step = 0; step < 100000; step++)
        continue;
}

KEEP_FRAME void spin_outer(void)
{
    for (int64_t start = now_ns(); elapsed_us(start) < 200000; bthread_yield())
        spin_inner();
}

KEEP_FRAME void *spinner_main(void *argument)
{
    spin_outer();
    progress.arrived++;
    return argument;
}

static bthread_t start(const char *name, void *(*function)(void *), void *argument)
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    bthread_attr_set_name(&attr, name);
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, &attr, function, argument));
    return id;
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    CHECK_OK(bthread_configure("concurrency", "1"));
    CHECK_OK(bthread_configure("max_spares", "0"));
    if (strcmp(mode, "spin") == 0) {
        bthread_t first = start("first", spinner_main, NULL);
        CHECK_OK(bthread_join(start("second", spinner_main, NULL), NULL));
        return bthread_join(first, NULL);
    }

    bthread_mutex_lock(&held);
    bthread_t locker = start("locker", locker_main, NULL);
    bthread_t sleeper = start("long sleeper", sleeper_main, NULL);
    printf("locker id %llu\n", (unsigned long long)locker);
    (void)fflush(stdout);
    bthread_t observer = start("observer", observer_main, strcmp(mode, "abort") == 0 ? argv : NULL);
    CHECK_OK(bthread_join(observer, NULL));
    bthread_mutex_unlock(&held);
    CHECK_OK(bthread_interrupt(sleeper));
    CHECK_OK(bthread_join(locker, NULL));
    CHECK_OK(bthread_join(sleeper, NULL));
    return !finishing;
}
