/*
 * The runtime under test, chosen at compile time by -DRT_ADAPTER='"file.h"'. An adapter gives,
 * as inline functions that end the measurement on any error:
 *
 *   rt_main(workers, config, fn, arg)   starts the runtime and runs fn as a task; fn never returns
 *   rt_spawn(&task, fn, arg, place)     queues a task
 *   rt_spawn_urgent(&task, fn, arg)     runs it at once
 *   rt_fork(&task, fn, arg, place)      whichever of those two suits recursion in this runtime
 *   rt_join, rt_yield
 *   rt_mutex_*, rt_cond_*, rt_sem_*
 *
 * and, each under its own RT_HAS_ macro:
 *
 *   SLEEP     rt_usleep
 *   OUTSIDE   rt_spawn_outside, rt_flush, rt_join_outside, for a plain pthread to call
 *   SMALL     rt_spawn_small: a small, guarded stack
 *   TIMED     rt_sem_timedwait, rt_cond_timedwait
 *   CALLS     rt_self, rt_once, rt_mutex_trylock
 *   BARRIER   rt_barrier_*
 *   POOL      rt_pool_*: objects of one size
 *   RWLOCK    rt_rwlock_*
 *   KEYS      rt_key_*
 *   IO        rt_pread, rt_pwrite, rt_recv, rt_send
 *   BTHREAD   the bthread API itself: timers, ids, butexes, the execution queue
 *   EXTENSIONS, the calls that this library adds to that API
 *
 * `place` is RT_HERE or a task's number. A runtime that steals ignores it; one that does not is
 * dealt the numbered tasks over its workers.
 */
#ifndef BENCH_RUNTIME_H
#define BENCH_RUNTIME_H

#include "isolate.h"
#include "samples.h"

enum { RT_HERE = -1 };
typedef void *(*rt_fn)(void *);

#ifndef RT_ADAPTER
#define RT_ADAPTER "runtime_bthread.h"
#endif
#include RT_ADAPTER

#endif
