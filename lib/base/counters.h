/* The event counts behind bthread_stat. A worker writes its own set with plain stores; other
 * threads share one set a CPU. A gauge is counted up and down, perhaps in different sets. */
#ifndef BTU_BASE_COUNTERS_H
#define BTU_BASE_COUNTERS_H

#include "base/compiler.h"

#include <sched.h>

enum counter {
    COUNTER_STARTED,
    COUNTER_FINISHED,
    COUNTER_STEALS_LOCAL,
    COUNTER_STEALS_REMOTE,
    COUNTER_WAKES,
    COUNTER_RESCUES,
    COUNTER_MISSED_WAKES,
    COUNTER_IO_RING,
    COUNTER_IO_INLINE,
    COUNTER_IO_HELPER,
    COUNTER_IO_INFLIGHT,
    COUNTER_REGISTERED_BYTES,
    COUNTER_KINDS
};

struct counters {
    _Atomic int64_t value[COUNTER_KINDS];
} CACHE_ALIGNED;

/* From now on btu_count adds to `counters` when this thread calls it. */
void btu_counters_adopt(struct counters *counters);

void btu_count(enum counter counter, int64_t amount);
/* Counts for the node of `cpu`, wherever the caller is. */
void btu_count_on_cpu(int cpu, enum counter counter, int64_t amount);

/* The sum of the shared sets of `cpus`; NULL means all. */
int64_t btu_counters_shared_sum(const cpu_set_t *cpus, enum counter counter);
void btu_counters_reset(void);

#endif
