/* Starting the library's pthreads. */
#ifndef BTU_BASE_THREAD_H
#define BTU_BASE_THREAD_H

#include <pthread.h>

enum thread_role {
    THREAD_RUNS_USER_CODE, /* has the signal mask of the thread that started the runtime */
    THREAD_IS_INTERNAL,    /* blocks all signals */
};

enum { THREAD_GUARD_SIZE = 64 * 1024 };

void btu_thread_remember_signal_mask(void);
void btu_thread_set_role(enum thread_role role);

/* Returns 0 or an errno value. */
int btu_thread_start(pthread_t *thread, enum thread_role role, void *(*function)(void *),
                     void *argument);

#endif
