#include "sched/run_queue.h"

void btu_run_queue_init(struct run_queue *queue)
{
    for (unsigned lane = 0; lane < LANES; lane++) {
        list_init(&queue->lanes[lane].fresh);
        list_init(&queue->lanes[lane].woken);
    }
}

static void count_unusual(struct run_queue *queue, unsigned lane, uint32_t amount)
{
    if (lane != LANE_ORDINARY)
        add_exclusive(&queue->unusual, amount);
}

struct task *btu_run_queue_pop_among(struct run_queue *queue, unsigned first_lane, bool woken_first)
{
    for (unsigned tries = 0; tries < REACHES; tries++) {
        unsigned lane = first_lane + (queue->rotation + 1 + tries) % REACHES;
        if (!load_relaxed(&queue->lanes[lane].count))
            continue;
        queue->rotation = (uint8_t)lane;
        count_unusual(queue, lane, -1U);
        return lane_pop(&queue->lanes[lane], woken_first);
    }
    return NULL;
}

struct task *btu_run_queue_pop_buried(struct run_queue *queue)
{
    for (unsigned tries = 0; tries < LANE_LOW; tries++) {
        queue->buried_rotation = (uint8_t)((queue->buried_rotation + 1) % LANE_LOW);
        struct lane *lane = &queue->lanes[queue->buried_rotation];
        if (list_is_empty(&lane->fresh))
            continue;
        struct list *link = lane->fresh.prev;
        list_remove(link);
        add_exclusive(&lane->count, -1U);
        count_unusual(queue, queue->buried_rotation, -1U);
        return task_of_link(link);
    }
    return NULL;
}

void btu_run_queue_take_half(struct run_queue *queue, enum reach reach, struct loot *loot)
{
    list_init(&loot->fresh);
    list_init(&loot->woken);
    loot->count = 0;
    for (loot->lane = 0; loot->lane < LANES; loot->lane++)
        if (loot->lane % REACHES <= reach && load_relaxed(&queue->lanes[loot->lane].count))
            break;
    if (loot->lane == LANES)
        return;

    struct lane *lane = &queue->lanes[loot->lane];
    uint32_t wanted = (uint32_t)min_u64((load_relaxed(&lane->count) + 1) / 2, LOOT_LIMIT);
    for (; loot->count < wanted; loot->count++) {
        if (list_is_empty(&lane->fresh) || (loot->count % 2 && !list_is_empty(&lane->woken))) {
            struct list *link = lane->woken.next;
            list_remove(link);
            list_push_back(&loot->woken, link);
        } else {
            struct list *link = lane->fresh.prev;
            list_remove(link);
            list_push_front(&loot->fresh, link);
        }
    }
    add_exclusive(&lane->count, -wanted);
    count_unusual(queue, loot->lane, -wanted);
}

void btu_run_queue_add_loot(struct run_queue *queue, struct loot *loot)
{
    struct lane *lane = &queue->lanes[loot->lane];
    list_append(&lane->fresh, &loot->fresh);
    list_append(&lane->woken, &loot->woken);
    add_exclusive(&lane->count, loot->count);
    count_unusual(queue, loot->lane, loot->count);
}
