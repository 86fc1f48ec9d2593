/* brpc's descriptor calls. */
#include "io/fixture.h"
#include "support/callers.h"

#include <sys/epoll.h>

TestSuite(fd_wait, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

static struct pair pair;

TEST_EACH_CALLER(fd_wait, errors_are_brpcs)
{
    struct timespec soon = deadline_in_ms(CLOCK_REALTIME, 2);
    int file = pattern_file(1, 0);
    pair = pipe_pair();
    CHECK_ERRNO(bthread_fd_wait(-1, EPOLLIN), EINVAL);
    CHECK_ERRNO(bthread_fd_timedwait(pair.near, EPOLLIN, &soon), ETIMEDOUT);
    CHECK(deadline_passed(CLOCK_REALTIME, &soon));
    CHECK_OK(bthread_fd_wait(pair.far, EPOLLOUT | EPOLLET));
    if (caller == CALLER_BTHREAD) {
        CHECK_ERRNO(bthread_fd_wait(file, EPOLLIN), EPERM);
    } else {
        CHECK_OK(bthread_fd_wait(file, EPOLLIN));
        CHECK_ERRNO(bthread_fd_wait(pair.near, EPOLLET), EINVAL);
        CHECK_ERRNO(bthread_fd_timedwait(pair.far, EPOLLOUT, &soon), ETIMEDOUT);
    }
    CHECK_OK(bthread_close(pair.far));
    CHECK_ERRNO(bthread_fd_wait(pair.far, EPOLLIN), EBADF);
    CHECK_ERRNO(bthread_close(pair.far), EBADF);
    CHECK_OK(bthread_fd_wait(pair.near, EPOLLIN)); /* a hang-up */
}

static void *wait_for(void *events)
{
    CHECK_OK(bthread_fd_wait(pair.near, (unsigned)(uintptr_t)events));
    return NULL;
}

Test(fd_wait, each_waiter_has_its_own_mask)
{
    enum { EACH = 20 };
    bthread_t readers[EACH], watchers[EACH];
    pair = unix_pair(SOCK_STREAM);
    for (int i = 0; i < EACH; i++) {
        readers[i] = spawn(wait_for, (void *)EPOLLIN);
        watchers[i] = spawn(wait_for, (void *)EPOLLRDHUP);
    }
    await_in_flight(2 * EACH);
    CHECK_EQ(write(pair.far, "x", 1), 1);
    for (int i = 0; i < EACH; i++)
        join(readers[i]);
    for (int i = 0; i < EACH; i++)
        CHECK(!bthread_stopped(watchers[i]));
    CHECK_OK(shutdown(pair.far, SHUT_WR));
    for (int i = 0; i < EACH; i++)
        join(watchers[i]);
}

TEST_EACH_CALLER(fd_wait, connect_waits_and_keeps_the_mode)
{
    struct sockaddr_in to;
    const struct sockaddr *address = (struct sockaddr *)&to;
    struct timespec far_off = deadline_in_ms(CLOCK_REALTIME, 50000);
    int listener = bound_socket(SOCK_STREAM, &to);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    CHECK_ERRNO(bthread_timed_connect(fd, address, sizeof(to), &far_off), ECONNREFUSED);
    CHECK_OK(listen(listener, 0));
    if (caller == CALLER_BTHREAD)
        CHECK_OK(bthread_connect(fd, address, sizeof(to)));
    else
        CHECK_ERRNO(bthread_connect(fd, address, sizeof(to)), EINPROGRESS);
    CHECK(fcntl(fd, F_GETFL) & O_NONBLOCK);

    /* The backlog is full now, so the listener stays silent. */
    WAIT_UNTIL(poll(&(struct pollfd){listener, POLLIN, 0}, 1, 0) == 1);
    struct timespec soon = deadline_in_ms(CLOCK_REALTIME, 3);
    fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_ERRNO(bthread_timed_connect(fd, address, sizeof(to), &soon), ETIMEDOUT);
    CHECK(deadline_passed(CLOCK_REALTIME, &soon));
    CHECK(!(fcntl(fd, F_GETFL) & O_NONBLOCK));
    fd = socket(AF_INET, SOCK_STREAM, 0);
    set_timeout_ms(fd, SO_SNDTIMEO, 1);
    CHECK_ERRNO(bthread_connect(fd, address, sizeof(to)), EINPROGRESS);
}
