/* A worker's ready tasks, under its biased lock. The lists are intrusive, so a push cannot fail.
 *
 * There is a lane for each answer to "who may run it?" and each priority, so that a thief never
 * steps over tasks. In a lane, new tasks and woken joiners are a stack, which keeps a fork-join
 * tree depth-first; all others are a queue. The counts may be read without the lock. */
#ifndef BTU_SCHED_RUN_QUEUE_H
#define BTU_SCHED_RUN_QUEUE_H

#include "base/biased_lock.h"
#include "sched/task.h"

/* A task's lane is its reach, plus LANE_LOW if its priority is low. */
enum reach { REACH_TAG, REACH_NODE, REACH_WORKER, REACHES };
enum { LANE_ORDINARY = REACH_TAG, LANE_LOW = REACHES, LANES = 2 * REACHES };

enum queue_end { QUEUE_FRONT, QUEUE_BACK };

/* The queue goes before the stack once in this many picks. */
enum { WOKEN_TURN_PERIOD = 16 };

struct lane {
    struct list fresh, woken;
    _Atomic uint32_t count;
    _Atomic uint32_t turns; /* how often its longest waiter was served: tells a thief the pace */
};

struct run_queue {
    struct biased_lock lock;
    _Atomic uint32_t unusual;          /* tasks outside the ordinary lane */
    uint8_t rotation, buried_rotation; /* the lanes served last */
    struct lane lanes[LANES];
};

static inline enum reach task_reach(const struct task *task)
{
    return (enum reach)(task->lane % REACHES);
}

static inline struct task *task_of_link(struct list *link)
{
    return container_of(link, struct task, link);
}

static ALWAYS_INLINE void run_queue_push(struct run_queue *queue, unsigned lane_index,
                                         struct task *task, enum queue_end end)
{
    struct lane *lane = &queue->lanes[lane_index];
    if (end == QUEUE_FRONT)
        list_push_front(&lane->fresh, &task->link);
    else
        list_push_back(&lane->woken, &task->link);
    add_exclusive(&lane->count, 1);
    if (lane_index != LANE_ORDINARY)
        add_exclusive(&queue->unusual, 1);
}

/* The list whose first task is next. It is empty only if the lane is. */
static ALWAYS_INLINE struct list *lane_next_list(struct lane *lane, bool woken_first)
{
    if (list_is_empty(&lane->fresh) || (unlikely(woken_first) && !list_is_empty(&lane->woken)))
        return &lane->woken;
    return &lane->fresh;
}

/* Leaves `count` to the caller. */
static ALWAYS_INLINE void lane_unlink_first(struct lane *lane, struct list *head)
{
    struct list *second = head->next->next;
    head->next = second;
    second->prev = head;
    if (head == &lane->woken || second == head)
        add_exclusive(&lane->turns, 1);
}

static ALWAYS_INLINE struct task *lane_pop(struct lane *lane, bool woken_first)
{
    struct list *head = lane_next_list(lane, woken_first), *link = head->next;
    if (link == head)
        return NULL;
    lane_unlink_first(lane, head);
    add_exclusive(&lane->count, -1U);
    return task_of_link(link);
}

/* Takes turns among the REACHES lanes from `first_lane` on. */
struct task *btu_run_queue_pop_among(struct run_queue *queue, unsigned first_lane,
                                     bool woken_first);

/* Never gives a task of low priority. */
static ALWAYS_INLINE struct task *run_queue_pop(struct run_queue *queue, bool woken_first)
{
    if (unlikely(load_relaxed(&queue->unusual)))
        return btu_run_queue_pop_among(queue, LANE_ORDINARY, woken_first);
    return lane_pop(&queue->lanes[LANE_ORDINARY], woken_first);
}

/* The bottom of a stack of normal priority, which new tasks would otherwise bury for ever. */
struct task *btu_run_queue_pop_buried(struct run_queue *queue);

/* How many tasks have a reach of at least `reach`, in the REACHES lanes from `first_lane` on. */
static inline uint32_t run_queue_count_among(struct run_queue *queue, unsigned first_lane,
                                             enum reach reach)
{
    uint32_t count = 0;
    for (unsigned lane = first_lane; lane <= first_lane + reach; lane++)
        count += load_relaxed(&queue->lanes[lane].count);
    return count;
}

static inline uint32_t run_queue_count(struct run_queue *queue, enum reach reach)
{
    if (likely(!load_relaxed(&queue->unusual)))
        return load_relaxed(&queue->lanes[LANE_ORDINARY].count);
    return run_queue_count_among(queue, LANE_ORDINARY, reach) +
           run_queue_count_among(queue, LANE_LOW, reach);
}

/* Tasks on their way from one queue's lane to the same lane of another. */
struct loot {
    struct list fresh, woken;
    uint32_t count;
    unsigned lane;
};

/* Takes the older half, at most LOOT_LIMIT, of one lane whose reach is at least `reach`. */
enum { LOOT_LIMIT = 256 };
void btu_run_queue_take_half(struct run_queue *queue, enum reach reach, struct loot *loot);
void btu_run_queue_add_loot(struct run_queue *queue, struct loot *loot);

void btu_run_queue_init(struct run_queue *queue);

#endif
