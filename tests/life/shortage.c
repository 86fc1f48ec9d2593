/* Whichever request for a resource fails, calls report it or do without, and recover afterwards. */
#include "life/faults.h"
#include "life/life.h"

#include <bthread/io.h>
#include <bthread/numa.h>
#include <criterion/criterion.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

TestSuite(shortage, .timeout = 240);

/* A long outage outlasts the library's own second tries. */
enum { LONG_OUTAGE = 12, WORKERS = 3 };

static void check_is_shortage(int error)
{
    if (error != 0 && error != EAGAIN && error != ENOMEM && error != EMFILE)
        FAIL("a shortage was reported as: %s", strerror(error));
}

struct outage {
    enum resource resource;
    long grants, refusals;
};

static void begin_outage(const struct outage *outage)
{
    static char context[64];
    snprintf(context, sizeof context, "with %ld refusals after %ld grants", outage->refusals,
             outage->grants);
    check_context(context);
    ration(outage->resource, outage->grants, outage->refusals);
}

static void end_outage(const struct outage *outage)
{
    if (end_rationing(outage->resource))
        puts("refused");
}

static void live_through(void *outage)
{
    int descriptors = count_descriptors("");
    begin_outage(outage);
    check_is_shortage(bthread_configure("concurrency", "2"));
    check_is_shortage(use_everything());
    check_is_shortage(bthread_setconcurrency(WORKERS));
    end_outage(outage);

    CHECK_OK(bthread_setconcurrency(WORKERS));
    CHECK_OK(use_everything());
    WAIT_UNTIL(statistic("live") == 0);
    /* A ring and an eventfd for each worker, one epoll, and the bell of this waiting thread. */
    int workers = (int)(statistic("workers") + statistic("spares"));
    WAIT_UNTIL(count_descriptors("") <= descriptors + 2 * workers + 2);
#if BTU_ASAN
    CHECK_OK(__lsan_do_recoverable_leak_check());
#endif
}

/* Until the program no longer makes that many requests. */
static void refuse_each_request_of(void (*program)(void *), enum resource resource, long refusals)
{
    struct outage outage = {resource, 0, refusals};
    for (;; outage.grants++) {
        child_t child = run_in_child(program, &outage);
        CHECK_CHILD_OK(child);
        if (child.err[0] && !BTU_ASAN) /* its leak check remarks on the parent's threads */
            FAIL("it was not quiet after %ld grants: %s", outage.grants, child.err);
        if (!child.out[0])
            break;
    }
    CHECK_GT(outage.grants, 0);
}

static void refuse_each_request(enum resource resource, long refusals)
{
    refuse_each_request_of(live_through, resource, refusals);
}

Test(shortage, each_mapping)
{
    refuse_each_request(RESOURCE_MAPPING, 1);
    refuse_each_request(RESOURCE_MAPPING, LONG_OUTAGE);
}

Test(shortage, each_allocation)
{
    refuse_each_request(RESOURCE_HEAP, 1);
    refuse_each_request(RESOURCE_HEAP, LONG_OUTAGE);
}

Test(shortage, each_thread)
{
    refuse_each_request(RESOURCE_THREAD, 1);
    refuse_each_request(RESOURCE_THREAD, LONG_MAX);
}

Test(shortage, each_ring)
{
    refuse_each_request(RESOURCE_DESCRIPTOR, 1);
    refuse_each_request(RESOURCE_DESCRIPTOR, LONG_MAX);
}

/* Without futex2, each ring needs an eventfd too. */
Test(shortage, each_eventfd)
{
    CHECK_OK(deny_features("futex2", ENOSYS));
    refuse_each_request(RESOURCE_DESCRIPTOR, 1);
    refuse_each_request(RESOURCE_DESCRIPTOR, LONG_MAX);
}

/* Maps the same in every run, unlike use_everything. Only one worker ever runs a bthread. */
static int start_and_grow(void)
{
    bthread_t id;
    int error = bthread_start_background(&id, NULL, do_nothing, NULL);
    if (!error)
        CHECK_OK(bthread_join(id, NULL));
    return error ? error : bthread_setconcurrency(WORKERS);
}

static size_t usual_mapped_bytes;

static void print_mapped_bytes(void *unused)
{
    (void)unused;
    CHECK_OK(start_and_grow());
    printf("%zu", mapped_bytes());
}

static void map_no_more_than_usual(void *outage)
{
    begin_outage(outage);
    int error = start_and_grow();
    end_outage(outage);
    check_is_shortage(error);
    if (error && statistic("started") == 0)
        CHECK_OK(start_and_grow());
    CHECK_OK(bthread_setconcurrency(WORKERS));
    CHECK_LE(mapped_bytes(), usual_mapped_bytes);
}

Test(shortage, none_leaks_a_mapping)
{
    configure("concurrency", "1");
    configure("max_spares", "0");
    usual_mapped_bytes = strtoul(run_in_child(print_mapped_bytes, NULL).out, NULL, 10);
    for (enum resource resource = 0; resource < RESOURCE_DESCRIPTOR; resource++)
        refuse_each_request_of(map_no_more_than_usual, resource, 1);
}

static void *wait_in_kernel(void *semaphore)
{
    CHECK_OK(sem_wait(semaphore));
    return NULL;
}

static void *post_in_kernel(void *semaphore)
{
    CHECK_OK(sem_post(semaphore));
    return NULL;
}

static void *block_the_worker(void *semaphore)
{
    bthread_t poster = start(NULL, post_in_kernel, semaphore);
    wait_in_kernel(semaphore);
    CHECK_OK(bthread_join(poster, NULL));
    return NULL;
}

Test(shortage, a_spare_starts_once_threads_can_be_had)
{
    configure("concurrency", "1");
    sem_t semaphore;
    CHECK_OK(sem_init(&semaphore, 0, 0));
    run(NULL, do_nothing, NULL);
    ration(RESOURCE_THREAD, 0, 3);
    run(NULL, block_the_worker, &semaphore);
    CHECK(end_rationing(RESOURCE_THREAD));
}

static rlim_t set_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(resource, &limit));
    CHECK_OK(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}));
    return limit.rlim_cur;
}

static void live_with_few_descriptors(void *room)
{
    configure("concurrency", "4");
    int first_free = open("/dev/null", O_RDONLY | O_CLOEXEC);
    CHECK_OK(close(first_free));
    rlim_t usual = set_limit(RLIMIT_NOFILE, (rlim_t)first_free + *(rlim_t *)room);
    run(NULL, do_nothing, NULL);
    check_is_shortage(use_everything());
    set_limit(RLIMIT_NOFILE, usual);
    CHECK_OK(use_everything());
}

Test(shortage, a_tiny_descriptor_limit)
{
    for (rlim_t room = 0; room < 8; room++) {
        child_t child = run_in_child(live_with_few_descriptors, &room);
        CHECK_CHILD_OK(child);
        CHECK(!child.err[0]);
    }
}

static void *use_io_buffer(void *unused)
{
    enum { SIZE = 1 << 20 };
    char *buffer = bthread_io_buffer_alloc(SIZE, BTHREAD_NODE_ANY);
    CHECK(buffer != NULL);
    memset(buffer, 1, SIZE);
    int fd = open("/dev/zero", O_RDONLY | O_CLOEXEC);
    bthread_io_t op = {.op = BTHREAD_IO_READ, .fd = fd, .buf = buffer, .len = 4096};
    CHECK_OK(bthread_io_batch(&op, 1));
    CHECK_EQ(buffer[4095], 0);
    CHECK_EQ(buffer[4096], 1);
    bthread_io_buffer_free(buffer, SIZE);
    CHECK_OK(bthread_close(fd));
    return unused;
}

static void live_without_locked_memory(void *unused)
{
    /* The limit does not bind a process with CAP_IPC_LOCK. */
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    CHECK_OK(syscall(SYS_capset, &header, none));
    set_limit(RLIMIT_MEMLOCK, 0);
    CHECK_OK(use_everything());
    run(NULL, use_io_buffer, unused);
}

Test(shortage, no_locked_memory)
{
    child_t child = run_in_child(live_without_locked_memory, NULL);
    CHECK_CHILD_OK(child);
    CHECK(!child.err[0]);
}
