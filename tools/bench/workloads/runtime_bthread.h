/* The adapter for this library. */
#ifndef BENCH_RUNTIME_BTHREAD_H
#define BENCH_RUNTIME_BTHREAD_H

#include "runtime_bthread_api.h"
#include "runtime_bthread_sync.h"

#include <bthread/io.h>
#include <stdio.h>

#define RT_HAS_IO 1
#define RT_HAS_EXTENSIONS 1 /* the calls that this library adds to the bthread API */

static inline void rt_main(int workers, const char *config, rt_fn fn, void *arg)
{
    (void)config;
    if (workers > 0) {
        char text[16];
        snprintf(text, sizeof text, "%d", workers);
        must(bthread_configure("concurrency", text), "setting the number of workers");
    }
    rt_task_t root;
    rt_spawn(&root, fn, arg, RT_HERE);
    rt_join(&root);
}

static inline void rt_spawn_outside(rt_task_t *task, rt_fn fn, void *arg)
{
    rt_spawn(task, fn, arg, RT_HERE);
}

static inline void rt_flush(void) {}

#define rt_pread bthread_pread
#define rt_pwrite bthread_pwrite
#define rt_recv bthread_recv
#define rt_send bthread_send

#endif
