#include "io/fixture.h"

#include <bthread/numa.h>
#include <criterion/criterion.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

TestSuite(buffers, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

Test(buffers, random_allocations_never_overlap)
{
    enum { SLOTS = 40 };
    struct {
        char *memory;
        size_t size;
    } slots[SLOTS] = {{NULL, 0}};
    rng_t rng = rng_stream(0);
    for (int round = 0; round < 1500; round++) {
        size_t index = rng_below(&rng, SLOTS);
        for (size_t at = 0; at < slots[index].size; at += BLOCK)
            CHECK_EQ(slots[index].memory[at], index);
        bthread_io_buffer_free(slots[index].memory, slots[index].size);
        size_t size = 1 + rng_below(&rng, rng_below(&rng, 50) ? 100 * KIB : 3 * MIB);
        char *memory = bthread_io_buffer_alloc(size, BTHREAD_NODE_ANY);
        CHECK(memory && (uintptr_t)memory % (uintptr_t)getpagesize() == 0);
        for (size_t at = 0; at < size; at += BLOCK)
            memory[at] = (char)index;
        slots[index].memory = memory;
        slots[index].size = size;
    }
}

Test(buffers, bad_requests_say_why)
{
    CHECK(!bthread_io_buffer_alloc(0, BTHREAD_NODE_ANY) && errno == EINVAL);
    CHECK(!bthread_io_buffer_alloc(BLOCK, 100000) && errno == EINVAL);
    CHECK(!bthread_io_buffer_alloc(SIZE_MAX, BTHREAD_NODE_ANY) && errno == ENOMEM);
    CHECK(!bthread_io_buffer_alloc(SIZE_MAX / 4, BTHREAD_NODE_ANY) && errno == ENOMEM);
    bthread_io_buffer_free(NULL, BLOCK);
}

enum { OWN_REGION = MIB + BLOCK }; /* freeing it unmaps it, and the next gets the same address */
static uint64_t registered_meanwhile;

static void copy_through_fresh_buffers(void)
{
    int from = pattern_file(8 * BLOCK, O_DIRECT), to = pattern_file(0, O_DIRECT);
    for (size_t block = 0; block < 4; block++) {
        char *buffer = bthread_io_buffer_alloc(OWN_REGION, BTHREAD_NODE_ANY), *last = buffer + MIB;
        CHECK(buffer);
        CHECK_EQ(bthread_pread(from, last, BLOCK, (off_t)block * BLOCK), BLOCK);
        CHECK(has_pattern(last, BLOCK, block * BLOCK));
        fill_pattern(buffer, BLOCK, block);
        CHECK_EQ(bthread_pwrite(to, buffer, BLOCK, 0), BLOCK);
        CHECK_EQ(pread(to, last, BLOCK, 0), BLOCK);
        CHECK(has_pattern(last, BLOCK, block));
        registered_meanwhile = counter("registered_bytes");
        bthread_io_buffer_free(buffer, OWN_REGION);
        CHECK_EQ(counter("registered_bytes"), 0);
    }
}

Test(buffers, ordinary_calls_register_them_and_freeing_forgets_them)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_MEMLOCK, &limit));
    use_workers("1");
    run_bthread(copy_through_fresh_buffers);
    if (uses_ring() && scratch_is_on_disk() && limit.rlim_cur >= 8 * MIB)
        CHECK_GE(registered_meanwhile, OWN_REGION);
}

Test(buffers, they_are_plain_memory_without_memlock)
{
    struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
    struct __user_cap_data_struct capabilities[2] = {{0}};
    CHECK_OK(syscall(SYS_capget, &header, capabilities));
    capabilities[0].effective &= ~(1U << CAP_IPC_LOCK);
    CHECK_OK(syscall(SYS_capset, &header, capabilities));
    CHECK_OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){0, 0}));
    run_bthread(copy_through_fresh_buffers);
    CHECK_EQ(registered_meanwhile, 0);
}
