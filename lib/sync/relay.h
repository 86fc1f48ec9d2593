/* Unparks the claimed waiters of one object one after another: each, as it resumes, makes the next
 * ready, behind whatever has become ready meanwhile.
 *
 * The relays are a fixed table, found by the object's address alone, so the object may be freed at
 * any time. A waiter is unparked at once if its relay is busy with another object, or if it might
 * be slower to get a worker than the others: it is pinned, bound, of low priority or another tag.
 */
#ifndef BTU_SYNC_RELAY_H
#define BTU_SYNC_RELAY_H

#include "sync/waitq.h"

/* The `amount` of a waiter that must call btu_relay_pass_on as soon as its park returns. */
enum { RELAY_RUNNER = 1 };

void btu_relay_wake(const void *object, struct waiter *waiter);
void btu_relay_pass_on(const void *object);

#endif
