/* Tasks that are plain pthreads. */
#ifndef BENCH_ADAPTERS_OS_THREADS_H
#define BENCH_ADAPTERS_OS_THREADS_H

#include <pthread.h>

#define RT_HAS_OUTSIDE 1

typedef pthread_t rt_task_t;

static inline void rt_spawn(rt_task_t *task, rt_fn fn, void *arg, long place)
{
    (void)place;
    pthread_attr_t attr;
    pthread_attr_init(&attr);
    pthread_attr_setstacksize(&attr, 1 << 20);
    must(pthread_create(task, &attr, fn, arg), "pthread_create");
    pthread_attr_destroy(&attr);
}

static inline void rt_join(const rt_task_t *task)
{
    must(pthread_join(*task, NULL), "pthread_join");
}

static inline void rt_main(int workers, const char *config, rt_fn fn, void *arg)
{
    (void)workers;
    (void)config;
    fn(arg);
}

#define rt_fork rt_spawn
#define rt_spawn_urgent(task, fn, arg) rt_spawn(task, fn, arg, RT_HERE)
#define rt_spawn_outside rt_spawn_urgent
#define rt_join_outside rt_join
#define rt_flush() ((void)0)

#endif
