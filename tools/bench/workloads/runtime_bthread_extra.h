/* What this library has and other implementations of the bthread API lack, for any caller. */
#ifndef BENCH_RUNTIME_BTHREAD_EXTRA_H
#define BENCH_RUNTIME_BTHREAD_EXTRA_H

#include <bthread/bthread.h>
#include <bthread/io.h>
#include <bthread/numa.h>

#define RT_HAS_EXTENSIONS 1
#define RT_HAS_BARRIER 1
#define RT_HAS_POOL 1
#define RT_HAS_IO 1

typedef bthread_barrier_t rt_barrier_t;
#define rt_barrier_init(barrier, count) must(bthread_barrier_init(barrier, NULL, count), "barrier")
#define rt_barrier_wait bthread_barrier_wait

typedef bthread_pool_t *rt_pool_t;
#define rt_pool_init(pool, size) must(bthread_pool_create(pool, size, 16), "bthread_pool_create")
#define rt_pool_get bthread_pool_get
#define rt_pool_put bthread_pool_put

#define rt_pread bthread_pread
#define rt_pwrite bthread_pwrite
#define rt_recv bthread_recv
#define rt_send bthread_send

#endif
