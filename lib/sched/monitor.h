/* The monitor thread. It ticks while any worker is awake, and does the duties of those that are
 * stuck in one task. It sleeps for good once all are parked: it stores ASLEEP and then reads their
 * statuses, while whoever wakes a worker stores its status and then calls btu_monitor_rouse. */
#ifndef BTU_SCHED_MONITOR_H
#define BTU_SCHED_MONITOR_H

#include <stdbool.h>

/* Under the runtime's lock. Returns 0 or EAGAIN. */
int btu_monitor_start(void);
bool btu_monitor_is_started(void);

void btu_monitor_rouse(void);
void btu_monitor_stop(void);
void btu_monitor_forget(void);

#endif
