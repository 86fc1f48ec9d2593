/* A request is a system call: its number and arguments. A plain pthread or a helper makes the call
 * as it stands, and a ring translates it into an SQE. */
#ifndef BTU_URING_REQUEST_H
#define BTU_URING_REQUEST_H

#include "base/compiler.h"

#include <sys/syscall.h>

/* The two requests that are not system calls. */
enum {
    CALL_READINESS = -1, /* (fd, POLL* mask, is a listener): waits, and gives the events */
    CALL_FUNCTION = -2,  /* (function, argument): stores what it returns over the argument */
};

union argument {
    long number;
    void *pointer;
    const void *input;
    void *(*function)(void *);
};

struct call {
    long number;
    union argument arg[6];
};

#define CALL(call_number, ...) ((struct call){call_number, {__VA_ARGS__}})
#define POINTER(address)                                                                           \
    {                                                                                              \
        .input = (address)                                                                         \
    }

static inline bool call_is_read(const struct call *call)
{
    return call->number == SYS_pread64 || call->number == SYS_preadv2;
}

static inline bool call_is_transfer(const struct call *call)
{
    return call_is_read(call) || call->number == SYS_pwrite64 || call->number == SYS_pwritev2;
}

static inline bool call_waits_on_listener(const struct call *call)
{
    return call->number == SYS_accept4 || (call->number == CALL_READINESS && call->arg[2].number);
}

struct request {
    struct call call;
    long result; /* as the kernel's: -errno on failure */
    /* Called once, on any thread and perhaps under a lock; the executor's last use of the request.
     * -ECANCELED that nobody asked for means that the executor could not take the request. */
    void (*done)(struct request *);
    uint16_t io_priority; /* as ioprio_set(2); 0 is the thread's own */

    /* The executor's. */
    _Atomic bool cancelled;
    struct request *next;
};

/* First in, first out. Zero is empty. */
struct request_queue {
    struct request *first, *last;
};

static inline void request_queue_push(struct request_queue *queue, struct request *request)
{
    request->next = NULL;
    if (queue->first)
        queue->last->next = request;
    else
        queue->first = request;
    queue->last = request;
}

static inline struct request *request_queue_pop(struct request_queue *queue)
{
    struct request *request = queue->first;
    if (request)
        queue->first = request->next;
    return request;
}

static inline void request_complete(struct request *request, long result)
{
    request->result = result;
    request->done(request);
}

/* Makes the call on this thread. Returns its result or -errno, and keeps errno. */
long btu_call(const struct call *call);
/* The same, with the thread's I/O priority changed meanwhile unless `io_priority` is 0. */
long btu_call_at_priority(const struct call *call, int io_priority);

/* Returns 0, or the errno value with which the kernel refuses this thread that priority. */
int btu_check_io_priority(int io_priority);

#endif
