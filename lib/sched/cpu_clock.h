/* task->cpu_ns. Reading a CPU clock costs as much as thirty switches, so the monitor estimates it,
 * a tick at a time, until the bthread first asks; from then on it is measured at every switch.
 * While such a task runs, the field holds its time less its thread's. */
#ifndef BTU_SCHED_CPU_CLOCK_H
#define BTU_SCHED_CPU_CLOCK_H

#include "sched/task.h"

/* The time is kept above this bit. */
enum { CPU_CLOCK_MEASURED = 1, CPU_CLOCK_UNIT = 2 };

static inline uint64_t thread_cpu_units(void)
{
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) * CPU_CLOCK_UNIT;
}

static inline void cpu_clock_resume(struct task *self)
{
    add_exclusive(&self->cpu_ns, -thread_cpu_units());
}

static inline void cpu_clock_pause(struct task *self)
{
    add_exclusive(&self->cpu_ns, thread_cpu_units());
}

/* By the monitor, for a task that it saw running. */
static inline void cpu_clock_estimate(struct task *task, uint64_t ns)
{
    uint64_t seen = load_relaxed(&task->cpu_ns);
    if (!(seen & CPU_CLOCK_MEASURED) && (load_relaxed(&task->state) & TASK_LIVE))
        atomic_compare_exchange_strong(&task->cpu_ns, &seen, seen + ns * CPU_CLOCK_UNIT);
}

static inline uint64_t cpu_clock_read(struct task *self)
{
    if (!(self->care & CARE_CPU_CLOCK)) {
        self->care |= CARE_CPU_CLOCK;
        atomic_fetch_or(&self->cpu_ns, CPU_CLOCK_MEASURED);
        cpu_clock_resume(self);
    }
    return (load_relaxed(&self->cpu_ns) + thread_cpu_units()) / CPU_CLOCK_UNIT;
}

#endif
