/* Calls that wait only for a disk. Nothing ends them early, and an interrupt stays pending. Callers
 * that would block their thread by parking make the call themselves. */
#ifndef BTU_IO_DISK_H
#define BTU_IO_DISK_H

#include "io/descriptor.h"

/* Parks while the ring, or else a helper, makes the call. `access` is NULL for a call by name. */
long btu_disk_call(struct access *access, const struct call *call);

/* Parks while the caller's ring makes a call that cannot wait long. -ECANCELED if it did not. */
long btu_ring_call(struct access *access, struct ring *ring, const struct call *call);

/* Makes the call on this thread, unless such a call on the descriptor has lately blocked. */
bool btu_disk_call_while_fast(struct access *access, const struct call *call, long *result);

/* On this thread, at the caller's I/O priority. */
long btu_inline_call(const struct call *call);

/* On a helper that may be kept for ever. Returns 0, or an errno value if no thread can start. */
int btu_unbounded_call(struct call *call, long *result);

#endif
