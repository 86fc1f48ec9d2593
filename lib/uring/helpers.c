#include "uring/helpers.h"

#include "base/futex.h"
#include "base/thread.h"
#include "numa/topology.h"

#include <stdlib.h>

struct helper {
    _Atomic uint32_t has_request; /* its futex */
    struct request *request;
    struct helper *next_idle;
    enum thread_role role;
};

struct helper_threads {
    pthread_mutex_t lock;
    struct request_queue queue;
    struct helper *idle; /* the most recently used first: its caches are warm */
    unsigned threads;
} CACHE_ALIGNED;

static struct helper_threads pools[HELPER_POOLS]; /* a zeroed mutex is PTHREAD_MUTEX_INITIALIZER */
static unsigned forks; /* that lie between the first process and this one */

static unsigned thread_limit(enum helper_pool which)
{
    return which == HELPERS_FOR_IO || which == HELPERS_FOR_FUNCTIONS ? HELPERS_MAX
                                                                     : LOW_HELPERS_MAX;
}

/* Processes that a function starts inherit the signal mask. No handler may end other calls. */
static void assume_role_for(struct helper *self, const struct request *request)
{
    enum thread_role role =
        request->call.number == CALL_FUNCTION ? THREAD_RUNS_USER_CODE : THREAD_IS_INTERNAL;
    if (role != self->role)
        btu_thread_set_role(role);
    self->role = role;
}

static void perform(struct request *request)
{
    union argument *arg = request->call.arg;
    if (request->call.number == CALL_FUNCTION) {
        unsigned forks_before = forks;
        arg[1].pointer = arg[0].function(arg[1].pointer);
        if (forks != forks_before)
            exit(0); /* the function has forked, and this is the child */
        request->result = 0;
    } else {
        request->result = btu_call_at_priority(&request->call, request->io_priority);
    }
}

/* Returns a queued request, or else makes the helper idle. */
static struct request *take_or_idle(struct helper_threads *pool, struct helper *self)
{
    pthread_mutex_lock(&pool->lock);
    struct request *request = request_queue_pop(&pool->queue);
    if (!request) {
        store_relaxed(&self->has_request, 0);
        self->next_idle = pool->idle;
        pool->idle = self;
    }
    pthread_mutex_unlock(&pool->lock);
    return request;
}

static struct request *await_request(struct helper *self)
{
    while (!load_acquire(&self->has_request))
        btu_futex_wait(&(struct futex_watch){&self->has_request, 0}, 1, NO_DEADLINE);
    return self->request;
}

static void *helper_main(void *pool)
{
    pthread_detach(pthread_self());
    pthread_setname_np(pthread_self(), "bthread-helper");
    btu_topology_unpin();
    struct helper self = {.role = THREAD_IS_INTERNAL};
    struct request *next = take_or_idle(pool, &self);
    for (;;) {
        struct request *request = next ? next : await_request(&self);
        assume_role_for(&self, request);
        perform(request);
        /* Idle first, so that a caller who comes straight back does not start another thread. */
        next = take_or_idle(pool, &self);
        request->done(request);
    }
    return NULL;
}

int btu_helpers_submit(enum helper_pool which, struct request *request)
{
    struct helper_threads *pool = &pools[which];
    int error = 0;
    pthread_mutex_lock(&pool->lock);
    struct helper *helper = pool->idle;
    if (helper) {
        pool->idle = helper->next_idle;
    } else {
        if (pool->threads < thread_limit(which)) {
            error = btu_thread_start(&(pthread_t){0}, THREAD_IS_INTERNAL, helper_main, pool);
            pool->threads += !error;
        }
        if (pool->threads)
            request_queue_push(&pool->queue, request);
    }
    bool accepted = pool->threads != 0;
    pthread_mutex_unlock(&pool->lock);
    if (helper) {
        helper->request = request;
        store_release(&helper->has_request, 1);
        btu_futex_wake(&helper->has_request);
    }
    return accepted ? 0 : error;
}

static void forget_helpers(void)
{
    forks++;
    for (int which = 0; which < HELPER_POOLS; which++)
        pools[which] = (struct helper_threads){.lock = PTHREAD_MUTEX_INITIALIZER};
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_helpers);
}
