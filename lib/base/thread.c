#include "base/thread.h"

#include <signal.h>

static sigset_t users_mask;

void btu_thread_remember_signal_mask(void)
{
    pthread_sigmask(SIG_SETMASK, NULL, &users_mask);
    sigdelset(&users_mask, SIGSEGV);
}

static sigset_t mask_of(enum thread_role role)
{
    sigset_t mask = users_mask;
    if (role == THREAD_IS_INTERNAL)
        sigfillset(&mask);
    return mask;
}

void btu_thread_set_role(enum thread_role role)
{
    sigset_t mask = mask_of(role);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
}

int btu_thread_start(pthread_t *thread, enum thread_role role, void *(*function)(void *),
                     void *argument)
{
    sigset_t mask = mask_of(role);
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setguardsize(&attr, THREAD_GUARD_SIZE);
    int error = pthread_attr_setsigmask_np(&attr, &mask);
    if (!error)
        error = pthread_create(thread, &attr, function, argument);
    pthread_attr_destroy(&attr);
    return error;
}
