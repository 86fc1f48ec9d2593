/* Listeners whose process ends, that are shut down, or that processes share. */
#include "base/compiler.h"
#include "io/fixture.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/utsname.h>
#include <sys/wait.h>

TestSuite(listeners, .timeout = 60);

static int listener;

static void *wait_in_accept(void *unused)
{
    FAIL("accept returned %d", bthread_accept(listener, NULL, NULL));
    return unused;
}

static void *wait_in_poll(void *unused)
{
    struct pollfd fds[] = {{pipe_pair().near, POLLIN, 0}, {listener, POLLIN, 0}};
    FAIL("poll returned %d", bthread_poll(fds, ARRAY_LENGTH(fds), -1));
    return unused;
}

static void *wait_in_fd_wait(void *unused)
{
    FAIL("fd_wait returned %d", bthread_fd_wait(listener, EPOLLIN));
    return unused;
}

static void die_while_waiting(void *waiter)
{
    use_workers("1");
    spawn((void *(*)(void *))waiter, NULL);
    WAIT_UNTIL(counter("io_inflight") > 0 && counter("parked") == 1);
    raise(SIGKILL);
}

static void exit_with_backend(void *unused)
{
    (void)unused;
    _exit(uses_ring());
}

static bool children_use_ring(void)
{
    return run_in_child(exit_with_backend, NULL).exit_code == 1;
}

Test(listeners, the_address_is_free_once_the_process_is_gone)
{
    struct utsname kernel;
    CHECK_OK(uname(&kernel));
    if (children_use_ring() && strverscmp(kernel.release, "6.16") < 0)
        cr_skip_test("this kernel's exit does not wait for a ring's requests");
    void *waiters[] = {wait_in_accept, wait_in_poll, wait_in_fd_wait};
    for (size_t i = 0; i < ARRAY_LENGTH(waiters); i++) {
        struct sockaddr_in address;
        listener = listening_socket(&address);
        pid_t server = fork();
        if (server == 0)
            die_while_waiting(waiters[i]);
        CHECK_OK(close(listener));
        int next = socket(AF_INET, SOCK_STREAM, 0), status = 0;
        CHECK_EQ(waitpid(server, &status, 0), server);
        CHECK_OK(bind(next, (struct sockaddr *)&address, sizeof address));
        CHECK_EQ(status, SIGKILL);
    }
}

static void *accept_until_shut_down(void *unused)
{
    CHECK_EQ(bthread_accept(listener, NULL, NULL), -1);
    CHECK(errno == EINVAL || errno == EBADF);
    return unused;
}

static void shut_down_and_close(void)
{
    CHECK_OK(bthread_shutdown(listener, SHUT_RDWR));
    CHECK_OK(close(listener));
}

Test(listeners, a_shutdown_ends_accept_even_if_a_plain_close_follows)
{
    use_workers("1");
    for (int round = 0; round < 100; round++) {
        listener = high_numbered(listening_socket(&(struct sockaddr_in){0}));
        bthread_t acceptor = spawn(accept_until_shut_down, NULL);
        WAIT_UNTIL(counter("io_inflight") > 0 && counter("parked") == 1);
        run_bthread(shut_down_and_close);
        WAIT_UNTIL(counter("io_inflight") == 0);
        join(acceptor);
    }
}

enum { PROCESSES = 3, ACCEPTORS = 2, CONNECTIONS = 300 };

static void *greet_until_closed(void *unused)
{
    for (int fd; (fd = bthread_accept(listener, NULL, NULL)) >= 0; close(fd))
        CHECK_EQ(write(fd, "!", 1), 1);
    CHECK_EQ(errno, EBADF);
    return unused;
}

static void serve_until_told(struct pair stop)
{
    use_workers("2");
    CHECK_OK(close(stop.far));
    bthread_t ids[ACCEPTORS];
    for (int i = 0; i < ACCEPTORS; i++)
        ids[i] = spawn(greet_until_closed, NULL);
    CHECK_EQ(read(stop.near, &(char){0}, 1), 0);
    CHECK_OK(bthread_close(listener));
    for (int i = 0; i < ACCEPTORS; i++)
        join(ids[i]);
    _exit(0);
}

/* One that was left in accept(2) could not be ended by the close. */
Test(listeners, processes_that_lose_a_connection_to_another_do_not_block)
{
    if (!children_use_ring())
        cr_skip_test("without a ring, accept has no non-blocking form");
    struct sockaddr_in address;
    listener = high_numbered(listening_socket(&address));
    struct pair stop = pipe_pair();
    for (int i = 0; i < PROCESSES; i++)
        if (fork() == 0)
            serve_until_told(stop);
    for (int i = 0; i < CONNECTIONS; i++) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        CHECK_OK(connect(fd, (struct sockaddr *)&address, sizeof address));
        CHECK_EQ(read(fd, &(char){0}, 1), 1);
        CHECK_OK(close(fd));
    }
    CHECK_OK(close(stop.far));
    for (int i = 0, status = -1; i < PROCESSES; i++)
        CHECK(wait(&status) > 0 && status == 0);
}
