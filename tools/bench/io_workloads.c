#include "io_workloads.h"

#include "workloads/harness.h"
#include "workloads/scratch.h"

#include <stdatomic.h>
#include <unistd.h>

#define rt_fdatasync bthread_fdatasync
#define rt_fsync bthread_fsync
#define rt_posix_fadvise bthread_posix_fadvise

struct disk_users {
    int log, data;
    char *buffers; /* one for each task */
    atomic_bool stop;
    atomic_long ops;
};

static void check_transfer(ssize_t moved, long size, const char *call)
{
    if (moved != size)
        isolate_fail(call, moved < 0 ? errno : EIO);
}

static void write_sync_member(const struct round *round, long member)
{
    const struct disk_users *users = round->state;
    long size = round->params->size;
    for (long i = 0; i < round->repeats; i++) {
        off_t offset = (i * round->params->tasks + member) % (SCRATCH_BYTES / size) * size;
        int64_t start = op_start(member + i);
        check_transfer(IO_CALL(pwrite, users->log, users->buffers, (size_t)size, offset), size,
                       "pwrite");
        check_transfer(IO_CALL(fdatasync, users->log), 0, "fdatasync");
        op_stop(start);
    }
}

static int open_synced(const struct workload_params *params)
{
    expect(params->size > 0 && params->size <= SCRATCH_BYTES, "the size must be from 1 to 32M");
    int fd = scratch_open_filled(params->dir);
    check_transfer(fsync(fd), 0, "fsync");
    return fd;
}

static void run_write_sync(const struct workload_params *params, struct workload_result *result)
{
    struct disk_users users = {.log = open_synced(params),
                               .buffers = scratch_buffer((size_t)params->size)};
    time_crew(params, result, write_sync_member, &users);
    result->value = 1e9 / result->value;
    free(users.buffers);
}

/* Each has a part of the file to itself, which it drops from the cache before every read. */
static void read_cold_and_sync(const struct round *round, long member)
{
    struct disk_users *users = round->state;
    long size = round->params->size, share = SCRATCH_BYTES / round->params->tasks;
    off_t offset = member * (share - share % getpagesize());
    char *buffer = users->buffers + member * size;
    while (!users->stop) {
        must(IO_CALL(posix_fadvise, users->data, offset, share, POSIX_FADV_DONTNEED), "fadvise");
        check_transfer(IO_CALL(pread, users->data, buffer, (size_t)size, offset), size, "pread");
        check_transfer(IO_CALL(pwrite, users->log, buffer, (size_t)size, offset), size, "pwrite");
        check_transfer(IO_CALL(fsync, users->log), 0, "fsync");
        users->ops++;
        bthread_yield(); /* with plain calls, the only time that the ticker can run */
    }
}

static void tick(const struct round *round)
{
    struct disk_users *users = round->state;
    for (int64_t end = end_of_run(round->params); observation.count < OBSERVED_OPS;) {
        int64_t due = now_ns() + NS_PER_MS;
        bthread_usleep(NS_PER_MS / NS_PER_US);
        op_stop(due);
        if (due > end)
            break;
    }
    users->stop = true;
}

static void ticker_member(const struct round *round, long member)
{
    if (member == 0)
        tick(round);
    else
        read_cold_and_sync(round, member - 1);
}

static void run_ticker(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size <= SCRATCH_BYTES / params->tasks, "tasks times size must be at most 32M");
    struct disk_users users = {.log = open_synced(params),
                               .data = open_synced(params),
                               .buffers = scratch_buffer((size_t)(params->tasks * params->size))};
    /* The file was written in large pieces, which the cache would only drop whole. */
    must(posix_fadvise(users.data, 0, 0, POSIX_FADV_DONTNEED), "fadvise");
    must(posix_fadvise(users.data, 0, 0, POSIX_FADV_RANDOM), "fadvise");
    struct round round = {.params = params, .state = &users};
    crew_play(&round, params->tasks + 1, ticker_member, 0);
    result->value = 1e9 * (double)users.ops / (double)round.wall_ns;
    result->cpu_ns_per_op = (double)round.cpu_ns / (double)(users.ops ? users.ops : 1);
    free(users.buffers);
}

const struct workload sync_workloads[] = {
    {"write_sync", "ops/s", 64, 4096, run_write_sync,
     "overwrite SIZE bytes of one file, fdatasync"},
    END_OF_WORKLOADS,
};

const struct workload bystander_workloads[] = {
    {"ticker", "ops/s", 64, 4096, run_ticker,
     "cold read, write, fsync; p50, p99: a 1 ms ticker's lateness"},
    END_OF_WORKLOADS,
};
