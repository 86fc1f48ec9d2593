/* Blocking behaviour for sockets, pipes and terminals: try without blocking, wait, try again. */
#ifndef BTU_IO_STREAM_H
#define BTU_IO_STREAM_H

#include "io/descriptor.h"

#include <poll.h>

enum direction { READS, WRITES };

/* Lasts for one public call, which may take several steps. */
struct stream {
    struct access *access;
    enum direction direction;
    bool may_wait;           /* O_NONBLOCK has been found clear, or does not matter */
    struct deadline timeout; /* of SO_RCVTIMEO or SO_SNDTIMEO; then valid */
};

static inline short stream_events(const struct stream *stream)
{
    return stream->direction == READS ? POLLIN : POLLOUT;
}

struct step {
    struct call attempt; /* gives -EAGAIN rather than block */
    /* Makes the attempt, where a plain system call will not do. */
    long (*try_it)(struct stream *, const struct step *);
    const struct call *in_ring; /* does the same in a ring, waiting there; or NULL */
};

/* The first result other than -EAGAIN, or what ended the wait. -EAGAIN itself if the descriptor is
 * non-blocking or its timeout has passed. */
long btu_stream_step(struct stream *stream, const struct step *step, struct deadline deadline);

/* Lets the stream wait whatever its mode, for as long as the socket's timeout allows. */
void btu_stream_allow_waiting(struct stream *stream);

/* An attempt for a call that has no non-blocking form: it is made once poll says that it will not
 * block. Only another process can then get in between. */
long btu_call_if_ready(struct stream *stream, const struct call *call);

/* The caller's ring, if it serves enough requests for a system call to be worth sharing. */
struct ring *btu_busy_ring(const struct access *access);

/* poll without waiting: the number that are ready, or -errno. No signal ends it. */
long btu_poll_now(struct pollfd *fds, nfds_t count);

/* An int socket option of SOL_SOCKET, or -errno. */
long btu_socket_option(int fd, int option);
bool btu_is_listener(int fd);

/* What goes through a pipe or socket orders memory. ThreadSanitizer sees that only in libc. */
void btu_stream_publish(void);
void btu_stream_observe(void);

#endif
