/* A user's program, for build_modes.sh: what depends on how such a program is compiled. */
#include <bthread/bthread.h>
#include <bthread/numa.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { THREADS = 4, ROUNDS = 50 };

static void require(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "not so: %s\n", what);
        abort();
    }
}

/* Changes OS thread between two uses of errno that a compiler would like to share an address. */
static void *use_errno_across_moves(void *number)
{
    int own = 1000 + (int)(intptr_t)number;
    bthread_t self = bthread_self();
    for (int round = 0; round < ROUNDS; round++) {
        long thread = syscall(SYS_gettid);
        int other_node = !bthread_self_node();
        errno = own;
        require(bthread_migrate(other_node, BTHREAD_NODE_BIND) == 0, "it can migrate");
        require(errno == own, "errno moves with the bthread");
        require(syscall(SYS_gettid) != thread, "it is on another OS thread");
        require(bthread_self() == self, "it is still itself");
        require(close(-1) == -1 && errno == EBADF, "errno is the one that libc sets");
        require(bthread_getattr(0, &(bthread_attr_t){0}) == -1 && errno == EINVAL,
                "errno is the one that the library sets");
    }
    return NULL;
}

static void count_cleanup(void *count)
{
    ++*(int *)count;
}

/* Without -fexceptions, glibc keeps these handlers in a list that belongs to the OS thread. */
static void *exit_through_handlers(void *count)
{
    pthread_cleanup_push(count_cleanup, count);
    bthread_migrate(!bthread_self_node(), BTHREAD_NODE_BIND);
    pthread_cleanup_push(count_cleanup, count);
    bthread_usleep(100);
    bthread_exit(NULL);
    pthread_cleanup_pop(0);
    pthread_cleanup_pop(0);
    return NULL;
}

static void *pop_and_exit(void *count)
{
    pthread_cleanup_push(count_cleanup, count);
    pthread_cleanup_push(count_cleanup, count);
    pthread_cleanup_pop(1);
    pthread_cleanup_push(count_cleanup, count);
    pthread_cleanup_pop(0);
    if (bthread_self())
        bthread_exit(NULL);
    pthread_exit(NULL);
    pthread_cleanup_pop(0);
    return NULL;
}

static void use_handlers_of_other_callers(void)
{
    int cleanups = 0;
    pthread_t plain;
    bthread_t stackless;
    require(!pthread_create(&plain, NULL, pop_and_exit, &cleanups) && !pthread_join(plain, NULL) &&
                cleanups == 2,
            "pthread_exit runs cleanup handlers too");
    require(!bthread_start_background(&stackless, &BTHREAD_ATTR_PTHREAD, pop_and_exit, &cleanups) &&
                !bthread_join(stackless, NULL) && cleanups == 4,
            "a stackless bthread has handlers too");
}

int main(void)
{
    /* Two simulated nodes over the same CPUs, so that a move can be demanded. */
    require(bthread_configure("topology", "0-1023;0-1023") == 0, "nodes can be simulated");
    require(bthread_configure("concurrency", "2") == 0, "each can have a worker");

    bthread_t movers[THREADS], leavers[THREADS];
    int cleanups[THREADS] = {0};
    for (intptr_t i = 0; i < THREADS; i++) {
        require(
            !bthread_start_background(&movers[i], NULL, use_errno_across_moves, (void *)i) &&
                !bthread_start_background(&leavers[i], NULL, exit_through_handlers, &cleanups[i]),
            "bthreads start");
    }
    for (int i = 0; i < THREADS; i++) {
        require(!bthread_join(movers[i], NULL) && !bthread_join(leavers[i], NULL), "bthreads end");
        require(cleanups[i] == 2, "bthread_exit runs the bthread's own cleanup handlers");
    }
    use_handlers_of_other_callers();
    return 0;
}
