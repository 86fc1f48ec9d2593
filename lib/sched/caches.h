/* Emptying the workers' caches. After a burst that ended in no order, each cached record keeps a
 * whole slab from being trimmed; and only its owner may touch a cache. */
#ifndef BTU_SCHED_CACHES_H
#define BTU_SCHED_CACHES_H

#include "sched/types.h"

/* The monitor: asks each worker that has run anything since it was last asked. */
void btu_request_empty_caches(void);

/* In the worker's scheduler context. */
void btu_empty_caches(struct worker *worker);

#endif
