/* What the monitor does for workers that are stuck in one task. */
#ifndef BTU_SCHED_RESCUE_H
#define BTU_SCHED_RESCUE_H

#include <stdint.h>

void btu_rescue_tick(uint64_t now, uint64_t since_last_tick);

#endif
