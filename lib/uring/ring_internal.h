/* Shared by ring.c and ring_sleep.c. Whoever calls these holds the lock or has set `asleep`. */
#ifndef BTU_URING_RING_INTERNAL_H
#define BTU_URING_RING_INTERNAL_H

#include "uring/ring.h"

/* A request's user_data is its address. The alarm's operations have odd ones, tethers 0. */
enum { ALARM_TAG = 1, ALARM_ID_STEP = 2 };

/* Submits the prepared SQEs and waits for `wait_for` CQEs. Returns how many SQEs the kernel did not
 * take; those, the last ones, are withdrawn. */
unsigned btu_ring_enter(struct ring *ring, unsigned wait_for, int *error);
void btu_ring_reap(struct ring *ring);
void btu_ring_cancel_id(struct ring *ring, uint64_t user_data);

void btu_alarm_completed(struct ring *ring, uint64_t user_data, int result);
/* Its CQEs are still owed afterwards. */
void btu_alarm_cancel(struct ring *ring);

#endif
