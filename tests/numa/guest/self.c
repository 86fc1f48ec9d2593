#include "numa/guest/self.h"

#include "sched/types.h"

struct self inspect_self(void)
{
    struct task *task = btu_task_self();
    struct ring *ring = &task->worker->ring;
    return (struct self){task, task->worker, ring_is_open(ring) ? ring->uring.sq.sqes : NULL,
                         task->stack->floating_guard};
}
