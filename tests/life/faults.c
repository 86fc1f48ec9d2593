#include "life/faults.h"

#include "base/sanitizer.h"

#include <errno.h>
#include <liburing.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

static struct {
    _Atomic long grants, refusals;
    _Atomic bool has_refused;
} rations[RESOURCES];

static atomic_size_t mapped;

size_t mapped_bytes(void)
{
    return mapped;
}

void ration(enum resource resource, long grants, long refusals)
{
    rations[resource].has_refused = false;
    rations[resource].grants = grants;
    rations[resource].refusals = refusals;
}

bool end_rationing(enum resource resource)
{
    rations[resource].refusals = 0;
    return rations[resource].has_refused;
}

static bool refuses(enum resource resource, int error)
{
    if (load_relaxed(&rations[resource].refusals) <= 0 || rations[resource].grants-- > 0)
        return false;
    rations[resource].refusals--;
    rations[resource].has_refused = true;
    errno = error;
    return true;
}

#define DECLARE_WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name

DECLARE_WRAPPED(mmap);
DECLARE_WRAPPED(munmap);
DECLARE_WRAPPED(pthread_create);
DECLARE_WRAPPED(eventfd);
DECLARE_WRAPPED(epoll_create1);
DECLARE_WRAPPED(io_uring_queue_init_params);

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (refuses(RESOURCE_MAPPING, ENOMEM))
        return MAP_FAILED;
    void *memory = __real_mmap(address, size, protection, flags, fd, offset);
    if (memory != MAP_FAILED && !(flags & MAP_FIXED))
        mapped += size;
    return memory;
}

int __wrap_munmap(void *address, size_t size)
{
    int result = __real_munmap(address, size);
    if (result == 0)
        mapped -= size;
    return result;
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attr, void *(*function)(void *),
                          void *argument)
{
    if (refuses(RESOURCE_THREAD, EAGAIN))
        return EAGAIN;
    return __real_pthread_create(thread, attr, function, argument);
}

int __wrap_eventfd(unsigned count, int flags)
{
    return refuses(RESOURCE_DESCRIPTOR, EMFILE) ? -1 : __real_eventfd(count, flags);
}

int __wrap_epoll_create1(int flags)
{
    return refuses(RESOURCE_DESCRIPTOR, EMFILE) ? -1 : __real_epoll_create1(flags);
}

int __wrap_io_uring_queue_init_params(unsigned entries, struct io_uring *ring,
                                      struct io_uring_params *parameters)
{
    if (refuses(RESOURCE_DESCRIPTOR, EMFILE))
        return -EMFILE;
    return __real_io_uring_queue_init_params(entries, ring, parameters);
}

/* Unless a sanitizer has replaced the allocator, these do, so that libc's own requests fail too. */
#if BTU_ASAN || BTU_TSAN
#define NEXT(name) __real_##name
#else
#define NEXT(name) __libc_##name
void *malloc(size_t) __attribute__((alias("__wrap_malloc")));
void *calloc(size_t, size_t) __attribute__((alias("__wrap_calloc")));
void *realloc(void *, size_t) __attribute__((alias("__wrap_realloc")));
#endif

void *NEXT(malloc)(size_t size);
void *NEXT(calloc)(size_t count, size_t size);
void *NEXT(realloc)(void *block, size_t size);

void *__wrap_malloc(size_t size)
{
    return refuses(RESOURCE_HEAP, ENOMEM) ? NULL : NEXT(malloc)(size);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return refuses(RESOURCE_HEAP, ENOMEM) ? NULL : NEXT(calloc)(count, size);
}

void *__wrap_realloc(void *block, size_t size)
{
    return refuses(RESOURCE_HEAP, ENOMEM) ? NULL : NEXT(realloc)(block, size);
}
