/* The record of a bthread. A plain pthread that waits gets one too, so that wakers see one type. */
#ifndef BTU_SCHED_TASK_H
#define BTU_SCHED_TASK_H

#include "arch/context.h"
#include "base/wheel.h"
#include "sched/locals.h"

/* task->state: the version in the high half, these in the low. One word, so that a CAS by a holder
 * of a stale id can never touch the record's next bthread. */
enum task_state_bits {
    TASK_LIVE = 1 << 0,              /* started and not ended */
    TASK_UNCOLLECTED = 1 << 1,       /* ended; the result waits for a join */
    TASK_STOPPED = 1 << 2,           /* by bthread_stop */
    TASK_INTERRUPT_PENDING = 1 << 3, /* for the next interruptible wait */
    TASK_CLAIMABLE = 1 << 4,         /* in a contested wait that nobody has won yet */
    TASK_INTERRUPTIBLE = 1 << 5,     /* an interrupt may win it */
    TASK_HELD = 1 << 6, /* a lock: guards `joiners`, and keeps the bthread from ending */
};

/* In the bits that an attr's flags leave free. */
enum task_flags {
    TASK_STACK_TYPE_MASK = 7,
    TASK_HAS_EXTRAS = 0x8000, /* has set fields that are zero in a free record */
};

/* Reasons to leave the short path when switching or ending. */
enum task_care {
    CARE_FLOATING_GUARD = 1 << 0, /* its stack has a guard only while it runs */
    CARE_CPU_CLOCK = 1 << 1,      /* it has asked for its CPU time */
    CARE_FORKED = 1 << 2,         /* it called fork, or is the thread that it became */
};

enum task_kind {
    TASK_PLAIN_PTHREAD,
    TASK_STACKLESS, /* BTHREAD_ATTR_PTHREAD: runs on its worker's stack */
    TASK_STACKED,
};

enum wait_reason {
    WAIT_NONE,
    WAIT_SLEEP,
    WAIT_JOIN,
    WAIT_BUTEX,
    WAIT_MUTEX,
    WAIT_COND,
    WAIT_RWLOCK,
    WAIT_SEMAPHORE,
    WAIT_BARRIER,
    WAIT_ONCE,
    WAIT_COUNTDOWN,
    WAIT_ID,
    WAIT_QUEUE,
    WAIT_IO,
    WAIT_POLL,
    WAIT_HELPER,
    WAIT_REASONS
};

struct timers;

struct timer {
    struct wheel_entry entry;
    _Atomic(struct timers *) home; /* NULL unless pending */
    /* Runs under the lock of `home`, and clears `home`. Returns a task that it claimed, or NULL. */
    struct task *(*expire)(struct timer *);
    uint8_t clock;
};

enum { TASK_NAME_SIZE = 32, TASK_RECORD_SIZE = 256, NO_CREATOR = UINT16_MAX };

struct task {
    /* The first cache line is all that starting an ordinary bthread writes. */
    _Atomic uint64_t state;
    struct list link; /* in a run queue, an inbox or a wake list */
    struct context context;
    union {
        void *(*function)(void *); /* until it starts */
        struct {
            int saved_errno;
            int outcome; /* what the call that suspended it returns */
        };
    };
    void *argument; /* later the result */
    uint32_t slot;
    uint16_t route; /* its tag, plus ROUTE_SPECIAL if not just any worker of the tag will do */
    uint16_t flags; /* the attr's, and enum task_flags */
    uint8_t kind;
    uint8_t lane;
    uint8_t stack_class;
    uint8_t care;                /* enum task_care; only the task itself changes it */
    _Atomic uint8_t wait_reason; /* why it was last suspended, or its thread waits now */
    bool contested;              /* more than one party may try to end the present wait */
    _Atomic uint16_t creator;    /* the index of the worker that started it, or NO_CREATOR */

    struct worker *_Atomic worker; /* where it runs, or last ran */
    struct stack *stack;
    struct list *joiners; /* their links, chained by `next` */
    struct locals locals;

    struct timer timer;
    _Atomic uint32_t thread_word; /* what a waiter without a stack of its own sleeps on */
    _Atomic uint8_t home_node;    /* a topology index, if it has a node policy */
    _Atomic uint8_t node_policy;
    _Atomic uint64_t cpu_ns;

    /* Zero unless TASK_HAS_EXTRAS. */
    char name[TASK_NAME_SIZE];
    size_t stack_size;

    void *sanitizer_fiber;
    struct _pthread_cleanup_buffer *cleanups; /* the newest; see <bthread/cleanup.h> */
    void *padding;
}; /* aligned by its pool: an aligned thread-local could keep dlopen from loading the library */

_Static_assert(sizeof(struct task) == TASK_RECORD_SIZE, "a million of them must stay small");
_Static_assert(offsetof(struct task, worker) == CACHE_LINE, "a start writes one cache line");

/* The caller's record, never NULL. It stays the same across parks. */
struct task *btu_task_self(void);

static inline struct worker *task_worker(const struct task *task)
{
    return load_relaxed(&task->worker);
}

/* The bthread_t of a live task; 0 for a plain pthread. */
static inline uint64_t task_id(const struct task *task)
{
    return (load_relaxed(&task->state) & ~(uint64_t)UINT32_MAX) | task->slot;
}

/* A hint for spinning: whether that bthread is on a CPU. Any id is harmless. */
bool btu_task_is_running(uint64_t id);

bool btu_task_is_low_priority(const struct task *task);

#endif
