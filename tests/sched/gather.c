/* The states of a disk host, set by hand: real ones last for a few milliseconds at most. */
#include "sched/gather.h"
#include "sched/helpers.h"

#include <bthread/io.h>
#include <fcntl.h>
#include <unistd.h>

enum { SYNCS = 20 };

static _Atomic long synced;

static void *sync_repeatedly(void *unused)
{
    int fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
    for (int i = 0; i < SYNCS; i++, synced++)
        CHECK_ERRNO(bthread_fsync(fd), EINVAL);
    CHECK_OK(close(fd));
    return unused;
}

/* Keeps the loads low, so that the host always seems to have room. */
static void *block_as_host(void *unused)
{
    struct worker *host = btu_this_worker;
    store_relaxed(&host->host_until, NEVER);
    store_release(&host->group->disk_host, host);
    bthread_t id = start(sync_repeatedly, NULL);
    for (; synced < SYNCS; nap_us(50))
        for (int i = 0; i < runtime_worker_count(); i++)
            store_relaxed(&btu_runtime.workers[i]->load, 0);
    join(id);
    return unused;
}

Test(gather, a_task_taken_from_a_blocked_host_is_not_passed_back, .timeout = 60)
{
    use_workers(2);
    CHECK_OK(bthread_configure("max_spares", "0"));
    join(start_flagged(BTHREAD_PINNED, block_as_host, NULL));
    CHECK_EQ(synced, SYNCS);
}

static void *outlast_window(void *unused)
{
    struct worker *host = btu_this_worker;
    uint64_t searchers_poll = monotonic_ns();
    store_relaxed(&host->keeps_backlog_until, searchers_poll + 100 * MICROSECOND);
    CHECK(keeps_backlog(host, searchers_poll));
    CHECK_OK(bthread_usleep(100));
    CHECK(!keeps_backlog(host, searchers_poll));
    return unused;
}

Test(gather, a_backlog_is_not_overlooked_by_an_earlier_clock, .timeout = 60)
{
    use_workers(1);
    run(outlast_window, NULL);
}
