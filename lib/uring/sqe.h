/* From a system call to the SQE that does the same. */
#ifndef BTU_URING_SQE_H
#define BTU_URING_SQE_H

#include "uring/request.h"

struct futex_waitv;
struct io_uring_sqe;

/* Whether this kernel's ring can make the call. */
bool btu_sqe_exists(const struct call *call);
void btu_sqe_prepare(struct io_uring_sqe *sqe, const struct request *request);

/* A request outlives its process by some milliseconds and keeps its file open, so the next server
 * could not bind a listener's address. But since Linux 6.16, an exit cancels a chain that holds a
 * wait on a private futex, and waits for it. This links one behind `head`. It never sleeps, and its
 * CQE has no user_data. `word` must last until submission. */
void btu_sqe_tether(struct io_uring_sqe *head, struct io_uring_sqe *sqe, struct futex_waitv *word);

#endif
