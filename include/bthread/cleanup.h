/* pthread_cleanup_push and pthread_cleanup_pop for bthreads. <bthread/bthread.h> includes this.
 *
 * Where exceptions are off, as they are in C by default, glibc lists the handlers by OS thread,
 * which bthreads share and leave. There the two macros are replaced by ones that list them by
 * bthread. */
#ifndef BTHREAD_URING_CLEANUP_H
#define BTHREAD_URING_CLEANUP_H

#include <pthread.h>

#include <bthread/linkage.h>

BTHREAD_BEGIN_DECLS

/* For the macros below. */
void bthread_cleanup_register(struct _pthread_cleanup_buffer *record, void (*routine)(void *),
                              void *arg) BTHREAD_LINK(bthread_cleanup_register);
void bthread_cleanup_unregister(struct _pthread_cleanup_buffer *record, int execute)
    BTHREAD_LINK(bthread_cleanup_unregister);

BTHREAD_END_DECLS

#ifndef __EXCEPTIONS
#undef pthread_cleanup_push
#undef pthread_cleanup_pop
/* clang-format off */
#define pthread_cleanup_push(routine, arg)                          \
    do {                                                            \
        struct _pthread_cleanup_buffer bthread_cleanup_record_;     \
        bthread_cleanup_register(&bthread_cleanup_record_, routine, arg); \
        do {
#define pthread_cleanup_pop(execute)                                \
            (void)0; /* a label may come just before */             \
        } while (0);                                                \
        bthread_cleanup_unregister(&bthread_cleanup_record_, execute); \
    } while (0)
/* clang-format on */
#endif

#endif
