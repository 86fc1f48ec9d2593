#include "uring/backend.h"

#include "base/futex.h"
#include "base/sanitizer.h"
#include "base/settings.h"
#include "base/thread.h"
#include "base/valgrind.h"

#include <pthread.h>
#include <stdlib.h>

enum { OPCODES = 64 };

static _Atomic uint64_t opcodes; /* a bit for each that the kernel has */
static _Atomic int refusal;
static _Atomic bool probed, in_use;

int btu_ring_create(struct io_uring *uring, unsigned submissions, unsigned completions)
{
    /* Not SINGLE_ISSUER or DEFER_TASKRUN: the monitor must be able to serve a stuck worker. */
    struct io_uring_params params = {
        .flags = IORING_SETUP_COOP_TASKRUN | IORING_SETUP_TASKRUN_FLAG | IORING_SETUP_SUBMIT_ALL |
                 IORING_SETUP_CQSIZE,
        .cq_entries = completions,
    };
    int error = -io_uring_queue_init_params(submissions, uring, &params);
    if (!error) {
        sanitizer_ignore_history(uring->sq.ring_ptr, uring->sq.ring_sz);
        sanitizer_ignore_history(uring->sq.sqes, params.sq_entries * sizeof *uring->sq.sqes);
    }
    return error;
}

/* A filter may deny any one of the three system calls, so this tries them all. */
static int probe_ring(struct io_uring *uring)
{
    struct io_uring_probe *probe =
        calloc(1, sizeof(*probe) + OPCODES * sizeof(struct io_uring_probe_op));
    if (!probe)
        return ENOMEM;
    int result = io_uring_register_probe(uring, probe, OPCODES);
    if (result >= 0)
        result = io_uring_get_events(uring);
    uint64_t found = 0;
    for (int opcode = 0; result >= 0 && opcode < OPCODES; opcode++)
        if (io_uring_opcode_supported(probe, opcode))
            found |= UINT64_C(1) << opcode;
    store_relaxed(&opcodes, found);
    free(probe);
    return result < 0 ? -result : 0;
}

static void *probe_kernel(void *unused)
{
    struct io_uring uring;
    int error = btu_ring_create(&uring, 1, 2);
    if (!error) {
        error = probe_ring(&uring);
        io_uring_queue_exit(&uring);
    }
    store_relaxed(&refusal, error);
    return unused;
}

/* Closing a ring interrupts a later blocking call of the thread that made it, so the probe gets a
 * thread of its own if it can. */
static void probe_apart(void)
{
    pthread_t thread;
    if (btu_thread_start(&thread, THREAD_IS_INTERNAL, probe_kernel, NULL) == 0)
        pthread_join(thread, NULL);
    else
        probe_kernel(NULL);
}

static void forget_probe(void)
{
    store_relaxed(&probed, false); /* a child may have a filter or settings of its own */
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_probe);
}

int btu_ring_backend_init(void)
{
    enum io_mode wanted = btu_settings()->io;
    /* Valgrind cannot see what a ring writes, and would call that memory uninitialised. */
    bool tries = wanted == IO_URING || (wanted == IO_AUTO && !RUNNING_ON_VALGRIND);
    if (tries && !load_acquire(&probed)) {
        probe_apart();
        store_release(&probed, true);
    }
    store_relaxed(&in_use, tries && !load_relaxed(&refusal));
    return wanted == IO_URING ? load_relaxed(&refusal) : 0;
}

bool btu_ring_backend_is_io_uring(void)
{
    return load_relaxed(&in_use);
}

int btu_ring_backend_refusal(void)
{
    return load_relaxed(&refusal);
}

bool btu_ring_has_opcode(int opcode)
{
    return (load_relaxed(&opcodes) >> opcode) & 1;
}

bool btu_ring_wakes_by_futex(void)
{
    return !btu_ring_backend_is_io_uring() ||
           (btu_ring_has_opcode(RING_OP_FUTEX_WAITV) && btu_futex_has_waitv());
}
