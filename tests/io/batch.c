#include "io/fixture.h"
#include "support/callers.h"

TestSuite(batch, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

static bthread_io_t op(int kind, int fd, void *buf, size_t len, off_t offset, unsigned flags)
{
    return (bthread_io_t){
        .op = kind, .fd = fd, .buf = buf, .len = len, .offset = offset, .flags = flags};
}

TEST_EACH_CALLER(batch, every_kind_of_op)
{
    int fd = pattern_file(0, 0);
    char back[8] = "", halves[2][2];
    struct iovec out[] = {{"ef", 2}, {"gh", 2}}, in[] = {{halves[1], 2}, {halves[0], 2}};
    bthread_io_t ops[] = {
        op(BTHREAD_IO_FALLOCATE, fd, NULL, BLOCK, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_WRITE, fd, "abcd", 4, -1, BTHREAD_IO_LINK),
        op(BTHREAD_IO_WRITEV, fd, out, 2, -1, BTHREAD_IO_LINK),
        op(BTHREAD_IO_FDATASYNC, fd, NULL, 0, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_FSYNC, fd, NULL, 0, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_READ, fd, back, 8, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_READV, fd, in, 2, 2, BTHREAD_IO_LINK),
    };
    const ssize_t results[] = {0, 4, 4, 0, 0, 8, 4};
    ops[1].rw_flags = RWF_DSYNC;
    CHECK_OK(bthread_io_submit(ops, 7));
    CHECK_OK(bthread_io_wait(ops, 7));
    CHECK_OK(bthread_io_wait(ops + 2, 3));
    for (int i = 0; i < 7; i++)
        CHECK_EQ(ops[i].result, results[i]);
    CHECK(memcmp(back, "abcdefgh", 8) == 0 && memcmp(halves, "efcd", 4) == 0);
    CHECK_EQ(lseek(fd, 0, SEEK_CUR), 8);
    CHECK_EQ(lseek(fd, 0, SEEK_END), BLOCK);
    CHECK_OK(bthread_io_batch(NULL, 0));
}

TEST_EACH_CALLER(batch, a_failed_sync_or_short_step_cancels_its_chain_alone)
{
    int fd = pattern_file(10, 0);
    char buffer[100];
    bthread_io_t ops[] = {
        op(BTHREAD_IO_FSYNC, pipe_pair().far, NULL, 0, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_WRITE, fd, "x", 1, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_WRITE, fd, "x", 1, 1, 0),
        op(BTHREAD_IO_READ, fd, buffer, 100, 0, BTHREAD_IO_LINK),
        op(BTHREAD_IO_WRITE, fd, "x", 1, 2, 0),
        op(BTHREAD_IO_FSYNC, fd, NULL, 0, 0, 0),
        op(99, fd, NULL, 0, 0, 0),
        op(BTHREAD_IO_FSYNC, -1, NULL, 0, 0, 0),
        op(BTHREAD_IO_FSYNC, fd, NULL, 0, 0, 1U << 20),
    };
    const ssize_t results[] = {-EINVAL, -ECANCELED, -ECANCELED, 10,     -ECANCELED,
                               0,       -EINVAL,    -EBADF,     -EINVAL};
    CHECK_ERRNO(bthread_io_batch(ops, 9), EINVAL);
    for (int i = 0; i < 9; i++)
        CHECK_EQ(ops[i].result, results[i]);
    CHECK_ERRNO(bthread_io_wait(ops + 3, 3), EIO);
    CHECK_EQ(pread(fd, buffer, 100, 0), 10);
    CHECK(has_pattern(buffer, 10, 0));

    bthread_io_t never_submitted = op(BTHREAD_IO_FSYNC, fd, NULL, 0, 0, 0);
    CHECK_ERRNO(bthread_io_wait(&never_submitted, 1), EINVAL);
    CHECK_ERRNO(bthread_io_wait_any(ops, 0, CLOCK_MONOTONIC, NULL), EINVAL);
}

static void run_long_chain_then_many_reads(void)
{
    enum { COUNT = 3000, DIRECT_READS = 300 };
    static bthread_io_t ops[COUNT];
    char *pattern = pattern_buffer(DIRECT_READS * BLOCK), back[COUNT];
    int fd = pattern_file(0, 0), direct = pattern_file(DIRECT_READS * BLOCK, O_DIRECT);
    for (size_t i = 0; i < COUNT; i++)
        ops[i] = op(BTHREAD_IO_WRITE, fd, pattern + i, 1, -1, BTHREAD_IO_LINK);
    CHECK_OK(bthread_io_submit(ops, COUNT));
    CHECK_OK(bthread_io_wait(ops, COUNT));
    CHECK_EQ(pread(fd, back, COUNT, 0), COUNT);
    CHECK(has_pattern(back, COUNT, 0));

    memset(pattern, 0, DIRECT_READS * BLOCK);
    for (size_t i = 0; i < DIRECT_READS; i++)
        ops[i] = op(BTHREAD_IO_READ, direct, pattern + i * BLOCK, BLOCK, (off_t)i * BLOCK, 0);
    CHECK_OK(bthread_io_batch(ops, DIRECT_READS));
    CHECK(has_pattern(pattern, DIRECT_READS * BLOCK, 0));
    free(pattern);
}

Test(batch, chains_and_batches_are_longer_than_the_ring)
{
    run_bthread(run_long_chain_then_many_reads);
}

TEST_EACH_CALLER(batch, wait_any_cancel_and_close)
{
    struct pair pairs[] = {pipe_pair(), unix_pair(SOCK_STREAM), unix_pair(SOCK_STREAM)};
    char bytes[4];
    bthread_io_t ops[] = {
        op(BTHREAD_IO_READ, pairs[0].near, &bytes[0], 1, -1, 0),
        op(BTHREAD_IO_READ, pairs[1].near, &bytes[1], 1, -1, 0),
        op(BTHREAD_IO_READ, pairs[2].near, &bytes[2], 1, -1, BTHREAD_IO_LINK),
        op(BTHREAD_IO_READ, pairs[1].near, &bytes[3], 1, -1, 0),
    };
    struct timespec soon = deadline_in_ms(CLOCK_MONOTONIC, 2);
    CHECK_OK(bthread_io_submit(ops, 4));
    CHECK_ERRNO(bthread_io_wait_any(ops, 4, CLOCK_MONOTONIC, &soon), ETIMEDOUT);
    CHECK(deadline_passed(CLOCK_MONOTONIC, &soon));
    CHECK_EQ(write(pairs[1].far, "ab", 2), 2);
    CHECK_EQ(bthread_io_wait_any(ops, 4, CLOCK_MONOTONIC, NULL), 1);
    CHECK_EQ(bthread_io_wait_any(ops, 4, CLOCK_MONOTONIC, &soon), 1);
    CHECK_EQ(bytes[1], 'a');

    CHECK_OK(bthread_close(pairs[0].near));
    CHECK_ERRNO(bthread_io_wait(ops, 1), EBADF);
    CHECK_OK(bthread_io_cancel(ops, 4));
    CHECK_ERRNO(bthread_io_wait(ops + 1, 3), ECANCELED);
    CHECK(ops[1].result == 1 && ops[2].result == -ECANCELED && ops[3].result == -ECANCELED);
    CHECK_EQ(read(pairs[1].near, bytes, 4), 1);
}

TEST_EACH_CALLER(batch, a_later_step_never_reaches_a_reused_number)
{
    struct pair gate = pipe_pair();
    int fd = high_numbered(pattern_file(0, 0)), next = pattern_file(0, 0);
    char byte;
    bthread_io_t ops[] = {op(BTHREAD_IO_READ, gate.near, &byte, 1, -1, BTHREAD_IO_LINK),
                          op(BTHREAD_IO_WRITE, fd, "x", 1, 0, 0)};
    CHECK_OK(bthread_io_submit(ops, 2));
    CHECK_OK(bthread_close(fd));
    CHECK_EQ(dup2(next, fd), fd);
    CHECK_EQ(write(gate.far, "x", 1), 1);
    CHECK_ERRNO(bthread_io_wait(ops, 2), EBADF);
    CHECK_EQ(lseek(next, 0, SEEK_END), 0);
}

static void submit_and_spin(void)
{
    int fd = pattern_file(0, O_DSYNC);
    bthread_io_t write = op(BTHREAD_IO_WRITE, fd, "x", 1, 0, 0);
    int64_t start = now_ns();
    CHECK_OK(bthread_io_submit(&write, 1));
    while (lseek(fd, 0, SEEK_END) == 0)
        CHECK_LT(elapsed_us(start), 20000000);
    CHECK_OK(bthread_io_wait(&write, 1));
}

Test(batch, ops_start_though_the_caller_never_parks)
{
    use_workers("1");
    run_bthread(submit_and_spin);
}

enum { SHARED_OPS = 400 }; /* so that they span more than one of the waiters' areas */
static bthread_io_t shared_ops[SHARED_OPS];

static void *wait_for_a_random_range(void *index)
{
    rng_t rng = rng_stream((uintptr_t)index);
    size_t first = rng_below(&rng, SHARED_OPS), n = 1 + rng_below(&rng, SHARED_OPS - first);
    ssize_t ended = bthread_io_wait_any(shared_ops + first, n, CLOCK_MONOTONIC, NULL);
    CHECK(ended >= 0 && (size_t)ended < n && shared_ops[first + (size_t)ended].result == 1);
    CHECK_OK(bthread_io_wait(shared_ops + first, n));
    return NULL;
}

Test(batch, any_thread_may_wait_for_any_range)
{
    enum { WAITERS = 32 };
    static char bytes[SHARED_OPS];
    bthread_t ids[WAITERS];
    struct pair pair = unix_pair(SOCK_STREAM);
    for (size_t i = 0; i < SHARED_OPS; i++)
        shared_ops[i] =
            op(BTHREAD_IO_READ, pair.near, &bytes[i], 1, -1, i % 100 == 99 ? 0 : BTHREAD_IO_LINK);
    CHECK_OK(bthread_io_submit(shared_ops, SHARED_OPS));
    for (uintptr_t i = 0; i < WAITERS; i++)
        ids[i] = spawn(wait_for_a_random_range, (void *)i);
    for (size_t i = 0; i < SHARED_OPS; i++)
        CHECK_EQ(write(pair.far, "x", 1), 1);
    for (int i = 0; i < WAITERS; i++)
        join(ids[i]);
    CHECK_OK(bthread_io_wait(shared_ops, SHARED_OPS));
}
