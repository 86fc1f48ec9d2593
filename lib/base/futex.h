/* The kernel's futex and membarrier calls. All of them keep errno. */
#ifndef BTU_BASE_FUTEX_H
#define BTU_BASE_FUTEX_H

#include "base/clock.h"

struct futex_watch {
    _Atomic uint32_t *word;
    uint32_t expected;
};

enum { FUTEX_WATCH_MAX = 2 };

struct futex_waitv;
/* Describes `count` private words to futex_waitv, the system call or the ring operation. */
void btu_futex_describe(struct futex_waitv *vector, const struct futex_watch *watch,
                        unsigned count);

/* Where this is false, btu_futex_wait sleeps on its first word alone. */
bool btu_futex_has_waitv(void);

/* Sleeps while every word holds its expected value. Returns 0 (perhaps spuriously), EINTR or
 * ETIMEDOUT. */
int btu_futex_wait(const struct futex_watch *watch, unsigned count, struct deadline deadline);

/* Wakes all who sleep on `word`, without reading it: its memory may be gone. */
void btu_futex_wake(_Atomic uint32_t *word);

/* Registers the process on first use; false where the kernel or a filter refuses. */
bool btu_membarrier_is_available(void);

/* A full barrier on every running thread of the process. No effect where it is unavailable. */
void btu_membarrier(void);

#endif
