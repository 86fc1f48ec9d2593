#include "facts.h"

#include "base/futex.h"
#include "numa/guard.h"
#include "numa/memory.h"
#include "uring/backend.h"

#include <linux/membarrier.h>
#include <numaif.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { AMPLE_DESCRIPTORS = 16384, AMPLE_LOCKED_BYTES = 64 << 20 };

static struct feature describe(const char *name, bool available, const char *reason,
                               const char *effect, const char *remedy)
{
    struct feature feature = {name, available, "", effect, remedy};
    (void)snprintf(feature.reason, sizeof feature.reason, "%s", reason);
    return feature;
}

static const char *refusal(int error)
{
    switch (error) {
    case EPERM:
    case EACCES:
        return "denied by a seccomp filter or a system policy (EPERM)";
    case ENOSYS:
        return "not in this kernel, or hidden by a seccomp filter (ENOSYS)";
    default:
        return strerror(error);
    }
}

static struct feature probe_io_uring(void)
{
    int error = btu_ring_backend_refusal();
    const char *remedy =
        "allow io_uring_setup, io_uring_enter and io_uring_register in the seccomp "
        "profile, and check the sysctl kernel.io_uring_disabled";
    if (error == ENOMEM || error == EMFILE)
        remedy = "raise ulimit -l and ulimit -n";
    return describe("io_uring", btu_ring_backend_is_io_uring(),
                    error ? refusal(error) : "turned off by BTHREAD_IO",
                    "I/O runs on helper threads and epoll", error ? remedy : "unset BTHREAD_IO");
}

static struct feature probe_ring_operation(const char *name, bool available, const char *effect,
                                           const char *remedy)
{
    if (!btu_ring_backend_is_io_uring())
        return describe(name, false, "needs io_uring", "see io_uring", "see io_uring");
    return describe(name, available, "not offered by this kernel", effect, remedy);
}

static struct feature probe_futex_waitv(void)
{
    syscall(SYS_futex_waitv, NULL, 0, 0, NULL, 0); /* for its errno */
    const char *reason = refusal(errno);
    return describe("futex_waitv", btu_futex_has_waitv(), reason,
                    "idle workers sleep on a plain futex, and are woken one at a time",
                    "allow futex_waitv in the seccomp profile");
}

static struct feature probe_membarrier(void)
{
    bool refused = syscall(SYS_membarrier, MEMBARRIER_CMD_QUERY, 0, 0) < 0;
    const char *reason = refused ? refusal(errno) : "this kernel lacks the private expedited form";
    return describe("membarrier", btu_membarrier_is_available(), reason,
                    "run queues use locked instructions, so switches cost about twice as much",
                    "allow membarrier in the seccomp profile");
}

static struct feature probe_mbind(void)
{
    size_t size = btu_page_size();
    void *page = btu_node_map(size, 0);
    bool works = page && mbind(page, size, MPOL_LOCAL, NULL, 0, 0) == 0;
    const char *reason = refusal(errno);
    btu_node_unmap(page, size);
    return describe("mbind", works, reason,
                    "pages land on the node that first touches them; harmless on one node",
                    "allow mbind in the seccomp profile (Docker: --cap-add SYS_NICE)");
}

static struct limit read_limit(const char *name, int resource, long long ample, const char *advice)
{
    struct limit limit = {name, UNLIMITED, ""};
    struct rlimit current;
    if (getrlimit(resource, &current) == 0 && current.rlim_cur != RLIM_INFINITY)
        limit.value = (long long)current.rlim_cur;
    if (limit.value != UNLIMITED && limit.value < ample)
        (void)snprintf(limit.advice, sizeof limit.advice, "%s", advice);
    return limit;
}

static struct limit read_map_limit(void)
{
    enum { MANY_STACKS = 1000000 };
    const struct guard_support *guards = btu_guard_support();
    struct limit limit = {"vm.max_map_count", guards->map_limit, ""};
    if (!guards->markers && guards->budget < MANY_STACKS)
        (void)snprintf(limit.advice, sizeof limit.advice,
                       "bthreads beyond %ld pay two system calls a switch for their stack guards; "
                       "'sysctl vm.max_map_count=3000000' lifts that to a million",
                       guards->budget);
    return limit;
}

void gather_facts(struct facts *facts)
{
    bool refused = btu_ring_backend_init() != 0;
    facts->backend = btu_ring_backend_is_io_uring() ? "io_uring" : refused ? "none" : "threads";

    struct feature *feature = facts->features;
    *feature++ = probe_io_uring();
    *feature++ = probe_ring_operation("ring_futex", btu_ring_wakes_by_futex(),
                                      "workers that wait in their ring are woken by an eventfd",
                                      "use Linux 6.7 or later, with futex_waitv allowed");
    *feature++ =
        probe_ring_operation("ring_ftruncate", btu_ring_has_opcode(RING_OP_FTRUNCATE),
                             "bthread_ftruncate runs on a helper thread", "use Linux 6.9 or later");
    *feature++ = probe_futex_waitv();
    *feature++ = probe_membarrier();
    *feature++ = probe_mbind();
    *feature = describe("guard_markers", btu_guard_support()->markers,
                        "MADV_GUARD_INSTALL is not offered by this kernel",
                        "each stack's guard takes two memory mappings",
                        "use Linux 6.13 or later, or raise vm.max_map_count");

    facts->limits[0] = read_limit("RLIMIT_NOFILE", RLIMIT_NOFILE, AMPLE_DESCRIPTORS,
                                  "raise it with 'ulimit -n' to keep more files and sockets open");
    facts->limits[1] = read_limit("RLIMIT_MEMLOCK", RLIMIT_MEMLOCK, AMPLE_LOCKED_BYTES,
                                  "without CAP_IPC_LOCK, I/O buffers beyond it work but are not "
                                  "registered with the rings; raise it with 'ulimit -l'");
    facts->limits[2] = read_map_limit();
}
