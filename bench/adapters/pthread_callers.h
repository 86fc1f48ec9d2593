/* This library's calls, made by plain pthreads. */
#ifndef BENCH_ADAPTERS_PTHREAD_CALLERS_H
#define BENCH_ADAPTERS_PTHREAD_CALLERS_H

#include "os_threads.h"
#include "workloads/runtime_bthread_extra.h"
#include "workloads/runtime_bthread_sync.h"

#endif
