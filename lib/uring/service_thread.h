/* The threads that this layer starts. */
#ifndef BTU_URING_SERVICE_THREAD_H
#define BTU_URING_SERVICE_THREAD_H

#include <pthread.h>

/* As pthread_create, with every signal blocked. A NULL `thread` detaches it. */
int btu_start_service_thread(pthread_t *thread, void *(*function)(void *), void *argument);

/* Names the calling thread, and frees it of the CPUs that it inherited from a worker. */
void btu_settle_service_thread(const char *name);

#endif
