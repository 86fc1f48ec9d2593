/* The run queue keeps every task once, in its lane, through pushes, pops and thefts. */
#include "sched/run_queue.h"

#include "support/support.h"

#include <criterion/criterion.h>

enum { TASKS = 700, STEPS = 40000, NOWHERE = 2 };

static struct task tasks[TASKS];
static int place[TASKS];
static struct run_queue queues[2];

static void taken_from(int queue, struct task *task)
{
    if (!task)
        return;
    CHECK_EQ(place[task - tasks], queue);
    place[task - tasks] = NOWHERE;
}

static void move_loot(struct list *tasks_taken, int to, const struct loot *loot, enum reach reach)
{
    LIST_FOR_EACH (link, tasks_taken) {
        struct task *task = task_of_link(link);
        CHECK_LE(task_reach(task), reach);
        CHECK_EQ(task->lane, loot->lane);
        taken_from(1 - to, task);
        place[task - tasks] = to;
    }
}

static void steal(int thief, enum reach reach)
{
    uint32_t available = run_queue_count(&queues[1 - thief], reach);
    struct loot loot;
    btu_run_queue_take_half(&queues[1 - thief], reach, &loot);
    CHECK_EQ(loot.count != 0, available != 0);
    CHECK_LE(loot.count, (available + 1) / 2);
    move_loot(&loot.fresh, thief, &loot, reach);
    move_loot(&loot.woken, thief, &loot, reach);
    if (loot.count)
        btu_run_queue_add_loot(&queues[thief], &loot);
}

static void check_count(int queue)
{
    uint32_t expected = 0;
    for (int i = 0; i < TASKS; i++)
        expected += place[i] == queue;
    CHECK_EQ(run_queue_count(&queues[queue], REACH_WORKER), expected);
}

Test(run_queue, loses_and_repeats_nothing, .timeout = 60)
{
    rng_t rng = rng_stream(0);
    btu_run_queue_init(&queues[0]);
    btu_run_queue_init(&queues[1]);
    for (int i = 0; i < TASKS; i++)
        place[i] = NOWHERE;
    for (int step = 0; step < STEPS; step++) {
        int own = (int)rng_below(&rng, 2);
        struct run_queue *queue = &queues[own];
        uint64_t i = rng_below(&rng, TASKS), action = rng_below(&rng, 16);
        if (action < 10 && place[i] == NOWHERE) {
            tasks[i].lane = (uint8_t)(action < 6 ? LANE_ORDINARY : rng_below(&rng, LANES));
            run_queue_push(queue, tasks[i].lane, &tasks[i], action % 2 ? QUEUE_FRONT : QUEUE_BACK);
            place[i] = own;
        } else if (action == 10 || action == 11) {
            struct task *task = run_queue_pop(queue, action % 2);
            CHECK(task ? task->lane < LANE_LOW : !run_queue_count_among(queue, 0, REACH_WORKER));
            taken_from(own, task);
        } else if (action == 12) {
            taken_from(own, btu_run_queue_pop_buried(queue));
        } else if (action == 13) {
            taken_from(own, btu_run_queue_pop_among(queue, LANE_LOW, true));
        } else if (action == 14) {
            steal(own, rng_below(&rng, 2) ? REACH_TAG : REACH_NODE);
        } else {
            check_count(own);
        }
    }
}

Test(run_queue, serves_the_newest_start_and_the_oldest_wake)
{
    struct run_queue *queue = &queues[0];
    btu_run_queue_init(queue);
    for (int i = 0; i < 6; i++)
        run_queue_push(queue, LANE_ORDINARY, &tasks[i], i < 3 ? QUEUE_FRONT : QUEUE_BACK);
    CHECK_EQ(run_queue_pop(queue, false) - tasks, 2);
    CHECK_EQ(run_queue_pop(queue, true) - tasks, 3);
    CHECK_EQ(btu_run_queue_pop_buried(queue) - tasks, 0);
    CHECK_EQ(run_queue_pop(queue, false) - tasks, 1);
    CHECK_EQ(run_queue_pop(queue, false) - tasks, 4);
}
