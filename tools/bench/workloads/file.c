/* Reading and writing files. */
#include "harness.h"
#include "scratch.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#ifdef RT_HAS_IO
struct readers {
    int fd;
    char *buffers; /* one for each task */
};

static void read_somewhere(const struct round *round, long member, uint64_t *seed)
{
    const struct readers *readers = (const struct readers *)round->state;
    long size = round->params->size;
    off_t offset = (off_t)(next_random(seed) % (uint32_t)(SCRATCH_BYTES / size)) * size;
    ssize_t got =
        IO_CALL(pread, readers->fd, readers->buffers + member * size, (size_t)size, offset);
    if (got != size)
        isolate_fail("pread", got < 0 ? errno : EIO);
}

static void reader_member(const struct round *round, long member)
{
    uint64_t seed = (uint64_t)member;
    for (long i = 0; i < round->repeats; i++) {
        int64_t start = op_start(member + i);
        read_somewhere(round, member, &seed);
        op_stop(start);
    }
}

static void time_readers(const struct workload_params *params, struct workload_result *result,
                         crew_fn reader, bool direct)
{
    expect(params->size > 0 && params->size <= SCRATCH_BYTES, "the size must be from 1 to 32M");
    struct readers readers = {scratch_open_filled(params->dir),
                              scratch_buffer((size_t)(params->tasks * params->size))};
    if (direct && (fdatasync(readers.fd) != 0 || fcntl(readers.fd, F_SETFL, O_DIRECT) != 0))
        isolate_fail("O_DIRECT in the scratch directory", errno);
    time_crew(params, result, reader, &readers);
    free(readers.buffers);
}

static void run_pread_cached(const struct workload_params *params, struct workload_result *result)
{
    time_readers(params, result, reader_member, false);
}

static void run_pread_direct(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size % 512 == 0, "the size must be a multiple of 512");
    time_readers(params, result, reader_member, true);
    result->value = 1e9 / result->value;
}

static void mixed_member(const struct round *round, long member)
{
    uint64_t seed = (uint64_t)member;
    for (long i = round->repeats; i > 0; i--) {
        int64_t start = op_start(member + round->repeats - i);
        read_somewhere(round, member, &seed);
        spin_ns(5 * NS_PER_US);
        rt_usleep(200);
        op_stop(start);
    }
}

static void run_mixed(const struct workload_params *params, struct workload_result *result)
{
    time_readers(params, result, mixed_member, false);
    result->value = 1e9 / result->value;
}

struct appenders {
    int *fds; /* one for each task */
    char *record;
};

static void append_member(const struct round *round, long member)
{
    const struct appenders *appenders = (const struct appenders *)round->state;
    long size = round->params->size;
    for (long i = 0; i < round->repeats; i++) {
        int64_t start = op_start(member + i);
        ssize_t put =
            IO_CALL(pwrite, appenders->fds[member], appenders->record, (size_t)size, i * size);
        if (put != size)
            isolate_fail("pwrite", put < 0 ? errno : ENOSPC);
        op_stop(start);
    }
}

static void play_append(struct round *round)
{
    const struct appenders *appenders = (const struct appenders *)round->state;
    long tasks = round->params->tasks;
    for (long i = 0; i < tasks; i++)
        appenders->fds[i] = scratch_open(round->params->dir);
    crew_play(round, tasks, append_member, tasks * round->repeats);
    for (long i = 0; i < tasks; i++)
        close(appenders->fds[i]);
}

static void run_append(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size > 0, "the size must be at least 1");
    allow_many_descriptors();
    struct appenders appenders = {NEW_ARRAY(int, params->tasks),
                                  scratch_buffer((size_t)params->size)};
    time_rounds(params, result, play_append, &appenders, 4);
    free(appenders.fds);
    free(appenders.record);
}
#endif

const struct workload file_workloads[] = {
#ifdef RT_HAS_IO
    {"pread_cached", "ns", 64, 4096, run_pread_cached, "random cached reads of SIZE bytes; a read"},
    {"append", "ns", 64, 4096, run_append, "buffered writes, a file for each task; a write"},
    {"pread_direct", "ops/s", 64, 4096, run_pread_direct, "random O_DIRECT reads of SIZE bytes"},
    {"mixed", "ops/s", 256, 4096, run_mixed, "read, compute 5 us, sleep 200 us"},
#endif
    END_OF_WORKLOADS,
};
