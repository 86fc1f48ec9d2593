/* Tasks that wait for one another. */
#include "harness.h"

static struct timespec far_deadline(void)
{
    return to_timespec(clock_ns(CLOCK_REALTIME) + 86400 * NS_PER_S);
}

struct rally {
    rt_sem_t turn[2];
    bool timed;
};

static void wait_for_turn(struct rally *rally, long side, const struct timespec *deadline)
{
#ifdef RT_HAS_TIMED
    if (rally->timed) {
        rt_sem_timedwait(&rally->turn[side], deadline);
        return;
    }
#endif
    (void)deadline;
    rt_sem_wait(&rally->turn[side]);
}

static void rally_member(const struct round *round, long member)
{
    struct rally *rally = (struct rally *)round->state;
    struct timespec deadline = far_deadline();
    for (long i = round->repeats; i > 0; i--) {
        if (member == 0)
            rt_sem_post(&rally->turn[1]);
        wait_for_turn(rally, member, &deadline);
        if (member == 1)
            rt_sem_post(&rally->turn[0]);
    }
}

static void play_rally(struct round *round)
{
    crew_play_together(round, 2, rally_member, round->repeats);
}

static void time_rally(const struct workload_params *params, struct workload_result *result,
                       bool timed)
{
    struct rally rally;
    rt_sem_init(&rally.turn[0]);
    rt_sem_init(&rally.turn[1]);
    rally.timed = timed;
    time_rounds(params, result, play_rally, &rally, 10);
}

static void run_pingpong(const struct workload_params *params, struct workload_result *result)
{
    time_rally(params, result, false);
}

#ifdef RT_HAS_TIMED
static void run_pingpong_timed(const struct workload_params *params, struct workload_result *result)
{
    time_rally(params, result, true);
}
#endif

enum { QUEUE_SLOTS = 5 };

struct bounded_queue {
    rt_mutex_t lock;
    rt_cond_t has_room;
    rt_cond_t has_item;
    long slots[QUEUE_SLOTS];
    unsigned long pushed;
    unsigned long popped;
    long balance;                    /* what went in, less what came out */
    const struct timespec *deadline; /* of every wait; NULL: none */
};

static void queue_wait(struct bounded_queue *queue, rt_cond_t *change)
{
#ifdef RT_HAS_TIMED
    if (queue->deadline) {
        rt_cond_timedwait(change, &queue->lock, queue->deadline);
        return;
    }
#endif
    rt_cond_wait(change, &queue->lock);
}

static void queue_push(struct bounded_queue *queue, long item)
{
    rt_mutex_lock(&queue->lock);
    while (queue->pushed - queue->popped == QUEUE_SLOTS)
        queue_wait(queue, &queue->has_room);
    queue->slots[queue->pushed++ % QUEUE_SLOTS] = item;
    queue->balance += item;
    rt_mutex_unlock(&queue->lock);
    rt_cond_signal(&queue->has_item);
}

static void queue_pop(struct bounded_queue *queue)
{
    rt_mutex_lock(&queue->lock);
    while (queue->pushed == queue->popped)
        queue_wait(queue, &queue->has_item);
    queue->balance -= queue->slots[queue->popped++ % QUEUE_SLOTS];
    rt_mutex_unlock(&queue->lock);
    rt_cond_signal(&queue->has_room);
}

static void queue_member(const struct round *round, long member)
{
    struct bounded_queue *queue = (struct bounded_queue *)round->state;
    bool produces = member < round->params->tasks;
    for (long i = round->repeats; i > 0; i--) {
        if (produces)
            queue_push(queue, i);
        else
            queue_pop(queue);
    }
}

static void play_queue(struct round *round)
{
    long producers = round->params->tasks;
    crew_play(round, 2 * producers, queue_member, producers * round->repeats);
}

static void time_queue(const struct workload_params *params, struct workload_result *result,
                       bool timed)
{
    static struct timespec deadline;
    deadline = far_deadline();
    static struct bounded_queue queue;
    queue.deadline = timed ? &deadline : NULL;
    rt_mutex_init(&queue.lock);
    rt_cond_init(&queue.has_room);
    rt_cond_init(&queue.has_item);
    time_rounds(params, result, play_queue, &queue, 10);
    expect(queue.balance == 0, "the queue lost items");
}

static void run_queue(const struct workload_params *params, struct workload_result *result)
{
    time_queue(params, result, false);
}

#ifdef RT_HAS_TIMED
static void run_queue_timed(const struct workload_params *params, struct workload_result *result)
{
    time_queue(params, result, true);
}
#endif

struct counter {
    rt_mutex_t lock;
    long value;
};

static void mutex_member(const struct round *round, long member)
{
    (void)member;
    struct counter *counter = (struct counter *)round->state;
    long hold_ns = round->params->size;
    for (long i = round->repeats; i > 0; i--) {
        rt_mutex_lock(&counter->lock);
        counter->value++;
        spin_ns(hold_ns);
        rt_mutex_unlock(&counter->lock);
    }
}

static void play_mutex(struct round *round)
{
    struct counter *counter = (struct counter *)round->state;
    counter->value = 0;
    crew_play(round, round->params->tasks, mutex_member, round->params->tasks * round->repeats);
    expect(counter->value == round->ops, "the mutex let two tasks in");
}

static void run_mutex(const struct workload_params *params, struct workload_result *result)
{
    static struct counter counter OWN_CACHE_LINE;
    rt_mutex_init(&counter.lock);
    time_rounds(params, result, play_mutex, &counter, 10);
}

#ifdef RT_HAS_RWLOCK
struct guarded_pair {
    rt_rwlock_t lock;
    volatile long first;
    volatile long second;
};

static void rwlock_member(const struct round *round, long member)
{
    struct guarded_pair *pair = (struct guarded_pair *)round->state;
    long write_every = round->params->size;
    long until_write = write_every ? 1 + member % write_every : -1;
    for (long i = round->repeats; i > 0; i--) {
        if (--until_write == 0) {
            until_write = write_every;
            rt_rwlock_wrlock(&pair->lock);
            pair->first = i;
            pair->second = i;
        } else {
            rt_rwlock_rdlock(&pair->lock);
            expect(pair->first == pair->second, "a reader saw half of a write");
        }
        rt_rwlock_unlock(&pair->lock);
    }
}

static void run_rwlock(const struct workload_params *params, struct workload_result *result)
{
    static struct guarded_pair pair OWN_CACHE_LINE;
    rt_rwlock_init(&pair.lock);
    time_crew(params, result, rwlock_member, &pair);
}
#endif

/* A barrier made of a mutex and a condition: the last to arrive wakes all the others. */
struct assembly {
    rt_mutex_t lock;
    rt_cond_t dismissed;
    long present;
    long meeting;
};

static void broadcast_member(const struct round *round, long member)
{
    (void)member;
    struct assembly *assembly = (struct assembly *)round->state;
    for (long i = round->repeats; i > 0; i--) {
        rt_mutex_lock(&assembly->lock);
        long meeting = assembly->meeting;
        if (++assembly->present == round->params->tasks) {
            assembly->present = 0;
            assembly->meeting++;
            rt_cond_broadcast(&assembly->dismissed);
        }
        while (assembly->meeting == meeting)
            rt_cond_wait(&assembly->dismissed, &assembly->lock);
        rt_mutex_unlock(&assembly->lock);
    }
}

static void run_broadcast(const struct workload_params *params, struct workload_result *result)
{
    static struct assembly assembly;
    rt_mutex_init(&assembly.lock);
    rt_cond_init(&assembly.dismissed);
    time_crew(params, result, broadcast_member, &assembly);
}

#ifdef RT_HAS_BARRIER
static void barrier_member(const struct round *round, long member)
{
    (void)member;
    for (long i = round->repeats; i > 0; i--)
        rt_barrier_wait((rt_barrier_t *)round->state);
}

static void run_barrier(const struct workload_params *params, struct workload_result *result)
{
    static rt_barrier_t barrier;
    rt_barrier_init(&barrier, (unsigned)params->tasks);
    time_crew(params, result, barrier_member, &barrier);
}
#endif

const struct workload lock_workloads[] = {
    {"pingpong", "ns", 0, -1, run_pingpong, "two tasks, two semaphores; a round trip"},
#ifdef RT_HAS_TIMED
    {"pingpong_timed", "ns", 0, -1, run_pingpong_timed, "pingpong, each wait with a deadline"},
#endif
    {"queue", "ns", 7, -1, run_queue, "TASKS producers and consumers each, 5 slots; an item"},
#ifdef RT_HAS_TIMED
    {"queue_timed", "ns", 7, -1, run_queue_timed, "queue, each wait with a deadline"},
#endif
    {"mutex", "ns", 64, 0, run_mutex, "tasks hold one mutex for SIZE ns; a section"},
#ifdef RT_HAS_RWLOCK
    {"rwlock", "ns", 64, 100, run_rwlock, "one section in SIZE writes (0: none); a section"},
#endif
    {"broadcast", "ns", 10000, -1, run_broadcast, "tasks meet at one condition; a waiter"},
#ifdef RT_HAS_BARRIER
    {"barrier", "ns", 64, -1, run_barrier, "tasks meet at a barrier; a waiter"},
#endif
    END_OF_WORKLOADS,
};
