/* What the library keeps for each descriptor number: hints, and the calls that are using it.
 *
 * Hints choose a route and never a result, for the program may close and reuse a number unseen.
 *
 * A call notes the number's generation when it begins. Before it first parks it enters the list of
 * users, which fails if the generation has moved on. bthread_close signals the users, waits for
 * them to leave, advances the generation and only then closes: so no request of theirs, queued or
 * retried, can reach a later descriptor with that number. The descriptor's lock orders all of this.
 */
#ifndef BTU_IO_DESCRIPTOR_H
#define BTU_IO_DESCRIPTOR_H

#include "base/list.h"
#include "io/waiter.h"
#include "sync/lock.h"

enum descriptor_kind {
    KIND_UNKNOWN,
    KIND_FILE, /* waits only for a disk: regular files, block devices, /dev/zero */
    KIND_SOCKET,
    KIND_PIPE,
    KIND_OTHER_STREAM, /* terminals, eventfd and the like */
};

enum file_hints {
    HINT_DIRECT = 1 << 0,
    HINT_SYNCHRONOUS = 1 << 1,
    HINT_LACKS_NOWAIT = 1 << 2,
};

struct descriptor {
    struct spinlock lock;
    _Atomic uint32_t generation;
    struct list users;   /* zero until first used */
    struct task *closer; /* waits for the users to leave */
    bool closing;
    _Atomic bool in_turn[2]; /* a reader, a writer, is between its poll and its call */

    _Atomic uint8_t kind;
    _Atomic uint8_t file_hints;
    _Atomic uint8_t short_waits; /* receives in a row that waited, and not for long */
    _Atomic uint64_t file_hints_expiry;
    _Atomic uint64_t suspect_until; /* an inline call has blocked */
    _Atomic uint64_t slow_until;    /* and then another */

    struct lock position; /* of calls without an offset: a read holds it alone, writes share it */
} CACHE_ALIGNED;

/* One call's use of one descriptor. */
struct access {
    int fd;
    uint32_t generation;
    struct descriptor *descriptor;
    bool entered;
    struct list link;         /* among its users */
    struct io_waiter *waiter; /* where a close is signalled */
    struct io_waiter own_waiter;
};

enum {
    DESCRIPTORS_IN_CHUNK = 1 << 14,
    DESCRIPTOR_CHUNKS = 1 << 16, /* the kernel allows fewer than 2^30 descriptors */
};

extern BTU_HIDDEN struct descriptor *_Atomic btu_descriptor_chunks[DESCRIPTOR_CHUNKS];

/* NULL if no call has come near that number yet. */
static inline struct descriptor *descriptor_find(int fd)
{
    unsigned index = (unsigned)fd / DESCRIPTORS_IN_CHUNK;
    struct descriptor *chunk =
        index < DESCRIPTOR_CHUNKS ? load_acquire(&btu_descriptor_chunks[index]) : NULL;
    return chunk ? &chunk[(unsigned)fd % DESCRIPTORS_IN_CHUNK] : NULL;
}

/* Makes descriptor_find succeed. Returns 0, -EBADF or -ENOMEM. */
long btu_descriptor_add(int fd);

/* Returns as btu_descriptor_add. After 0, access_end must follow. */
static inline long access_begin(struct access *access, int fd)
{
    struct descriptor *descriptor;
    while (unlikely(!(descriptor = descriptor_find(fd)))) {
        long error = btu_descriptor_add(fd);
        if (error)
            return error;
    }
    access->fd = fd;
    access->generation = load_relaxed(&descriptor->generation);
    access->descriptor = descriptor;
    access->entered = false;
    access->waiter = &access->own_waiter;
    access->own_waiter = (struct io_waiter){0};
    return 0;
}

/* Returns 0, or -EBADF if bthread_close has come since the access began. May be repeated. */
long btu_access_enter(struct access *access);
void btu_access_leave(struct access *access);
/* Whether bthread_close has come since the access began. */
bool btu_access_is_closed(const struct access *access);

static inline void access_end(struct access *access)
{
    if (access->entered)
        btu_access_leave(access);
}

/* Returns as btu_access_enter. */
static inline long access_lock_position(struct access *access, bool shared)
{
    struct lock *position = &access->descriptor->position;
    if (likely(shared ? lock_shared_fast(position) : lock_exclusive_fast(position)))
        return 0;
    long error = btu_access_enter(access);
    if (error)
        return error;
    return shared ? -btu_lock_shared(position, CLOCK_MONOTONIC, NULL)
                  : -btu_lock_exclusive(position, WAIT_MUTEX, CLOCK_MONOTONIC, NULL);
}

static inline void access_unlock_position(struct access *access, bool shared)
{
    struct lock *position = &access->descriptor->position;
    if (unlikely(!lock_release_fast(position, shared ? WAITQ_COUNT_ONE : LOCK_HELD)))
        btu_lock_release(position);
}

/* Asks the kernel, and updates the hint. Returns a descriptor_kind or -errno. */
long btu_access_classify(struct access *access);

unsigned btu_refresh_file_hints(int fd, struct descriptor *descriptor);

/* The file_hints, asked of the kernel again every few milliseconds. */
static inline unsigned access_file_hints(const struct access *access)
{
    struct descriptor *descriptor = access->descriptor;
    if (unlikely(clock_ns(CLOCK_MONOTONIC_COARSE) >= load_relaxed(&descriptor->file_hints_expiry)))
        return btu_refresh_file_hints(access->fd, descriptor);
    return load_relaxed(&descriptor->file_hints);
}

/* The O_* status flags as they are now, or -errno. */
long btu_status_flags(int fd);

/* For a number that has just been given to a new descriptor. */
void btu_descriptor_forget_hints(int fd);

/* Ends the other users' calls, waits for them to leave, and calls close_now. */
long btu_descriptor_close(int fd, long (*close_now)(int fd));

#endif
