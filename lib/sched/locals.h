/* What the layers above keep for each bthread, or for each plain pthread: task->locals. */
#ifndef BTU_SCHED_LOCALS_H
#define BTU_SCHED_LOCALS_H

#include "base/clock.h"

/* All but `keytable_pool` starts zeroed. */
struct locals {
    void *keytable;
    void *assigned_data;
    uint64_t io_deadline_ns;
    uint8_t io_deadline_clock;
    bool has_io_deadline;
    uint16_t io_priority;
    uint32_t io_hints;   /* free for lib/io */
    void *keytable_pool; /* from the attr */
};

/* Sets what a bthread that ends with a keytable calls, as itself and before its joiners go on. It
 * may park. A plain pthread's end is not seen here. */
void btu_set_keytable_releaser(void (*release)(struct locals *));

struct ring;
/* The ring of the worker that runs the caller, good until the caller next parks; it may be closed.
 * NULL where parking blocks the thread: on a plain pthread or a BTHREAD_ATTR_PTHREAD bthread. */
struct ring *btu_own_ring(void);

/* Whether other bthreads are ready on the caller's worker, and so wait if the caller blocks. */
bool btu_others_are_ready(void);

/* Lets the worker serve timers, completions and other bthreads if the caller has kept it for more
 * than a millisecond. For calls that could park but did not. It is a load and a branch otherwise.
 */
void btu_yield_if_overdue(void);

#endif
