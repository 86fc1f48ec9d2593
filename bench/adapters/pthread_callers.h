/* This library's calls, made by plain pthreads. */
#ifndef BENCH_ADAPTERS_PTHREAD_CALLERS_H
#define BENCH_ADAPTERS_PTHREAD_CALLERS_H

#include "os_threads.h"
#include "workloads/runtime_bthread_sync.h"

#include <bthread/io.h>

#define RT_HAS_IO 1
#define rt_pread bthread_pread
#define rt_pwrite bthread_pwrite
#define rt_recv bthread_recv
#define rt_send bthread_send

#endif
