/* The scheduler's shared types. A tag has a group on each node; a group has workers. */
#ifndef BTU_SCHED_TYPES_H
#define BTU_SCHED_TYPES_H

#include "base/counters.h"
#include "base/spin.h"
#include "numa/pool.h"
#include "numa/stack.h"
#include "numa/topology.h"
#include "sched/inbox.h"
#include "sched/run_queue.h"
#include "sched/timers.h"
#include "uring/ring.h"

#include <pthread.h>

/* Twice BTHREAD_MAX_CONCURRENCY: as many spares again. */
enum { MAX_WORKERS = 2048, WORKER_SET_WORDS = MAX_WORKERS / 64 };

/* A task goes straight into a worker's ordinary lane iff their routes are equal. */
enum {
    ROUTE_TAG_MASK = 0x3fff,
    ROUTE_OFF_DUTY = 0x4000, /* workers only */
    ROUTE_SPECIAL = 0x8000,  /* tasks only */
    ROUTE_NOWHERE = 0xffff,  /* the parent's tasks, in a forked child */
};

enum worker_status {
    WORKER_RUNNING,
    WORKER_SPINNING,
    WORKER_NAPPING, /* this and those below are asleep */
    WORKER_PARKED,
    WORKER_IN_RESERVE, /* a spare that is off duty, or a worker that has ended */
};

/* The Itanium C++ ABI's __cxa_eh_globals. */
struct exception_state {
    void *caught;
    unsigned uncaught;
};

/* What the monitor remembers of a worker. */
struct worker_watch {
    uint64_t switches;
    uint64_t cpu_ns, cpu_read_at;
    uint64_t activity_when_emptied; /* see caches.h */
    unsigned stalled_ticks;         /* in a row, without a switch */
    unsigned unheeded_ticks;        /* in a row, with tasks that nobody looks for */
    bool is_overdue, is_off_cpu;
};

struct worker {
    struct run_queue queue;

    /* Written by the worker, but for the monitor's store of 0 to `poll_at`. */
    CACHE_ALIGNED _Atomic uint64_t switches;
    _Atomic uint64_t poll_at;
    _Atomic(struct task *) current; /* NULL in the scheduler's own context */
    struct group *group;
    int *errno_address;
    struct exception_state *exceptions;
    struct context scheduler;
    int index;
    uint16_t route;
    bool polling; /* holds back wake-ups until it has picked a task for itself */

    _Atomic bool holds_unflushed; /* since its last poll, it has queued a task without a signal */
    struct task *yielder;         /* to be queued once another task has been picked */
    struct task *handoff;         /* picked, but left for the scheduler's context to run */
    struct pool_cache task_cache, timer_cache;
    struct stack_cache stack_cache;
    struct counters counters;

    _Atomic uint64_t last_poll;
    uint64_t poll_period, buried_turn_at, low_turn_at, low_turn_began;
    bool woken_turn;
    uint8_t polls_put_off;

    uint64_t spin_ns, spin_again_at, loot_taken_at;
    uint32_t loot_count, victim_cursor;

    uint64_t idle_ns, load_window_began;
    _Atomic uint64_t host_until, keeps_backlog_until; /* see gather.h */
    _Atomic uint8_t load;                             /* in per cent */

    /* Written by other threads. */
    CACHE_ALIGNED struct inbox inbox;
    _Atomic uint32_t wake_word;
    _Atomic uint8_t status;
    _Atomic bool on_duty;
    _Atomic bool must_empty_caches;
    struct list lot_link;

    CACHE_ALIGNED struct worker_watch watch;
    int ordinal; /* on its node */
    bool is_spare;
    void (*start_function)(void), (*tagged_start_function)(int tag);
    pthread_t thread;
    _Atomic uint32_t has_tried_ring; /* a futex, for the thread that starts it */
    _Atomic pid_t thread_id;         /* 0 until it has started */
    clockid_t cpu_clock;
    char *stack_base;
    size_t stack_size;
    void *signal_stack;
    void *sanitizer_fiber, *dead_fiber;

    CACHE_ALIGNED struct ring ring;
    CACHE_ALIGNED struct timers timers;
};

/* What the monitor saw of a group at its last tick. */
struct group_watch {
    int blocked;
    bool has_free_worker; /* one that is idle, or polls */
    bool has_queued_tasks;
    unsigned surplus_ticks; /* in a row, with more spares on duty than workers blocked */
};

struct group {
    /* Read on every push. */
    _Atomic uint64_t census; /* of the idle workers: see lot.h */
    struct tag *tag;
    uint64_t other_nodes;     /* a bit for each node but this */
    int node;                 /* a topology index */
    _Atomic int worker_count; /* without spares */

    CACHE_ALIGNED struct inbox inboxes[REACH_WORKER];

    CACHE_ALIGNED struct spinlock lot_lock;
    struct list parked; /* the latest first */
    struct worker *napper;
    _Atomic uint32_t wake_word;
    _Atomic uint64_t steal_backoff, steal_again_at;
    struct worker *_Atomic disk_host; /* the latest; see gather.h */

    CACHE_ALIGNED _Atomic uint64_t awake[WORKER_SET_WORDS]; /* by worker index */
    _Atomic int spares_on_duty;
    struct group_watch watch;
};

struct tag {
    _Atomic uint64_t sleeping_nodes; /* where workers may be parked with none searching */
    int id;
    _Atomic int concurrency; /* the most workers it may have, without spares */
    _Atomic int worker_count;
    struct group *groups[MAX_NODES];
} CACHE_ALIGNED;

enum runtime_phase { RUNTIME_UNSTARTED, RUNTIME_RUNNING, RUNTIME_STOPPED };

struct runtime {
    _Atomic int phase;
    _Atomic int worker_count;
    _Atomic uint32_t starved_count; /* tasks that wait for a stack */
    int tag_count;
    struct tag *tags;
    const struct topology *topology;
    struct worker *workers[MAX_WORKERS];
};

extern BTU_HIDDEN struct runtime btu_runtime;
extern BTU_HIDDEN struct pool btu_task_pool, btu_callback_pool;

/* NULL on other threads. Read it only in an OPAQUE function, before any switch. */
extern BTU_HIDDEN _Thread_local struct worker *btu_this_worker;

/* NULL without a worker, and in its scheduler's context. */
static ALWAYS_INLINE struct task *current_task(struct worker *worker)
{
    return likely(worker) ? load_relaxed(&worker->current) : NULL;
}

extern BTU_HIDDEN _Thread_local struct task btu_plain_thread;

/* btu_task_self without the call, under the same rule as btu_this_worker. */
static ALWAYS_INLINE struct task *this_task(void)
{
    struct task *task = current_task(btu_this_worker);
    return likely(task) ? task : &btu_plain_thread;
}

static inline int runtime_worker_count(void)
{
    return load_acquire(&btu_runtime.worker_count);
}

static inline bool runtime_is_stopped(void)
{
    return atomic_load(&btu_runtime.phase) == RUNTIME_STOPPED;
}

static inline struct tag *task_tag(const struct task *task)
{
    return &btu_runtime.tags[task->route & ROUTE_TAG_MASK];
}

static inline bool group_has_mail(struct group *group)
{
    return inbox_has_mail(&group->inboxes[REACH_TAG]) ||
           inbox_has_mail(&group->inboxes[REACH_NODE]);
}

/* The group at `rank` when its tag's groups are sorted by distance from `group`, itself first. */
static inline struct group *group_by_distance(struct group *group, int rank)
{
    if (rank == 0)
        return group;
    return group->tag->groups[btu_runtime.topology->nodes[group->node].nearest[rank - 1]];
}

/* The first awake worker of the group whose index is at least `from`, or NULL. */
static inline struct worker *group_next_awake(struct group *group, unsigned from)
{
    for (unsigned end = (unsigned)runtime_worker_count(); from < end; from = (from | 63) + 1) {
        uint64_t bits = atomic_load(&group->awake[from / 64]) >> (from % 64);
        if (bits)
            return btu_runtime.workers[from + (unsigned)__builtin_ctzll(bits)];
    }
    return NULL;
}

#endif
