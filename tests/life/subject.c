/* subject SCENE: whole programs for the tests to watch, some with a fault planted in a bthread. */
#include "life/life.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUSY_EXIT_CODE = 42, BLOCK_SIZE = 4321 };

/* ThreadSanitizer would wait a second at exit for the threads that are left. */
UNSANITIZED const char *__tsan_default_options(void)
{
    return "atexit_sleep_ms=0";
}

static int print_descriptors(void)
{
    printf("%d\n", count_descriptors(""));
    return 0;
}

static int return_while_busy(void)
{
    static _Atomic bool never;
    bthread_t ids[BUSY_THREADS];
    keep_busy(ids, &never);
    return BUSY_EXIT_CODE;
}

static void *call_exit(void *code)
{
    exit(*(int *)code);
}

static int exit_from_bthread(void)
{
    int code = return_while_busy();
    run(NULL, call_exit, &code);
    return 1;
}

static void *leave_early(void *unused)
{
    char buffer[200];
    snprintf(buffer, sizeof buffer, "%p", unused);
    bthread_yield();
    bthread_exit(buffer[0] ? NULL : unused);
}

static int behave(void)
{
    run(NULL, leave_early, NULL);
    run(&BTHREAD_ATTR_PTHREAD, leave_early, NULL);
    return use_everything();
}

/* Relaxed operations order nothing: they only make sure that both bthreads run at once. */
static void *race(void *shared)
{
    static _Atomic int turn, written;
    int own = atomic_fetch_add_explicit(&turn, 1, memory_order_relaxed);
    while (load_relaxed(&turn) < 2 || load_relaxed(&written) < own) {
    }
    ++*(volatile long *)shared;
    store_relaxed(&written, own + 1);
    while (load_relaxed(&written) < 2) {
    }
    return NULL;
}

static int plant_race(void)
{
    static long shared;
    bthread_t ids[2];
    start_each(ids, 2, &BTHREAD_ATTR_SMALL, race, &shared);
    join_each(ids, 2);
    return 0;
}

static OPAQUE void write_at(char *array, size_t index)
{
    ((volatile char *)array)[index] = 1;
}

static void *overrun_array(void *unused)
{
    char array[16];
    bthread_usleep(100);
    write_at(array, sizeof array);
    return unused;
}

static void *overrun_block(void *unused)
{
    char *block = malloc(BLOCK_SIZE);
    bthread_usleep(100);
    write_at(block, BLOCK_SIZE);
    free(block);
    return unused;
}

static void *hold_block(void *gate)
{
    char *block = malloc(BLOCK_SIZE);
    char *on_stack[] = {block};
    write_at(block, 0);
    wait_at_gate(gate);
    free(*(char *volatile *)on_stack);
    return NULL;
}

static int exit_with_parked_owners(void)
{
    static struct gate gate;
    bthread_t ids[8];
    start_each(ids, ARRAY_LENGTH(ids), NULL, hold_block, &gate);
    WAIT_UNTIL(gate.arrived == ARRAY_LENGTH(ids) && statistic("parked") == 2);
    return 0;
}

/* Several, since a register may still point to the last. */
static void *lose_blocks(void *unused)
{
    for (int i = 0; i < 8; i++)
        write_at(malloc(BLOCK_SIZE), 0);
    return unused;
}

static const struct scene {
    const char *name;
    int (*on_main_thread)(void);
    body_t *in_bthread;
} scenes[] = {
    {"fds", print_descriptors, NULL},
    {"return-while-busy", return_while_busy, NULL},
    {"exit-from-bthread", exit_from_bthread, NULL},
    {"clean", behave, NULL},
    {"race", plant_race, NULL},
    {"stack-overrun", NULL, overrun_array},
    {"heap-overrun", NULL, overrun_block},
    {"parked-owners", exit_with_parked_owners, NULL},
    {"leak", NULL, lose_blocks},
};

int main(int argc, char **argv)
{
    configure("concurrency", "2");
    for (const struct scene *scene = scenes; scene < scenes + ARRAY_LENGTH(scenes); scene++) {
        if (argc != 2 || strcmp(argv[1], scene->name) != 0)
            continue;
        if (scene->on_main_thread)
            return scene->on_main_thread();
        run(&BTHREAD_ATTR_SMALL, scene->in_bthread, NULL);
        return 0;
    }
    FAIL("no such scene");
}
