/* Very many stacks, and none. */
#include "life/faults.h"
#include "life/life.h"

#include <criterion/criterion.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

TestSuite(stacks, .timeout = 240);

/* Eight slabs of task records, and the stacks that two workers and their node keep at hand. */
enum { RESERVES_KIB = 4096 };

/* The sanitizers keep much more for each bthread than the library does, and for longer. */
static int burst_size(void)
{
    const char *wanted = getenv("BTHREAD_TEST_BURST");
    if (wanted)
        return (int)strtol(wanted, NULL, 10);
    return IS_SANITIZED ? 1000 : 200000;
}

static long memory_kib(void)
{
    return process_status("VmRSS:") + process_status("VmPTE:");
}

static int count_arrived(const struct gate *gates, size_t count)
{
    int arrived = 0;
    for (size_t i = 0; i < count; i++)
        arrived += gates[i].arrived;
    return arrived;
}

/* The bthreads end in a random order, but for the survivors, which stay parked. */
static void check_burst_gives_back(int count, uint32_t survivors_in_1000, double share_kept)
{
    configure("concurrency", "2");
    configure("max_spares", "0"); /* a wait for the kernel's mmap lock starts one, which stays */
    run(NULL, do_nothing, NULL);
    static struct gate gates[1000];
    rng_t rng = rng_stream(0);
    const long before = memory_kib();
    for (int i = 0; i < count; i++)
        start(NULL, wait_at_gate, &gates[rng_below(&rng, ARRAY_LENGTH(gates))]);
    WAIT_UNTIL(count_arrived(gates, ARRAY_LENGTH(gates)) == count);
    const long peak = memory_kib();
    CHECK_GE(peak - before, 4L * count);

    for (size_t i = survivors_in_1000; i < ARRAY_LENGTH(gates); i++)
        CHECK_OK(bthread_sem_post_n(&gates[i].passes, (size_t)gates[i].arrived));
    WAIT_UNTIL(statistic("live") == (uint64_t)count_arrived(gates, survivors_in_1000));
    const long allowed = RESERVES_KIB + (long)((double)(peak - before) * share_kept);
    for (int64_t began = now_ns();
         !IS_SANITIZED && elapsed_us(began) < patience_us() && memory_kib() - before >= allowed;)
        nap_us(1000);
    if (!IS_SANITIZED)
        CHECK_LT(memory_kib() - before, allowed);
    cr_log_info("%d bthreads: %ld KiB before, %ld at the peak, %ld after", count, before, peak,
                memory_kib());
    CHECK_OK(use_everything());
}

Test(stacks, a_burst_parks_and_gives_its_memory_back)
{
    check_burst_gives_back(burst_size(), 0, 0.0025);
}

/* They keep every slab in use. The task records, 4% of the peak, can only go by whole slabs. */
Test(stacks, scattered_survivors_of_a_burst_keep_little)
{
    check_burst_gives_back(burst_size() / 10, 5, 0.06);
}

static _Atomic int beats;
static _Atomic bool stop_beating;

static void *beat(void *unused)
{
    for (; !stop_beating; beats++)
        CHECK_OK(bthread_usleep(100));
    return unused;
}

/* Returns how many bthreads were started before one was refused. */
static int start_until_refused(struct gate *gate)
{
    for (int started = 0;; started++) {
        bthread_t id;
        int error = bthread_start_background(&id, NULL, wait_at_gate, gate);
        if (error) {
            CHECK_EQ(error, EAGAIN);
            return started;
        }
        nap_us(100);
    }
}

/* On return there are no stacks, and some bthreads wait for one. */
static int use_up_stacks(struct gate *gate)
{
    configure("concurrency", "2");
    start(NULL, beat, NULL);
    WAIT_UNTIL(beats > 0);
    ration(RESOURCE_MAPPING, 0, LONG_MAX);
    int started = start_until_refused(gate);
    int beats_before = beats;
    WAIT_UNTIL(beats > beats_before + 20);
    CHECK_LT(gate->arrived, started);
    return started;
}

Test(stacks, waiting_bthreads_start_once_mmap_works_again)
{
    static struct gate gate;
    int started = use_up_stacks(&gate);
    CHECK(end_rationing(RESOURCE_MAPPING));
    WAIT_UNTIL(gate.arrived == started);
    CHECK_OK(use_everything());
    CHECK_OK(bthread_sem_post_n(&gate.passes, (size_t)started));
    stop_beating = true;
    WAIT_UNTIL(statistic("live") == 0);
}

Test(stacks, waiting_bthreads_take_over_the_stacks_of_those_that_end)
{
    static struct gate gate;
    int started = use_up_stacks(&gate);
    CHECK_OK(bthread_sem_post_n(&gate.passes, (size_t)started));
    stop_beating = true;
    WAIT_UNTIL(statistic("live") == 0);
    CHECK_EQ(gate.arrived, started);
    run(NULL, do_nothing, NULL);
    CHECK(end_rationing(RESOURCE_MAPPING));
}

static bool is_refused(const bthread_attr_t *attr)
{
    bthread_t id;
    return bthread_start_background(&id, attr, do_nothing, NULL) == EAGAIN;
}

Test(stacks, a_size_that_cannot_be_had_holds_up_no_other)
{
    configure("concurrency", "1");
    static struct gate gate;
    start(NULL, wait_at_gate, &gate); /* it keeps a slab mapped, however long this takes */
    WAIT_UNTIL(gate.arrived);
    ration(RESOURCE_MAPPING, 0, LONG_MAX);
    WAIT_UNTIL(is_refused(&BTHREAD_ATTR_LARGE));
    run(NULL, do_nothing, NULL);
    run(&BTHREAD_ATTR_PTHREAD, do_nothing, NULL);
    CHECK_OK(bthread_sem_post(&gate.passes));
    CHECK(end_rationing(RESOURCE_MAPPING));
    WAIT_UNTIL(statistic("live") == 0);
}

Test(stacks, a_waiting_bthread_gets_one_that_another_tag_has_cached)
{
    configure("tags", "2");
    configure("concurrency", "2");
    bthread_attr_t attr = {.stack_type = BTHREAD_STACKTYPE_NORMAL, .stack_size = 256 << 20};
    run(&(bthread_attr_t){.stack_type = BTHREAD_STACKTYPE_PTHREAD, .tag = 1}, do_nothing, NULL);
    run(&attr, do_nothing, NULL);
    ration(RESOURCE_MAPPING, 0, LONG_MAX);
    attr.tag = 1;
    start(&attr, do_nothing, NULL);
    WAIT_UNTIL(statistic("live") == 0);
    CHECK(end_rationing(RESOURCE_MAPPING));
}

Test(stacks, idle_ones_make_room_for_another_size, .disabled = IS_SANITIZED)
{
    enum { MIB = 1 << 20 };
    configure("concurrency", "1");
    run(&(bthread_attr_t){.stack_size = (size_t)256 * MIB}, do_nothing, NULL);
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_AS, &limit));
    limit.rlim_cur = process_status("VmSize:") * 1024 + 32L * MIB;
    CHECK_OK(setrlimit(RLIMIT_AS, &limit));
    start(&(bthread_attr_t){.stack_size = (size_t)128 * MIB}, do_nothing, NULL);
    WAIT_UNTIL(statistic("live") == 0);
}
