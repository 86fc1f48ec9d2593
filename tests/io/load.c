/* Many requests, few resources, stuck workers and signals. */
#include "base/sanitizer.h"
#include "io/fixture.h"
#include "uring/backend.h"
#include "uring/helpers.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>

TestSuite(load, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

/* ThreadSanitizer is slow with thousands of fibers, and has a limit. */
enum { CROWD_DIVISOR = BTU_TSAN ? 10 : 1 };

static struct pair pair;
static int file;
static atomic_int finished;

static void *read_to_end_of_file(void *unused)
{
    char byte;
    CHECK_EQ(bthread_read(pair.near, &byte, 1), 0);
    finished++;
    return unused;
}

enum { READERS = 5000 / CROWD_DIVISOR };

static void *hang_up_on_all(void *unused)
{
    await_in_flight(READERS);
    CHECK_OK(shutdown(pair.far, SHUT_WR));
    return unused;
}

Test(load, more_reads_than_the_completion_queue_holds_end_at_once)
{
    use_workers("1");
    pair = unix_pair(SOCK_STREAM);
    bthread_t closer = spawn(hang_up_on_all, NULL);
    run_bthreads(READERS, read_to_end_of_file);
    join(closer);
    CHECK_EQ(finished, READERS);
    CHECK_EQ(counter("io_inflight"), 0);
}

enum { RECORD = 1000, RECORDS = 2000 };
static atomic_bool was_read[RECORDS];

static void *read_records(void *unused)
{
    uint16_t record[RECORD / 2];
    for (ssize_t got; (got = bthread_read(file, record, RECORD)) != 0;) {
        CHECK_EQ(got, RECORD);
        CHECK_EQ(record[ARRAY_LENGTH(record) - 1], record[0]);
        CHECK(!atomic_exchange(&was_read[record[0]], true));
        finished++;
    }
    return unused;
}

/* Records straddle pages, of which every other is cached. */
Test(load, readers_that_share_a_position_get_whole_records)
{
    use_workers("2");
    file = pattern_file(0, 0);
    for (int number = 0; number < RECORDS; number++) {
        uint16_t record[RECORD / 2];
        for (size_t i = 0; i < ARRAY_LENGTH(record); i++)
            record[i] = (uint16_t)number;
        CHECK_EQ(pwrite(file, record, RECORD, (off_t)number * RECORD), RECORD);
    }
    evict(file, 0, 0);
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM));
    for (off_t offset = 0; offset < (off_t)RECORDS * RECORD; offset += (off_t)2 * BLOCK)
        CHECK_EQ(pread(file, &(char){0}, 1, offset), 1);
    CHECK_EQ(lseek(file, 0, SEEK_SET), 0);
    run_bthreads(8, read_records);
    CHECK_EQ(finished, RECORDS);
}

enum { LONG_READ = 16 * BLOCK };

static void *write_marks(void *unused)
{
    static const char marks[BLOCK];
    CHECK_EQ(bthread_write(file, marks, BLOCK), BLOCK);
    return unused;
}

static void read_beside_a_writer(void)
{
    static char range[LONG_READ];
    bthread_t writer = spawn(write_marks, NULL); /* runs once the read has parked */
    CHECK_EQ(bthread_read(file, range, LONG_READ), LONG_READ);
    join(writer);
    CHECK(has_pattern(range, LONG_READ, 0) || has_pattern(range, LONG_READ, BLOCK));
}

Test(load, a_write_at_the_position_does_not_split_a_read)
{
    use_workers("1");
    file = pattern_file(2 * LONG_READ, 0);
    evict(file, 0, 0);
    CHECK_OK(posix_fadvise(file, 0, 0, POSIX_FADV_RANDOM));
    CHECK_EQ(pread(file, &(char){0}, 1, 0), 1);
    CHECK_EQ(lseek(file, 0, SEEK_SET), 0);
    run_bthread(read_beside_a_writer);
}

static int *sockets, socket_count;

static void *read_own_socket(void *index)
{
    char byte;
    CHECK_EQ(bthread_recv(sockets[(uintptr_t)index], &byte, 1, 0), 1);
    return NULL;
}

static void *count_threads_then_send(void *unused)
{
    await_in_flight((uint64_t)socket_count);
    CHECK_EQ(count_threads("bthread-poller", NULL), 1);
    CHECK_EQ(count_threads("bthread-helper", NULL), 0);
    for (int i = 0; i < socket_count; i++)
        CHECK_EQ(write(sockets[i], "x", 1), 1);
    return unused;
}

Test(load, idle_sockets_share_one_thread_in_the_fallback)
{
    struct rlimit limit;
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &limit));
    limit.rlim_cur = limit.rlim_max;
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &limit));
    CHECK_OK(bthread_configure("io", "threads"));
    socket_count = (int)min_u64(10000 / CROWD_DIVISOR, limit.rlim_max - 64) & ~1;
    sockets = calloc((size_t)socket_count, sizeof(*sockets));
    for (int i = 0; i < socket_count; i += 2)
        CHECK_OK(socketpair(AF_UNIX, SOCK_STREAM, 0, &sockets[i]));
    bthread_t sender = spawn(count_threads_then_send, NULL);
    run_bthreads((size_t)socket_count, read_own_socket);
    join(sender);
}

static cpu_set_t worker_cpus;
static pid_t worker_thread;

static void *write_and_sync(void *index)
{
    if (!index) {
        CHECK_OK(sched_getaffinity(0, sizeof(worker_cpus), &worker_cpus));
        worker_thread = gettid();
    }
    CHECK_EQ(bthread_pwrite(file, "x", 1, (off_t)(uintptr_t)index), 1);
    CHECK_OK(bthread_fdatasync(file));
    return NULL;
}

static void check_affinity(pid_t thread)
{
    cpu_set_t cpus;
    if (sched_getaffinity(thread, sizeof(cpus), &cpus) == 0) /* else it has just retired */
        CHECK(CPU_EQUAL(&cpus, &worker_cpus));
}

/* The only worker is on the first of two simulated nodes, if there are two CPUs. */
Test(load, syncing_writers_stay_under_the_thread_caps_and_on_their_node)
{
    CHECK_OK(sched_getaffinity(0, sizeof(worker_cpus), &worker_cpus));
    int first = 0;
    while (!CPU_ISSET(first, &worker_cpus))
        first++;
    char topology[64];
    snprintf(topology, sizeof(topology), "%d;%d-1023", first, first + 1);
    CHECK_OK(bthread_configure("topology", topology) | bthread_configure("pin", "node"));
    CHECK_OK(bthread_configure("max_spares", "0"));
    use_workers("1");
    file = pattern_file(BLOCK, 0);
    run_bthreads(2000 / CROWD_DIVISOR, write_and_sync);

    char own_threads[32];
    int kernel_threads = count_threads("iou-wrk", NULL);
    CHECK_LE(kernel_threads, 2 * RING_IOWQ_THREADS);
    CHECK_EQ(kernel_threads > 0, uses_ring());
    CHECK_LE(count_threads("bthread-helper", NULL), HELPERS_MAX);
    snprintf(own_threads, sizeof(own_threads), "iou-wrk-%d", worker_thread);
    count_threads(own_threads, check_affinity);
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void *block_on_the_mutex(void *unused)
{
    CHECK_OK(pthread_mutex_lock(&mutex));
    CHECK_OK(pthread_mutex_unlock(&mutex));
    return unused;
}

static void read_while_holding_the_mutex(void)
{
    char *buffer = pattern_buffer(BLOCK);
    file = pattern_file(BLOCK, O_DIRECT);
    for (int round = 0; round < 5; round++) {
        CHECK_OK(pthread_mutex_lock(&mutex));
        bthread_t neighbour = spawn(block_on_the_mutex, NULL);
        CHECK_EQ(bthread_pread(file, buffer, BLOCK, 0), BLOCK);
        CHECK_OK(pthread_mutex_unlock(&mutex));
        join(neighbour);
    }
    free(buffer);
}

Test(load, a_read_finishes_while_a_neighbour_blocks_its_worker)
{
    use_workers("1");
    run_bthread(read_while_holding_the_mutex);
}

static void *receive_then_finish(void *unused)
{
    char byte;
    CHECK_EQ(bthread_recv(pair.near, &byte, 1, 0), 1);
    finished++;
    return unused;
}

static void *spin_beside_a_receive(void *unused)
{
    bthread_t id;
    int64_t start = now_ns();
    CHECK_OK(bthread_start_urgent(&id, NULL, receive_then_finish, NULL));
    CHECK_EQ(write(pair.far, "x", 1), 1);
    while (!finished)
        CHECK_LT(elapsed_us(start), 20000000);
    return unused;
}

Test(load, a_receive_finishes_while_its_worker_spins)
{
    use_workers("2");
    pair = unix_pair(SOCK_STREAM);
    bthread_attr_t pinned = {.flags = BTHREAD_PINNED, .tag = BTHREAD_TAG_INVALID};
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, &pinned, spin_beside_a_receive, NULL));
    join(id);
}

static atomic_int signals_seen;

static void count_signal(int signal)
{
    (void)signal;
    signals_seen++;
}

static void *use_disk_and_sockets(void *index)
{
    _Alignas(BLOCK) char buffer[BLOCK];
    struct pair own = unix_pair(SOCK_STREAM);
    while (signals_seen < 30) {
        struct timespec deadline = deadline_in_us(CLOCK_MONOTONIC, 500);
        CHECK_OK(bthread_io_deadline(CLOCK_MONOTONIC, &deadline));
        CHECK_ERRNO(bthread_recv(own.near, buffer, 1, 0), ETIMEDOUT);
        CHECK(deadline_passed(CLOCK_MONOTONIC, &deadline));
        size_t offset = (uintptr_t)index * BLOCK;
        CHECK_EQ(bthread_pread(file, buffer, BLOCK, (off_t)offset), BLOCK);
        CHECK(has_pattern(buffer, BLOCK, offset));
        CHECK_OK(bthread_fdatasync(file));
    }
    return NULL;
}

static void send_sigprof(pid_t thread)
{
    tgkill(getpid(), thread, SIGPROF);
}

static void *signal_all_threads(void *unused)
{
    for (; signals_seen < 30; nap_us(1000))
        count_threads("bthread", send_sigprof);
    return unused;
}

Test(load, signals_neither_end_waits_nor_lose_io)
{
    pthread_t sender;
    file = pattern_file(4 * BLOCK, O_DIRECT);
    CHECK_OK(sigaction(SIGPROF, &(struct sigaction){.sa_handler = count_signal}, NULL));
    CHECK_OK(pthread_create(&sender, NULL, signal_all_threads, NULL));
    run_bthreads(4, use_disk_and_sockets);
    CHECK_OK(pthread_join(sender, NULL));
}

static void *send_soon(void *unused)
{
    CHECK_OK(bthread_usleep(2000));
    CHECK_EQ(bthread_write(pair.far, "x", 1), 1);
    return unused;
}

static void use_a_file_and_a_socket(void)
{
    char byte;
    bthread_t sender = spawn(send_soon, NULL);
    CHECK_EQ(bthread_read(pair.near, &byte, 1), 1);
    join(sender);
    CHECK_EQ(bthread_pwrite(file, "x", 1, 0), 1);
    CHECK_OK(bthread_fsync(file));
}

static void use_them_without_descriptors(void)
{
    use_a_file_and_a_socket();
    CHECK_ERRNO(bthread_open(".", O_RDONLY), EMFILE);
    CHECK_OK(bthread_fstatat(AT_FDCWD, ".", &(struct stat){0}, 0));
}

Test(load, no_descriptor_to_spare)
{
    struct rlimit before;
    pair = unix_pair(SOCK_STREAM);
    file = pattern_file(0, 0);
    CHECK_OK(getrlimit(RLIMIT_NOFILE, &before));
    CHECK_OK(bthread_configure("io", "auto"));
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, before.rlim_max}));
    run_bthread(use_them_without_descriptors);
    CHECK_OK(setrlimit(RLIMIT_NOFILE, &before));
}

Test(load, io_uring_denied_after_the_start)
{
    pair = unix_pair(SOCK_STREAM);
    file = pattern_file(0, 0);
    run_bthread(use_a_file_and_a_socket);
    CHECK_OK(deny_features("io_uring", EPERM));
    run_bthread(use_a_file_and_a_socket);
}

static void use_own_descriptors(void *inherited)
{
    CHECK_OK(bthread_close(*(int *)inherited)); /* the parent's reader is not here to wait for */
    pair = unix_pair(SOCK_STREAM);
    run_bthread(use_a_file_and_a_socket);
}

Test(load, a_forked_child_leaves_the_parents_io_alone)
{
    pair = unix_pair(SOCK_STREAM);
    file = pattern_file(0, 0);
    run_bthread(use_a_file_and_a_socket);
    bthread_t reader = spawn(receive_then_finish, NULL);
    await_in_flight(1);
    CHECK_CHILD_OK(run_in_child(use_own_descriptors, &pair.near));
    CHECK_EQ(finished, 0);
    CHECK_EQ(write(pair.far, "x", 1), 1);
    join(reader);
}

static void take_each_route(void)
{
    char *buffer = pattern_buffer(BLOCK);
    int direct = pattern_file(BLOCK, O_DIRECT);
    const char *parked = uses_ring() ? "io_ring" : "io_helper";
    file = pattern_file(BLOCK, 0);
    CHECK_EQ(bthread_pread(file, buffer, BLOCK, 0), BLOCK);
    CHECK_EQ(bthread_pwrite(file, buffer, BLOCK, 0), BLOCK);
    CHECK_EQ(counter("io_inline"), 2);
    CHECK_EQ(counter(parked), 0);
    CHECK_OK(bthread_fdatasync(file));
    CHECK_EQ(bthread_pread(direct, buffer, BLOCK, 0), BLOCK);
    CHECK_EQ(counter(parked), 2);
    /* A fast disk can finish a cold read while it is being tried. */
    for (int tries = 0; counter(parked) == 2; tries++) {
        CHECK_LT(tries, 1000);
        evict(file, 0, 0);
        CHECK_EQ(bthread_pread(file, buffer, BLOCK, 0), BLOCK);
    }
    free(buffer);
}

Test(load, only_what_waits_leaves_the_worker)
{
    if (!scratch_is_on_disk())
        cr_skip_test("TMPDIR is not on ext4 or XFS");
    run_bthread(take_each_route);
}

/* A direct write that extends a file sleeps with the file locked, so other writers sleep too. */
static void *keep_the_file_locked(void *fd)
{
    enum { PIECE = 8 * MIB };
    char *piece = pattern_buffer(PIECE);
    while (!finished) {
        CHECK_EQ(pwrite(*(int *)fd, piece, PIECE, MIB), PIECE);
        CHECK_OK(ftruncate(*(int *)fd, BLOCK));
    }
    free(piece);
    return NULL;
}

static bool write_parks(void)
{
    uint64_t before = counter("io_ring") + counter("io_helper");
    CHECK_EQ(bthread_pwrite(file, "x", 1, 0), 1);
    return counter("io_ring") + counter("io_helper") > before;
}

static void write_until_it_parks(void)
{
    WAIT_UNTIL(write_parks());
    finished++;
    WAIT_UNTIL(!write_parks());
}

Test(load, writes_leave_the_worker_while_they_stall_and_then_come_back)
{
    if (!scratch_is_on_disk())
        cr_skip_test("TMPDIR is not on ext4 or XFS");
    pthread_t locker;
    int direct = open("file", O_WRONLY | O_CREAT | O_DIRECT, 0600);
    file = open("file", O_WRONLY);
    CHECK_OK(pthread_create(&locker, NULL, keep_the_file_locked, &direct));
    run_bthread(write_until_it_parks);
    CHECK_OK(pthread_join(locker, NULL));
}

enum { TALKERS = 32, MESSAGES = 100 };
static struct pair talker_pairs[TALKERS / 2];

/* Busy enough for sends and receives to share system calls. The last send finds the peer gone. */
static void *talk(void *index)
{
    bool is_client = (uintptr_t)index % 2;
    struct pair own = talker_pairs[(uintptr_t)index / 2];
    int fd = is_client ? own.near : own.far;
    char message[100];
    for (size_t i = 0; i < MESSAGES; i++) {
        fill_pattern(message, sizeof(message), i);
        if (is_client)
            CHECK_EQ(bthread_send(fd, message, sizeof(message), 0), sizeof(message));
        memset(message, 0, sizeof(message));
        CHECK_EQ(bthread_recv(fd, message, sizeof(message), MSG_WAITALL), sizeof(message));
        CHECK(has_pattern(message, sizeof(message), i));
        if (!is_client)
            CHECK_EQ(bthread_write(fd, message, sizeof(message)), sizeof(message));
    }
    if (!is_client) {
        CHECK_OK(bthread_shutdown(fd, SHUT_WR));
        CHECK_ERRNO(bthread_send(fd, message, 1, 0), EPIPE);
    }
    return NULL;
}

Test(load, a_busy_worker_delivers_every_message_and_raises_sigpipe)
{
    use_workers("1");
    CHECK_OK(sigaction(SIGPIPE, &(struct sigaction){.sa_handler = count_signal}, NULL));
    for (int i = 0; i < TALKERS / 2; i++)
        talker_pairs[i] = unix_pair(SOCK_STREAM);
    run_bthreads(TALKERS, talk);
    if (!BTU_TSAN) /* it holds signals back, and merges them */
        CHECK_EQ(signals_seen, TALKERS / 2);
}
