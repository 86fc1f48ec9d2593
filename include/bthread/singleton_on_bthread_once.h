/* A C++ singleton whose constructor may park. */
#ifndef BTHREAD_URING_SINGLETON_ON_BTHREAD_ONCE_H
#define BTHREAD_URING_SINGLETON_ON_BTHREAD_ONCE_H

#include <bthread/bthread.h>

#ifdef __cplusplus
namespace bthread
{
BTHREAD_BEGIN_NAMESPACE

/* Made on first use and never destroyed. Other callers park meanwhile, where a function-local
 * static would block their workers. */
template <typename T> T *get_leaky_singleton()
{
    static bthread_once_t once;
    static T *instance;
    bthread_once(&once, [] { instance = new T; });
    return instance;
}

BTHREAD_END_NAMESPACE
} // namespace bthread
#endif

#endif
