#include "base/counters.h"

static struct counters shared[CPU_SETSIZE];
static _Thread_local struct counters *own;

void btu_counters_adopt(struct counters *counters)
{
    own = counters;
}

void btu_count_on_cpu(int cpu, enum counter counter, int64_t amount)
{
    atomic_fetch_add_explicit(&shared[(unsigned)cpu % CPU_SETSIZE].value[counter], amount,
                              memory_order_relaxed);
}

OPAQUE void btu_count(enum counter counter, int64_t amount)
{
    if (own)
        add_exclusive(&own->value[counter], amount);
    else
        btu_count_on_cpu(sched_getcpu(), counter, amount);
}

int64_t btu_counters_shared_sum(const cpu_set_t *cpus, enum counter counter)
{
    int64_t sum = 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (!cpus || CPU_ISSET(cpu, cpus))
            sum += load_relaxed(&shared[cpu].value[counter]);
    return sum;
}

void btu_counters_reset(void)
{
    own = NULL;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        for (int counter = 0; counter < COUNTER_KINDS; counter++)
            if (load_relaxed(&shared[cpu].value[counter])) /* leaves unused pages untouched */
                store_relaxed(&shared[cpu].value[counter], 0);
}
