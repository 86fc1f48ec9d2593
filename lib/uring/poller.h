/* CALL_READINESS for callers without a ring: one epoll thread, started on demand. */
#ifndef BTU_URING_POLLER_H
#define BTU_URING_POLLER_H

#include "uring/request.h"

/* The request may be done before this returns, with -errno if it cannot be watched. Its events are
 * a hint: they may come from an earlier descriptor that had the same number. */
void btu_poller_submit(struct request *request);

/* Once this returns the request is done, with -ECANCELED unless it already was. */
void btu_poller_cancel(struct request *request);

/* Ends the requests for a socket that has been shut down. If it were closed next, epoll could drop
 * the event before it had been collected. */
void btu_poller_end_waits(int fd);

#endif
