/* Threads that make blocking calls for others. They start on demand and then stay. */
#ifndef BTU_URING_HELPERS_H
#define BTU_URING_HELPERS_H

#include "uring/request.h"

/* Each pool has threads of its own, so that none can hold up or starve another. */
enum helper_pool {
    HELPERS_FOR_IO,
    HELPERS_FOR_FUNCTIONS, /* bthread_run_blocking */
    HELPERS_FOR_LOW_IO,
    HELPERS_FOR_LOW_FUNCTIONS,
    HELPER_POOLS
};

enum { HELPERS_MAX = 64, LOW_HELPERS_MAX = 8 };

/* Queues the request. Returns 0, or an errno value if the pool has no thread and can start none. */
int btu_helpers_submit(enum helper_pool which, struct request *request);

#endif
