#include "uring/service_thread.h"

#include "numa/topology.h"

#include <signal.h>

int btu_start_service_thread(pthread_t *thread, void *(*function)(void *), void *argument)
{
    sigset_t all, previous;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &previous);
    pthread_t started;
    int error = pthread_create(&started, NULL, function, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error)
        return error;
    if (thread)
        *thread = started;
    else
        pthread_detach(started);
    return 0;
}

void btu_settle_service_thread(const char *name)
{
    pthread_setname_np(pthread_self(), name);
    btu_topology_unpin();
}
