/* Tasks, for any implementation of the bthread API. */
#ifndef BENCH_RUNTIME_BTHREAD_API_H
#define BENCH_RUNTIME_BTHREAD_API_H

#include <bthread/bthread.h>
#include <bthread/unstable.h>

#define RT_HAS_OUTSIDE 1
#define RT_HAS_SMALL 1

typedef bthread_t rt_task_t;

static inline void rt_spawn(rt_task_t *task, rt_fn fn, void *arg, long place)
{
    (void)place;
    must(bthread_start_background(task, NULL, fn, arg), "bthread_start_background");
}

static inline void rt_spawn_small(rt_task_t *task, rt_fn fn, void *arg, long place)
{
    (void)place;
    must(bthread_start_background(task, &BTHREAD_ATTR_SMALL, fn, arg), "bthread_start_background");
}

static inline void rt_spawn_urgent(rt_task_t *task, rt_fn fn, void *arg)
{
    must(bthread_start_urgent(task, NULL, fn, arg), "bthread_start_urgent");
}

static inline void rt_join(const rt_task_t *task)
{
    must(bthread_join(*task, NULL), "bthread_join");
}

#define rt_fork rt_spawn
#define rt_join_outside rt_join

#endif
