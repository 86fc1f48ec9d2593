/* Eventfds that let another thread end a plain pthread's poll. A few are shared by the process, so
 * that many pthreads do not use up its descriptors. */
#ifndef BTU_IO_BELL_H
#define BTU_IO_BELL_H

#include "base/compiler.h"

struct bell;

/* NULL if none is to be had. */
struct bell *btu_bell_take(void);
/* Nobody may ring it any more. */
void btu_bell_give_back(struct bell *bell);

void btu_bell_ring(struct bell *bell);
/* Blocks until the bell rings, `fd` has one of `events`, a signal or the monotonic deadline. */
void btu_bell_poll(const struct bell *bell, int fd, short events, uint64_t deadline_ns);

#endif
