/* Deadlines, interrupts and bthread_close. */
#include "io/fixture.h"
#include "support/callers.h"

#include <limits.h>
#include <stdatomic.h>
#include <sys/epoll.h>

TestSuite(endings, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

static char large[MIB];
static struct pair pair;

static void set_deadline_us(clockid_t clock, int64_t us)
{
    struct timespec deadline = deadline_in_us(clock, us);
    CHECK_OK(bthread_io_deadline(clock, &deadline));
}

TEST_EACH_CALLER(endings, deadline_ends_every_wait_and_persists)
{
    struct pair sockets = unix_pair(SOCK_STREAM), pipe = pipe_pair();
    struct sockaddr_in address;
    int listener = listening_socket(&address), file = pattern_file(BLOCK, 0);
    struct timespec deadline = deadline_in_ms(CLOCK_REALTIME, 3), seen;
    clockid_t clock;
    CHECK_ERRNO(bthread_io_getdeadline(&clock, &seen), ENOENT);
    CHECK_ERRNO(bthread_io_deadline(CLOCK_MONOTONIC, &(struct timespec){0, -1}), EINVAL);
    CHECK_ERRNO(bthread_io_deadline(CLOCK_THREAD_CPUTIME_ID, &deadline), EINVAL);
    CHECK_OK(bthread_io_deadline(CLOCK_REALTIME, &deadline));
    CHECK_OK(bthread_io_getdeadline(&clock, &seen));
    CHECK(clock == CLOCK_REALTIME && seen.tv_sec == deadline.tv_sec &&
          seen.tv_nsec == deadline.tv_nsec);

    CHECK_ERRNO(bthread_recv(sockets.near, large, 1, 0), ETIMEDOUT);
    CHECK(deadline_passed(CLOCK_REALTIME, &deadline));
    CHECK_ERRNO(bthread_read(pipe.near, large, 1), ETIMEDOUT);
    CHECK_ERRNO(bthread_accept(listener, NULL, NULL), ETIMEDOUT);
    CHECK_ERRNO(bthread_poll(&(struct pollfd){pipe.near, POLLIN, 0}, 1, 60000), ETIMEDOUT);

    /* What is ready wins, a partial transfer gives its count, and disks are not covered. */
    ssize_t sent = bthread_write(sockets.far, large, sizeof(large));
    CHECK(sent > 0 && sent < MIB);
    CHECK_ERRNO(bthread_write(sockets.far, large, sizeof(large)), ETIMEDOUT);
    CHECK_EQ(bthread_recv(sockets.near, large, sizeof(large), MSG_WAITALL), sent);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(connect(client, (struct sockaddr *)&address, sizeof(address)));
    WAIT_UNTIL(poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 1);
    CHECK_GE(bthread_accept(listener, NULL, NULL), 0);
    CHECK_OK(bthread_fsync(file));

    CHECK_OK(bthread_io_deadline(CLOCK_MONOTONIC, NULL));
    CHECK_OK(bthread_poll(&(struct pollfd){pipe.near, POLLIN, 0}, 1, 1));
}

TEST_EACH_CALLER(endings, a_writer_sleeps_although_the_peer_has_stopped_sending)
{
    pair = unix_pair(SOCK_STREAM);
    CHECK_OK(shutdown(pair.far, SHUT_WR));
    while (send(pair.near, large, sizeof(large), MSG_DONTWAIT) > 0)
        continue;
    set_deadline_us(CLOCK_MONOTONIC, 10000);
    CHECK_ERRNO(bthread_write(pair.near, large, 1), ETIMEDOUT);
    CHECK_LE(counter("io_ring") + counter("io_helper"), 2);
}

static void *expect_no_deadline(void *unused)
{
    CHECK_ERRNO(bthread_io_getdeadline(NULL, NULL), ENOENT);
    return unused;
}

TEST_EACH_CALLER(endings, socket_timeout_before_the_deadline_is_eagain)
{
    pair = unix_pair(SOCK_STREAM);
    set_timeout_ms(pair.near, SO_RCVTIMEO, 1);
    set_deadline_us(CLOCK_REALTIME, 50000000);
    CHECK_ERRNO(bthread_recv(pair.near, large, 1, 0), EAGAIN);
    join(spawn(expect_no_deadline, NULL));
}

static void *wait_in_four_ways(void *listener)
{
    CHECK_OK(bthread_io_deadline(CLOCK_MONOTONIC, &(struct timespec){LONG_MAX, 0}));
    struct pair pipe = pipe_pair();
    CHECK_ERRNO(bthread_recv(pair.near, large, 1, 0), EINTR);
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_ERRNO(bthread_read(pipe.near, large, 1), EINTR);
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_ERRNO(bthread_accept(*(int *)listener, NULL, NULL), EINTR);
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_ERRNO(bthread_poll(&(struct pollfd){pipe.near, POLLIN, 0}, 1, -1), EINTR);
    CHECK_OK(bthread_interrupt(bthread_self()));
    ssize_t sent = bthread_write(pipe.far, large, sizeof(large));
    CHECK(sent > 0 && sent < MIB);
    return NULL;
}

Test(endings, interrupt_ends_every_wait)
{
    struct sockaddr_in address;
    int listener = listening_socket(&address);
    pair = unix_pair(SOCK_STREAM);
    bthread_t id = spawn(wait_in_four_ways, &listener);
    await_in_flight(1);
    CHECK_OK(bthread_interrupt(id));
    join(id);
}

static void use_disk_and_fd_wait_while_interrupted(void)
{
    int file = pattern_file(BLOCK, O_DIRECT);
    char *buffer = pattern_buffer(BLOCK);
    struct timespec soon = deadline_in_ms(CLOCK_REALTIME, 1);
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_EQ(bthread_pread(file, buffer, BLOCK, 0), BLOCK);
    CHECK_OK(bthread_fsync(file));
    CHECK_ERRNO(bthread_fd_timedwait(pipe_pair().near, EPOLLIN, &soon), ETIMEDOUT);
    CHECK_ERRNO(bthread_usleep(50000000), EINTR);
    free(buffer);
}

Test(endings, interrupt_stays_pending_through_disk_io_and_fd_wait)
{
    run_bthread(use_disk_and_fd_wait_while_interrupted);
}

enum { RACED_BYTES = 1500, CANARY = 0xa5 };
static atomic_bool reader_is_done;

/* Each buffer is painted after its call has failed, and looked at again much later. */
static void *read_with_tiny_deadlines(void *unused)
{
    static unsigned char buffers[64][8];
    bool painted[64] = {false};
    rng_t rng = rng_stream(1);
    for (size_t got = 0, turn = 0; got < RACED_BYTES; turn++) {
        unsigned char *buffer = buffers[turn % 64];
        for (int i = 0; painted[turn % 64] && i < 8; i++)
            CHECK_EQ(buffer[i], CANARY);
        set_deadline_us(CLOCK_MONOTONIC, (int64_t)rng_below(&rng, 60));
        ssize_t length = bthread_read(pair.near, buffer, 8);
        painted[turn % 64] = length < 0;
        if (length < 0) {
            CHECK(errno == ETIMEDOUT || errno == EINTR);
            memset(buffer, CANARY, 8);
        } else {
            CHECK(length > 0 && has_pattern(buffer, (size_t)length, got));
            got += (size_t)length;
        }
    }
    reader_is_done = true;
    return unused;
}

Test(endings, cancelling_loses_no_bytes_and_leaves_the_buffer_alone)
{
    rng_t rng = rng_stream(0);
    pair = unix_pair(SOCK_STREAM);
    bthread_t reader = spawn(read_with_tiny_deadlines, NULL);
    for (size_t sent = 0; sent < RACED_BYTES; sent++) {
        spin_us((int64_t)rng_below(&rng, 60));
        if (rng_below(&rng, 4) == 0)
            bthread_interrupt(reader);
        unsigned char byte = pattern_at(sent);
        CHECK_EQ(write(pair.far, &byte, 1), 1);
    }
    join(reader);
    CHECK(reader_is_done);
}

static void *wait_until_closed(void *way)
{
    char byte;
    struct pollfd watched = {pair.near, POLLIN, 0};
    switch ((uintptr_t)way) {
    case 0:
        CHECK_ERRNO(bthread_recv(pair.near, &byte, 1, 0), EBADF);
        break;
    case 1:
        CHECK_ERRNO(bthread_read(pair.near, &byte, 1), EBADF);
        break;
    case 2:
        CHECK_LT(bthread_send(pair.near, large, sizeof(large), 0), sizeof(large));
        break;
    case 3:
        CHECK_OK(bthread_fd_wait(pair.near, EPOLLIN));
        break;
    default:
        CHECK_EQ(bthread_poll(&watched, 1, -1), 1);
        CHECK_EQ(watched.revents, POLLNVAL);
    }
    return NULL;
}

TEST_EACH_CALLER(endings, close_ends_pending_calls_and_spares_the_next_descriptor)
{
    enum { WAYS = 5 };
    bthread_t ids[WAYS];
    pthread_t thread;
    pair = unix_pair(SOCK_STREAM);
    pair.near = high_numbered(pair.near);
    struct pair next = unix_pair(SOCK_STREAM);
    CHECK_EQ(write(next.far, "new", 3), 3);
    CHECK_OK(pthread_create(&thread, NULL, wait_until_closed, NULL));
    for (uintptr_t way = 0; way < WAYS; way++)
        ids[way] = spawn(wait_until_closed, (void *)way);
    await_in_flight(WAYS + 1);

    CHECK_OK(bthread_close(pair.near));
    CHECK_EQ(dup2(next.near, pair.near), pair.near);
    char rest[BLOCK];
    ssize_t length;
    while ((length = bthread_read(pair.far, rest, sizeof(rest))) > 0)
        continue;
    CHECK_EQ(length, 0);
    for (int way = 0; way < WAYS; way++)
        join(ids[way]);
    CHECK_OK(pthread_join(thread, NULL));
    CHECK_EQ(bthread_read(pair.near, rest, sizeof(rest)), 3);
    CHECK_ERRNO(recv(next.far, rest, 1, MSG_DONTWAIT), EAGAIN);
}

static void *accept_until_closed(void *listener)
{
    CHECK_ERRNO(bthread_accept(*(int *)listener, NULL, NULL), EBADF);
    return NULL;
}

Test(endings, close_ends_accept_and_frees_the_port)
{
    struct sockaddr_in address;
    int listener = listening_socket(&address);
    bthread_t id = spawn(accept_until_closed, &listener);
    await_in_flight(1);
    CHECK_OK(bthread_close(listener));
    join(id);
    CHECK_OK(bind(socket(AF_INET, SOCK_STREAM, 0), (struct sockaddr *)&address, sizeof(address)));
}

static void *write_synchronously(void *fd)
{
    CHECK_EQ(bthread_pwrite(*(int *)fd, "old", 3, 0), 3);
    return NULL;
}

static void close_under_a_queued_write(void)
{
    int fd = high_numbered(pattern_file(0, O_DSYNC)), old = dup(fd), next = pattern_file(0, 0);
    bthread_t id;
    CHECK_OK(bthread_start_urgent(&id, NULL, write_synchronously, &fd));
    CHECK_OK(bthread_close(fd));
    CHECK_EQ(dup2(next, fd), fd);
    join(id);
    CHECK_EQ(lseek(old, 0, SEEK_END), 3);
    CHECK_EQ(lseek(next, 0, SEEK_END), 0);
}

Test(endings, close_waits_for_a_disk_call_that_is_still_queued)
{
    use_workers("1");
    CHECK_OK(bthread_configure("max_spares", "0"));
    run_bthread(close_under_a_queued_write);
}

static void *idle_reader(void *unused)
{
    char byte;
    CHECK_ERRNO(bthread_read(unix_pair(SOCK_STREAM).near, &byte, 1), EINTR);
    return unused;
}

static void *echo_bytes(void *unused)
{
    char byte;
    while (bthread_read(pair.far, &byte, 1) == 1)
        CHECK_EQ(bthread_write(pair.far, &byte, 1), 1);
    return unused;
}

/* Enough for the library to stop asking about the socket's mode. */
static void exchange_bytes(void)
{
    for (int i = 0; i < 8; i++) {
        char byte = 0;
        CHECK_EQ(bthread_write(pair.near, &byte, 1), 1);
        CHECK_EQ(bthread_read(pair.near, &byte, 1), 1);
    }
}

static void change_a_busy_socket(void)
{
    bthread_t idlers[8];
    char bytes[8];
    pair = unix_pair(SOCK_STREAM);
    for (int i = 0; i < 8; i++)
        idlers[i] = spawn(idle_reader, NULL);
    bthread_t echo = spawn(echo_bytes, NULL);

    exchange_bytes();
    set_nonblocking(pair.near);
    CHECK_ERRNO(bthread_read(pair.near, bytes, 1), EAGAIN);
    CHECK_OK(fcntl(pair.near, F_SETFL, 0));
    exchange_bytes();
    set_timeout_ms(pair.near, SO_RCVTIMEO, 1);
    CHECK_ERRNO(bthread_read(pair.near, bytes, 1), EAGAIN);
    set_timeout_ms(pair.near, SO_RCVTIMEO, 0);
    exchange_bytes();
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_ERRNO(bthread_read(pair.near, bytes, 1), EINTR);
    exchange_bytes();
    CHECK_EQ(dup2(pattern_file(5, 0), pair.near), pair.near);
    CHECK_EQ(bthread_read(pair.near, bytes, sizeof(bytes)), 5);

    join(echo);
    for (int i = 0; i < 8; i++) {
        CHECK_OK(bthread_interrupt(idlers[i]));
        join(idlers[i]);
    }
}

Test(endings, unseen_changes_to_a_busy_socket_are_honoured)
{
    use_workers("1");
    run_bthread(change_a_busy_socket);
}

static void write_to_a_pipe_that_was_a_file(void)
{
    int fd = pattern_file(0, 0);
    CHECK_EQ(bthread_write(fd, large, 1), 1);
    CHECK_EQ(dup2(pipe_pair().far, fd), fd);
    set_deadline_us(CLOCK_MONOTONIC, 1000);
    ssize_t sent = bthread_write(fd, large, 200 * KIB);
    CHECK(sent > 0);
    while (sent > 0)
        sent = bthread_write(fd, large, 200 * KIB);
    CHECK_EQ(errno, ETIMEDOUT);
}

Test(endings, deadline_holds_after_a_number_is_reused_unseen)
{
    run_bthread(write_to_a_pipe_that_was_a_file);
}
