/* Which sanitizer the build has, and what it must be told about stacks. */
#ifndef BTU_BASE_SANITIZER_H
#define BTU_BASE_SANITIZER_H

#include "base/compiler.h"

#ifdef __has_feature
#define BTU_HAS_FEATURE(name) __has_feature(name)
#else
#define BTU_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || BTU_HAS_FEATURE(address_sanitizer)
#define BTU_ASAN 1
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#else
#define BTU_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || BTU_HAS_FEATURE(thread_sanitizer)
#define BTU_TSAN 1
#include <sanitizer/tsan_interface.h>
#else
#define BTU_TSAN 0
#endif

/* For a function that returns on another fiber than it was called on. */
#if __has_attribute(disable_sanitizer_instrumentation) && BTU_TSAN
#define UNSANITIZED __attribute__((disable_sanitizer_instrumentation))
#elif BTU_ASAN || BTU_TSAN
#define UNSANITIZED __attribute__((no_sanitize("address", "thread")))
#else
#define UNSANITIZED
#endif

/* For the part of such a function that is to be checked all the same. */
#if BTU_ASAN || BTU_TSAN
#define SANITIZED_APART OPAQUE
#else
#define SANITIZED_APART ALWAYS_INLINE
#endif

/* An ordering that ThreadSanitizer cannot see, as one made by the kernel. */
static inline void sanitizer_release(void *address)
{
#if BTU_TSAN
    __tsan_release(address);
#endif
    (void)address;
}

static inline void sanitizer_acquire(void *address)
{
#if BTU_TSAN
    __tsan_acquire(address);
#endif
    (void)address;
}

/* Before a close that bypasses libc, so that the number's next owner starts with no history. */
static inline void sanitizer_close(int fd)
{
#if BTU_TSAN
    void __sanitizer_syscall_pre_impl_close(long fd); /* gcc installs no header for it */
    __sanitizer_syscall_pre_impl_close(fd);
#endif
    (void)fd;
}

/* Memory that was mapped by a raw system call, which ThreadSanitizer does not see: it would hold
 * accesses to whatever lay there before against the new ones. */
static inline void sanitizer_ignore_history(void *start, size_t size)
{
#if BTU_TSAN
    void AnnotateBenignRaceSized(const char *file, int line, void *start, size_t size,
                                 const char *description);
    AnnotateBenignRaceSized(__FILE__, __LINE__, start, size, "mapped unseen");
#endif
    (void)start, (void)size;
}

#endif
