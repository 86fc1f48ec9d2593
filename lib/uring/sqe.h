/* From a system call to the SQE that does the same. */
#ifndef BTU_URING_SQE_H
#define BTU_URING_SQE_H

#include "uring/request.h"

struct io_uring_sqe;

/* Whether this kernel's ring can make the call. */
bool btu_sqe_exists(const struct call *call);
void btu_sqe_prepare(struct io_uring_sqe *sqe, const struct request *request);

#endif
