/* What this kernel's io_uring offers, probed once. */
#ifndef BTU_URING_BACKEND_H
#define BTU_URING_BACKEND_H

#include "base/compiler.h"

#include <liburing.h>

/* Newer than the oldest liburing that the library builds with. */
enum {
    RING_OP_FUTEX_WAITV = 53,
    RING_OP_FTRUNCATE = 55,
    RING_FEATURE_NO_IOWAIT = 1 << 17,
    RING_ENTER_NO_IOWAIT = 1 << 7,
};

/* Kernel threads for a worker's blocking operations, such as fsync. */
enum { RING_IOWQ_THREADS = 16 };

/* Probes, unless that has been done. An errno value only if io_uring is demanded and denied. */
int btu_ring_backend_init(void);

bool btu_ring_backend_is_io_uring(void);
/* The errno value with which the kernel refused io_uring; 0 if it did not, or was not asked. */
int btu_ring_backend_refusal(void);
bool btu_ring_has_opcode(int opcode);

/* Whether a futex wake ends btu_ring_sleep. If not, wakers must call btu_ring_kick. */
bool btu_ring_wakes_by_futex(void);

/* Creates a ring with the library's flags. Returns 0 or an errno value. */
int btu_ring_create(struct io_uring *uring, unsigned submissions, unsigned completions);

#endif
