/* Users' timers. Their deadlines are kept by the workers; their callbacks run one at a time on a
 * pthread of their own, so that a slow one holds up no bthread, even with a single worker. */
#ifndef BTU_SCHED_CALLBACKS_H
#define BTU_SCHED_CALLBACKS_H

#include <stdbool.h>

void btu_callbacks_before_fork(void);
void btu_callbacks_after_fork(bool in_child);

#endif
