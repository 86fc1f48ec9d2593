/* An echo server and its clients, in one process, over loopback TCP. */
#include "harness.h"
#include "scratch.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#ifdef RT_HAS_IO
/* Both arrays hold the clients' ends first, then the servers'. */
struct connections {
    int *fds;
    char *messages;
};

static void send_message(int fd, const char *message, long size)
{
    for (long done = 0; done < size;) {
        ssize_t sent = IO_CALL(send, fd, message + done, (size_t)(size - done), MSG_NOSIGNAL);
        if (sent < 0)
            isolate_fail("send", errno);
        done += sent;
    }
}

static void receive_message(int fd, char *message, long size)
{
    for (long done = 0; done < size;) {
        ssize_t got = IO_CALL(recv, fd, message + done, (size_t)(size - done), 0);
        if (got <= 0)
            isolate_fail("recv", got < 0 ? errno : ECONNRESET);
        done += got;
    }
}

static void echo_member(const struct round *round, long member)
{
    const struct connections *connections = (const struct connections *)round->state;
    long size = round->params->size;
    int fd = connections->fds[member];
    char *message = connections->messages + member * size;
    bool is_client = member < round->params->tasks;
    for (long i = round->repeats; i > 0; i--) {
        int64_t start = 0;
        if (is_client) {
            message[0] = (char)i;
            start = op_start(member + round->repeats - i);
            send_message(fd, message, size);
        }
        receive_message(fd, message, size);
        op_stop(start);
        expect(message[0] == (char)i, "the echo differs from the message");
        if (!is_client)
            send_message(fd, message, size);
    }
}

static void play_echo(struct round *round)
{
    long clients = round->params->tasks;
    crew_play(round, 2 * clients, echo_member, clients * round->repeats);
}

static int checked(int result, const char *call)
{
    if (result < 0)
        isolate_fail(call, errno);
    return result;
}

static void connect_pairs(int *fds, long pairs)
{
    struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    struct sockaddr *name = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int listener = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
    checked(bind(listener, name, length), "bind");
    checked(listen(listener, 1), "listen");
    checked(getsockname(listener, name, &length), "getsockname");
    for (long i = 0; i < pairs; i++) {
        fds[i] = checked(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket");
        checked(connect(fds[i], name, length), "connect");
        fds[pairs + i] = checked(accept4(listener, NULL, NULL, SOCK_CLOEXEC), "accept");
    }
    int on = 1;
    struct linger reset = {1, 0}; /* no TIME_WAIT, or runs in a row would use up the ports */
    for (long i = 0; i < 2 * pairs; i++) {
        checked(setsockopt(fds[i], IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
        checked(setsockopt(fds[i], SOL_SOCKET, SO_LINGER, &reset, sizeof reset), "setsockopt");
    }
}

static void run_echo(const struct workload_params *params, struct workload_result *result)
{
    expect(params->size > 0, "the size must be at least 1");
    allow_many_descriptors();
    struct connections connections = {NEW_ARRAY(int, 2 * params->tasks),
                                      NEW_ARRAY(char, 2 * params->tasks * params->size)};
    connect_pairs(connections.fds, params->tasks);
    time_rounds(params, result, play_echo, &connections, 2);
    result->value = 1e9 / result->value;
    free(connections.fds);
    free(connections.messages);
}
#endif

const struct workload socket_workloads[] = {
#ifdef RT_HAS_IO
    {"echo", "ops/s", 64, 64, run_echo, "loopback connections, SIZE bytes; round trips"},
#endif
    END_OF_WORKLOADS,
};
