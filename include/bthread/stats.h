/* Counters, and a dump of the live bthreads. Calls return 0 or an errno value. */
#ifndef BTHREAD_URING_STATS_H
#define BTHREAD_URING_STATS_H

#include <bthread/numa.h>

BTHREAD_BEGIN_DECLS

/* Reads a counter, such as "ready", "live" or "switches". BTHREAD_NODE_ANY sums the nodes.
 * EINVAL for an unknown name or node. */
int bthread_stat(const char *name, int node, uint64_t *value) BTHREAD_LINK(bthread_stat);
/* Writes each live bthread's id, name, node, wait reason and backtrace to fd. */
int bthread_dump(int fd) BTHREAD_LINK(bthread_dump);

BTHREAD_END_DECLS

#endif
