/* Types and constants. */
#ifndef BTHREAD_URING_TYPES_H
#define BTHREAD_URING_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>
#include <time.h>

#include <bthread/linkage.h>

/* Handles are never 0, and a stale one is harmless. */
typedef uint64_t bthread_t;
typedef uint64_t bthread_timer_t;

typedef int bthread_tag_t;
typedef unsigned bthread_stacktype_t;
typedef unsigned bthread_attrflags_t;

BTHREAD_CONSTANT(bthread_tag_t, BTHREAD_TAG_INVALID, -1); /* in an attr: the creator's tag */
BTHREAD_CONSTANT(bthread_tag_t, BTHREAD_TAG_DEFAULT, 0);

BTHREAD_CONSTANT(bthread_stacktype_t, BTHREAD_STACKTYPE_UNKNOWN, 0); /* read as NORMAL */
BTHREAD_CONSTANT(bthread_stacktype_t, BTHREAD_STACKTYPE_PTHREAD, 1); /* waits block its worker */
BTHREAD_CONSTANT(bthread_stacktype_t, BTHREAD_STACKTYPE_SMALL, 2);   /* 32 KiB by default */
BTHREAD_CONSTANT(bthread_stacktype_t, BTHREAD_STACKTYPE_NORMAL, 3);  /* 1 MiB */
BTHREAD_CONSTANT(bthread_stacktype_t, BTHREAD_STACKTYPE_LARGE, 4);   /* 8 MiB */

/* Queue it without waking a worker; bthread_flush does that later. */
BTHREAD_CONSTANT(bthread_attrflags_t, BTHREAD_NOSIGNAL, 32);
/* Keep the result until one bthread_join collects it. */
#define BTHREAD_JOINABLE 0x1000U
/* Never change OS thread once started: for code that uses thread-locals. */
#define BTHREAD_PINNED 0x2000U
/* Run when nothing else is ready, yet with a minimum share. */
#define BTHREAD_LOW_PRIORITY 0x4000U

/* Accepted for programs written for brpc; they change nothing. */
BTHREAD_CONSTANT(bthread_attrflags_t, BTHREAD_LOG_START_AND_FINISH, 8);
BTHREAD_CONSTANT(bthread_attrflags_t, BTHREAD_LOG_CONTEXT_SWITCH, 16);
BTHREAD_CONSTANT(bthread_attrflags_t, BTHREAD_NEVER_QUIT, 64);
BTHREAD_CONSTANT(bthread_attrflags_t, BTHREAD_INHERIT_SPAN, 128);
BTHREAD_CONSTANT(bthread_attrflags_t, BTHREAD_GLOBAL_PRIORITY, 256);
BTHREAD_CONSTANT(size_t, BTHREAD_EPOLL_THREAD_NUM, 1);
BTHREAD_CONSTANT(int, BTHREAD_MIN_PARKINGLOT, 4);
BTHREAD_CONSTANT(int, BTHREAD_MAX_PARKINGLOT, 1024);
BTHREAD_CONSTANT(bthread_t, BTHREAD_ATOMIC_INIT, 0);

BTHREAD_CONSTANT(size_t, BTHREAD_NAME_MAX_LENGTH, 31);
BTHREAD_CONSTANT(int, BTHREAD_MIN_CONCURRENCY, 1);
BTHREAD_CONSTANT(int, BTHREAD_MAX_CONCURRENCY, 1024);

/* Types for bthread_mutexattr_settype. */
#define BTHREAD_MUTEX_NORMAL 0
#define BTHREAD_MUTEX_RECURSIVE 1
#define BTHREAD_MUTEX_ERRORCHECK 2

/* What bthread_barrier_wait returns to one caller of each round. */
#define BTHREAD_BARRIER_SERIAL_THREAD (-1)

/* Zeroed memory does as well as any of these. */
/* clang-format off */
#define BTHREAD_MUTEX_INITIALIZER {{0}}
#define BTHREAD_COND_INITIALIZER {{0}}
#define BTHREAD_RWLOCK_INITIALIZER {{0}}
#ifdef __cplusplus
#define BTHREAD_ONCE_INIT {}
#else
#define BTHREAD_ONCE_INIT {{0}}
#endif
/* clang-format on */

BTHREAD_BEGIN_NAMESPACE

typedef struct bthread_key_t {
    uint32_t index;
    uint32_t version;
} bthread_key_t;

typedef struct bthread_id_t {
    uint64_t value;
} bthread_id_t;

typedef struct bthread_keytable_pool_t {
    uint64_t private_[4];
} bthread_keytable_pool_t;

typedef struct bthread_keytable_pool_stat_t {
    size_t nfree;
} bthread_keytable_pool_stat_t;

/* Write the fields directly or through bthread_attr_*. A zeroed attr is valid. */
typedef struct bthread_attr_t {
    bthread_stacktype_t stack_type;
    bthread_attrflags_t flags;
    bthread_keytable_pool_t *keytable_pool;
    bthread_tag_t tag;
    char name[BTHREAD_NAME_MAX_LENGTH + 1];
    size_t stack_size; /* 0: the size of stack_type */
    int node;          /* read only when node_policy is set */
    int node_policy;   /* 0: any node; else BTHREAD_NODE_PREFER or BTHREAD_NODE_BIND */

#ifdef __cplusplus
    /* `attr = BTHREAD_STACKTYPE_SMALL | BTHREAD_NOSIGNAL`: resets all else but the name. */
    void operator=(unsigned type_and_flags) /* NOLINT(misc-unconventional-assign-operator) */
    {
        const unsigned type_mask = 7;
        stack_type = type_and_flags & type_mask;
        flags = type_and_flags & ~type_mask;
        keytable_pool = nullptr;
        tag = BTHREAD_TAG_INVALID;
        stack_size = 0;
        node = 0;
        node_policy = 0;
    }

    bthread_attr_t operator|(unsigned more_flags) const
    {
        bthread_attr_t copy = *this;
        copy.flags |= more_flags & ~7U;
        return copy;
    }
#endif
} bthread_attr_t;

/* These objects hold no resources, and must not be copied or moved while in use. */
typedef struct bthread_mutex_t {
    uint64_t private_[7];

#ifdef __cplusplus
    /* For std::lock_guard and std::unique_lock; defined in <bthread/mutex.h>. */
    inline void lock();
    inline bool try_lock();
    inline void unlock();
#endif
} bthread_mutex_t;

typedef struct bthread_cond_t {
    uint64_t private_[4];
} bthread_cond_t;

typedef struct bthread_sem_t {
    uint64_t private_[6];
} bthread_sem_t;

typedef struct bthread_rwlock_t {
    uint64_t private_[10];
} bthread_rwlock_t;

typedef struct bthread_barrier_t {
    uint64_t private_[8];
} bthread_barrier_t;

typedef struct bthread_once_t {
#ifdef __cplusplus
    uint64_t private_[4] = {}; /* C++ programs declare one without an initialiser */
#else
    uint64_t private_[4];
#endif
} bthread_once_t;

typedef struct bthread_mutexattr_t {
    bool enable_csite; /* accepted and ignored */
    int type;
} bthread_mutexattr_t;

typedef struct bthread_condattr_t {
    int reserved_;
} bthread_condattr_t;

typedef struct bthread_rwlockattr_t {
    int kind;
} bthread_rwlockattr_t;

typedef struct bthread_barrierattr_t {
    int reserved_;
} bthread_barrierattr_t;

typedef struct bthread_list_t {
    void *impl;
} bthread_list_t;

typedef struct bthread_id_list_t {
    void *impl;
} bthread_id_list_t;

/* brpc's profiler records. The library does not use them. */
typedef struct bthread_contention_site_t {
    int64_t duration_ns;
    size_t sampling_range;
} bthread_contention_site_t;

struct mutex_owner_t {
    bool hold;
    uint64_t id;
};

BTHREAD_END_NAMESPACE

static const bthread_t INVALID_BTHREAD = 0;
static const bthread_key_t INVALID_BTHREAD_KEY = {0, 0};
static const bthread_id_t INVALID_BTHREAD_ID = {0};

#define BTHREAD_DEFINE_ATTR(name, stack_type, flags)                                               \
    static const bthread_attr_t name = {stack_type, flags, NULL, BTHREAD_TAG_INVALID, "", 0, 0, 0}
BTHREAD_DEFINE_ATTR(BTHREAD_ATTR_PTHREAD, BTHREAD_STACKTYPE_PTHREAD, 0);
BTHREAD_DEFINE_ATTR(BTHREAD_ATTR_SMALL, BTHREAD_STACKTYPE_SMALL, 0);
BTHREAD_DEFINE_ATTR(BTHREAD_ATTR_NORMAL, BTHREAD_STACKTYPE_NORMAL, 0); /* what NULL means */
BTHREAD_DEFINE_ATTR(BTHREAD_ATTR_LARGE, BTHREAD_STACKTYPE_LARGE, 0);
BTHREAD_DEFINE_ATTR(BTHREAD_ATTR_DEBUG, BTHREAD_STACKTYPE_NORMAL,
                    BTHREAD_LOG_START_AND_FINISH | BTHREAD_LOG_CONTEXT_SWITCH);
#undef BTHREAD_DEFINE_ATTR

BTHREAD_BEGIN_DECLS

/* Keeps the first BTHREAD_NAME_MAX_LENGTH bytes. A NULL attr is ignored. */
void bthread_attr_set_name(bthread_attr_t *attr, const char *name)
    BTHREAD_LINK(bthread_attr_set_name);

BTHREAD_END_DECLS

#ifdef __cplusplus
#include <ostream>

BTHREAD_BEGIN_NAMESPACE

inline bool operator==(bthread_key_t a, bthread_key_t b)
{
    return a.index == b.index && a.version == b.version;
}

inline bool operator<(bthread_key_t a, bthread_key_t b)
{
    return a.index != b.index ? a.index < b.index : a.version < b.version;
}

inline std::ostream &operator<<(std::ostream &out, bthread_key_t key)
{
    return out << "bthread_key_t{index=" << key.index << " version=" << key.version << '}';
}

inline bool operator==(bthread_id_t a, bthread_id_t b)
{
    return a.value == b.value;
}

inline bool operator<(bthread_id_t a, bthread_id_t b)
{
    return a.value < b.value;
}

inline std::ostream &operator<<(std::ostream &out, bthread_id_t id)
{
    return out << id.value;
}

/* clang-format off */
#define BTHREAD_DERIVE_COMPARISONS(type)                         \
    inline bool operator!=(type a, type b) { return !(a == b); } \
    inline bool operator>(type a, type b) { return b < a; }      \
    inline bool operator<=(type a, type b) { return !(b < a); }  \
    inline bool operator>=(type a, type b) { return !(a < b); }
BTHREAD_DERIVE_COMPARISONS(bthread_key_t)
BTHREAD_DERIVE_COMPARISONS(bthread_id_t)
#undef BTHREAD_DERIVE_COMPARISONS
/* clang-format on */

BTHREAD_END_NAMESPACE
#endif

#endif
