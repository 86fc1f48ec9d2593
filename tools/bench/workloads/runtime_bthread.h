/* The adapter for this library. */
#ifndef BENCH_RUNTIME_BTHREAD_H
#define BENCH_RUNTIME_BTHREAD_H

#include "runtime_bthread_api.h"
#include "runtime_bthread_extra.h"
#include "runtime_bthread_sync.h"

#include <stdio.h>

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

#endif
