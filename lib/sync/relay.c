#include "sync/relay.h"

#include "sched/types.h"

#define RELAY_RUNNING WAITQ_THREAD_FLAG(0) /* a runner is unparked and has not passed on */

enum { RELAYS = 256, OBJECT_SPACING = 32 };

static struct relay {
    struct waitq queue;
    const void *object;
    uint16_t route;
} CACHE_ALIGNED relays[RELAYS];

static struct relay *relay_for(const void *object)
{
    return &relays[(uintptr_t)object / OBJECT_SPACING % RELAYS];
}

void btu_relay_wake(const void *object, struct waiter *waiter)
{
    struct task *task = waiter->task;
    if (task->kind == TASK_STACKED && !(task->route & ROUTE_SPECIAL)) {
        struct relay *relay = relay_for(object);
        uint64_t word = waitq_lock(&relay->queue);
        if (!(word & RELAY_RUNNING)) {
            relay->object = object;
            relay->route = task->route;
            waiter->amount = RELAY_RUNNER;
        } else if (relay->object == object && relay->route == task->route) {
            waiter->amount = RELAY_RUNNER;
            wait_list_link(&relay->queue.list, waiter, WAIT_AT_BACK);
            task = NULL;
        }
        waitq_unlock(&relay->queue, word | RELAY_RUNNING);
    }
    if (task)
        btu_unpark(task);
}

void btu_relay_pass_on(const void *object)
{
    struct waitq *queue = &relay_for(object)->queue;
    uint64_t word = waitq_lock(queue);
    struct waiter *next = queue->list.first;
    if (!next) {
        waitq_unlock(queue, word & ~RELAY_RUNNING);
        return;
    }
    wait_list_remove(&queue->list, next);
    waitq_unlock(queue, word);
    btu_unpark(next->task);
}
