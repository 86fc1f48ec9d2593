/* A semaphore for runtimes that have none, as their users would make it. */
#ifndef BENCH_ADAPTERS_SEMAPHORE_FROM_COND_H
#define BENCH_ADAPTERS_SEMAPHORE_FROM_COND_H

typedef struct {
    rt_mutex_t lock;
    rt_cond_t posted;
    long count;
} rt_sem_t;

static inline void rt_sem_init(rt_sem_t *sem)
{
    rt_mutex_init(&sem->lock);
    rt_cond_init(&sem->posted);
    sem->count = 0;
}

static inline void rt_sem_wait(rt_sem_t *sem)
{
    rt_mutex_lock(&sem->lock);
    while (sem->count == 0)
        rt_cond_wait(&sem->posted, &sem->lock);
    sem->count--;
    rt_mutex_unlock(&sem->lock);
}

static inline void rt_sem_post(rt_sem_t *sem)
{
    rt_mutex_lock(&sem->lock);
    sem->count++;
    rt_mutex_unlock(&sem->lock);
    rt_cond_signal(&sem->posted);
}

#endif
