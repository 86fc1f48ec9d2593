/* Registered ("fixed") buffers. The process has one numbered set of regions; a ring registers a
 * region when it first transfers to or from it, and does without if the kernel refuses. */
#ifndef BTU_URING_FIXED_H
#define BTU_URING_FIXED_H

#include "base/list.h"

#include <liburing.h>

enum { FIXED_REGIONS = 256, FIXED_REGION_MAX = 1 << 30, FIXED_UNIT = 4096 };

/* A ring's view of the regions. Zero is none. */
struct fixed_table {
    struct list link;
    struct io_uring *uring; /* NULL until the ring has a table in the kernel */
    _Atomic uint8_t state[FIXED_REGIONS];
};

/* Offers whole pages to the rings. Returns the region's number, or -1 if there is no room. */
int btu_fixed_add(void *base, size_t size);
/* Call it before unmapping the region: a ring would go on using the old pages. */
void btu_fixed_remove(int region);

/* Turns a READ or WRITE into its FIXED form, if its buffer lies in a region. */
void btu_fixed_apply(struct fixed_table *table, struct io_uring *uring, struct io_uring_sqe *sqe);

#endif
