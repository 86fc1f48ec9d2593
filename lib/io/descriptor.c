#include "io/descriptor.h"

#include "base/race.h"
#include "sched/park.h"

#include <bthread/errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

enum {
    CHUNK_SIZE = DESCRIPTORS_IN_CHUNK * sizeof(struct descriptor),
    MEMORY_DEVICES_MAJOR = 1,
    KERNEL_LOG_MINOR = 11, /* the one among them that waits */
};

#define FILE_HINTS_LIFETIME (16 * MILLISECOND)

_Static_assert(offsetof(struct descriptor, position) == CACHE_LINE, "most calls touch one line");

struct descriptor *_Atomic btu_descriptor_chunks[DESCRIPTOR_CHUNKS];
static _Atomic unsigned chunks_used;

long btu_descriptor_add(int fd)
{
    unsigned index = (unsigned)fd / DESCRIPTORS_IN_CHUNK;
    if (index >= DESCRIPTOR_CHUNKS || btu_status_flags(fd) == -EBADF)
        return -EBADF;
    struct descriptor *chunk =
        mmap(NULL, CHUNK_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (chunk == MAP_FAILED)
        return -ENOMEM;
    unsigned used = atomic_load(&chunks_used);
    while (used <= index && !atomic_compare_exchange_weak(&chunks_used, &used, index + 1))
        continue;
    struct descriptor *none = NULL;
    if (!atomic_compare_exchange_strong(&btu_descriptor_chunks[index], &none, chunk))
        munmap(chunk, CHUNK_SIZE);
    return 0;
}

static void lock_descriptor(struct descriptor *descriptor)
{
    spin_lock(&descriptor->lock);
    if (unlikely(!descriptor->users.next))
        list_init(&descriptor->users);
}

static bool is_closed(const struct access *access)
{
    const struct descriptor *descriptor = access->descriptor;
    return descriptor->closing || load_relaxed(&descriptor->generation) != access->generation;
}

bool btu_access_is_closed(const struct access *access)
{
    spin_lock(&access->descriptor->lock);
    bool closed = is_closed(access);
    spin_unlock(&access->descriptor->lock);
    return closed;
}

long btu_access_enter(struct access *access)
{
    struct descriptor *descriptor = access->descriptor;
    if (access->entered)
        return 0;
    RACE_POINT();
    lock_descriptor(descriptor);
    access->entered = !is_closed(access);
    if (access->entered)
        list_push_back(&descriptor->users, &access->link);
    spin_unlock(&descriptor->lock);
    return access->entered ? 0 : -EBADF;
}

void btu_access_leave(struct access *access)
{
    struct descriptor *descriptor = access->descriptor;
    spin_lock(&descriptor->lock);
    list_remove(&access->link);
    struct task *closer = list_is_empty(&descriptor->users) ? descriptor->closer : NULL;
    if (closer) {
        descriptor->closer = NULL;
        park_claim(closer, 0);
    }
    spin_unlock(&descriptor->lock);
    access->entered = false;
    if (closer)
        btu_unpark(closer);
}

static enum descriptor_kind kind_of(const struct stat *status)
{
    switch (status->st_mode & S_IFMT) {
    case S_IFREG:
    case S_IFBLK:
    case S_IFDIR:
        return KIND_FILE;
    case S_IFSOCK:
        return KIND_SOCKET;
    case S_IFIFO:
        return KIND_PIPE;
    case S_IFCHR:
        if (major(status->st_rdev) == MEMORY_DEVICES_MAJOR &&
            minor(status->st_rdev) != KERNEL_LOG_MINOR)
            return KIND_FILE;
        return KIND_OTHER_STREAM;
    default:
        return KIND_OTHER_STREAM;
    }
}

long btu_access_classify(struct access *access)
{
    struct stat status = {0};
    long result = btu_call(&CALL(SYS_fstat, {access->fd}, POINTER(&status)));
    if (result < 0)
        return result;
    enum descriptor_kind kind = kind_of(&status);
    if (load_relaxed(&access->descriptor->kind) != kind)
        store_relaxed(&access->descriptor->kind, (uint8_t)kind);
    return kind;
}

long btu_status_flags(int fd)
{
    return btu_call(&CALL(SYS_fcntl, {fd}, {F_GETFL}));
}

unsigned btu_refresh_file_hints(int fd, struct descriptor *descriptor)
{
    long flags = btu_status_flags(fd);
    if (flags < 0)
        return 0;
    unsigned hints =
        (flags & O_DIRECT ? HINT_DIRECT : 0) | (flags & O_DSYNC ? HINT_SYNCHRONOUS : 0);
    store_relaxed(&descriptor->file_hints, (uint8_t)hints);
    store_relaxed(&descriptor->file_hints_expiry,
                  clock_ns(CLOCK_MONOTONIC_COARSE) + FILE_HINTS_LIFETIME);
    return hints;
}

static void forget_hints(struct descriptor *descriptor)
{
    store_relaxed(&descriptor->kind, KIND_UNKNOWN);
    store_relaxed(&descriptor->short_waits, 0);
    store_relaxed(&descriptor->file_hints_expiry, 0);
    store_relaxed(&descriptor->suspect_until, 0);
    store_relaxed(&descriptor->slow_until, 0);
}

void btu_descriptor_forget_hints(int fd)
{
    struct descriptor *descriptor = descriptor_find(fd);
    if (descriptor)
        forget_hints(descriptor);
}

static void signal_users(struct descriptor *descriptor, unsigned signals)
{
    LIST_FOR_EACH (node, &descriptor->users)
        btu_io_waiter_signal(container_of(node, struct access, link)->waiter, signals);
}

/* Called with the lock held, and returns with it held. */
static void evict_users(struct descriptor *descriptor)
{
    struct task *self = btu_task_self();
    signal_users(descriptor, SIGNAL_CLOSED);
    park_prepare(self, 0);
    descriptor->closing = true;
    descriptor->closer = self;
    spin_unlock(&descriptor->lock);
    btu_park(self, WAIT_IO);
    spin_lock(&descriptor->lock);
    descriptor->closing = false;
}

long btu_descriptor_close(int fd, long (*close_now)(int fd))
{
    struct descriptor *descriptor = descriptor_find(fd);
    if (!descriptor)
        return close_now(fd);
    lock_descriptor(descriptor);
    if (descriptor->closing) {
        spin_unlock(&descriptor->lock);
        return -EBADF;
    }
    if (!list_is_empty(&descriptor->users))
        evict_users(descriptor);
    add_exclusive(&descriptor->generation, 1);
    spin_unlock(&descriptor->lock);

    RACE_POINT();
    long result = close_now(fd);

    /* Whoever came meanwhile has either this descriptor or the next; trying again tells which. */
    spin_lock(&descriptor->lock);
    signal_users(descriptor, SIGNAL_RECHECK);
    spin_unlock(&descriptor->lock);
    forget_hints(descriptor);
    return result;
}

/* The users are the parent's threads. */
static void forget_descriptors(void)
{
    for (unsigned index = 0; index < load_relaxed(&chunks_used); index++) {
        struct descriptor *chunk = atomic_exchange(&btu_descriptor_chunks[index], NULL);
        if (chunk)
            munmap(chunk, CHUNK_SIZE);
    }
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_descriptors);
}
