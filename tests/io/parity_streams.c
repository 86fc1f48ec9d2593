#include "io/parity.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/un.h>

enum { LARGE = 1 * MIB };

static char buffer[LARGE];

static long say_hello(int fd)
{
    return write(fd, "hello", 5);
}

static long say_hello_twice(int fd)
{
    long first = say_hello(fd);
    nap_us(1000);
    return first + say_hello(fd);
}

static long hang_up(int fd)
{
    return shutdown(fd, SHUT_WR);
}

static long read_large_pattern(int fd)
{
    static char piece[64 * KIB];
    size_t done = 0;
    for (ssize_t length; done < LARGE && (length = read(fd, piece, sizeof(piece))) > 0;
         done += (size_t)length)
        CHECK(has_pattern(piece, (size_t)length, done));
    return (long)done;
}

static struct pair small_tcp_pair(void)
{
    struct pair pair = tcp_pair();
    CHECK_OK(setsockopt(pair.far, SOL_SOCKET, SO_SNDBUF, &(int){64 * KIB}, sizeof(int)));
    CHECK_OK(setsockopt(pair.near, SOL_SOCKET, SO_RCVBUF, &(int){128 * KIB}, sizeof(int)));
    return pair;
}

static struct pair unix_stream_pair(void)
{
    return unix_pair(SOCK_STREAM);
}

/* Named, unlike a pipe; kernels differ in whether that can be tried without waiting. */
static struct pair fifo_pair(void)
{
    CHECK_OK(mkfifo("fifo", 0600));
    int near = open("fifo", O_RDONLY | O_NONBLOCK), far = open("fifo", O_WRONLY);
    CHECK_OK(fcntl(near, F_SETFL, 0) | unlink("fifo"));
    return (struct pair){near, far};
}

static void for_each_kind(void (*run)(struct pair))
{
    run(pipe_pair());
    run(fifo_pair());
    run(unix_stream_pair());
    run(small_tcp_pair());
}

static void read_from(struct pair pair)
{
    struct peer peer;
    start_peer(&peer, say_hello, pair.far);
    IO(read, pair.near, buffer, 100);
    SEE(memcmp(buffer, "hello", 5));
    finish_peer(&peer);
    start_peer(&peer, say_hello, pair.far);
    IO(readv, pair.near, ((struct iovec[]){{buffer, 2}, {buffer + 10, 20}}), 2);
    SEE(memcmp(buffer + 10, "llo", 3));
    finish_peer(&peer);
    IO(read, pair.near, buffer, 0);
    IO(pread, pair.near, buffer, 1, 0);
    IO(pwrite, pair.far, buffer, LARGE, 0);
    IO(preadv2, pair.near, &(struct iovec){buffer, 1}, 1, -1, RWF_NOWAIT);
    IO(fsync, pair.near);
    CHECK_OK(close(pair.far));
    IO(read, pair.near, buffer, 100);
    CHECK_OK(close(pair.near));
}

static void waiting_reads(void)
{
    for_each_kind(read_from);
}

static void write_much_to(struct pair pair)
{
    struct peer peer;
    struct iovec parts[] = {
        {buffer, 7}, {buffer, 0}, {buffer + 7, 400000}, {buffer + 400007, LARGE - 400007}};
    start_peer(&peer, read_large_pattern, pair.near);
    IO(write, pair.far, buffer, LARGE);
    SEE(finish_peer(&peer));
    start_peer(&peer, read_large_pattern, pair.near);
    IO(writev, pair.far, parts, 4);
    SEE(finish_peer(&peer));
    close_pair(pair);
}

static void large_writes(void)
{
    fill_pattern(buffer, LARGE, 0);
    for_each_kind(write_much_to);
}

static void use_without_blocking(struct pair pair)
{
    set_nonblocking(pair.near);
    set_nonblocking(pair.far);
    IO(read, pair.near, buffer, 1);
    IO(recv, pair.near, buffer, 1, MSG_WAITALL);
    ssize_t sent =
        through_library ? bthread_write(pair.far, buffer, LARGE) : write(pair.far, buffer, LARGE);
    SEE(sent > 0 && sent < LARGE);
    close_pair(pair);
}

static void nonblocking(void)
{
    for_each_kind(use_without_blocking);
    struct pair pair = pipe_pair();
    set_nonblocking(pair.far);
    IO(write, pair.far, buffer, LARGE);
    IO(write, pair.far, buffer, 1);
    IO(read, pair.far, buffer, 1);
    IO(write, pair.near, buffer, 1);
    close_pair(pair);
}

static void socket_timeouts(void)
{
    struct pair pair = unix_stream_pair();
    set_timeout_ms(pair.near, SO_RCVTIMEO, 1);
    set_timeout_ms(pair.near, SO_SNDTIMEO, 1);
    IO(read, pair.near, buffer, 1);
    IO(recv, pair.near, buffer, 1, 0);
    say_hello(pair.far);
    IO(recv, pair.near, buffer, 100, MSG_WAITALL);
    IO(send, pair.near, buffer, LARGE, 0);
    IO(write, pair.near, buffer, LARGE);
    close_pair(pair);

    struct sockaddr_in address;
    int listener = listening_socket(&address);
    set_timeout_ms(listener, SO_RCVTIMEO, 1);
    IO_FD(accept, listener, NULL, NULL);
    CHECK_OK(close(listener));
}

static void broken_pipes(void)
{
    struct pair pairs[] = {pipe_pair(), unix_stream_pair()};
    for (int i = 0; i < 2; i++) {
        CHECK_OK(close(pairs[i].near));
        IO(write, pairs[i].far, buffer, 1);
        SEE(signals_taken(SIGPIPE));
        IO(send, pairs[i].far, buffer, 1, 0);
        SEE(signals_taken(SIGPIPE));
        IO(send, pairs[i].far, buffer, 1, MSG_NOSIGNAL);
        SEE(signals_taken(SIGPIPE));
        CHECK_OK(close(pairs[i].far));
    }
}

static long reset(int fd)
{
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    return close(fd);
}

static long reset_once_data_has_come(int fd)
{
    CHECK_EQ(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1), 1);
    nap_us(1000);
    return reset(fd);
}

/* A truncated stream must not look like one that ended well. */
static void reset_after_progress(void)
{
    struct peer peer;
    struct pair pair = tcp_pair();
    say_hello(pair.far);
    CHECK_OK(reset(pair.far));
    CHECK_EQ(poll(&(struct pollfd){pair.near, 0, 0}, 1, -1), 1);
    IO(recv, pair.near, buffer, 100, MSG_WAITALL);
    IO(recv, pair.near, buffer, 100, 0);
    CHECK_OK(close(pair.near));

    pair = small_tcp_pair();
    start_peer(&peer, reset_once_data_has_come, pair.near);
    ssize_t sent =
        through_library ? bthread_write(pair.far, buffer, LARGE) : write(pair.far, buffer, LARGE);
    SEE(sent > 0 && sent < LARGE);
    SEE(finish_peer(&peer));
    IO(write, pair.far, buffer, 1);
    SEE(signals_taken(SIGPIPE));
    CHECK_OK(close(pair.far));
}

static void fast_open(void)
{
    struct sockaddr_in address;
    struct pair pair = {listening_socket(&address), socket(AF_INET, SOCK_STREAM, 0)};
    IO(sendto, pair.far, "hello", 5, MSG_FASTOPEN, (struct sockaddr *)&address, sizeof(address));
    close_pair(pair);
}

static void receive_flags(void)
{
    struct pair pair = tcp_pair();
    struct peer peer;
    IO(recv, pair.near, buffer, 10, MSG_DONTWAIT);
    IO(recv, pair.near, buffer, 10, MSG_OOB);
    IO(recv, pair.near, buffer, 10, MSG_ERRQUEUE);
    start_peer(&peer, say_hello_twice, pair.far);
    IO(recv, pair.near, buffer, 10, MSG_WAITALL);
    SEE(memcmp(buffer, "hellohello", 10));
    finish_peer(&peer);
    start_peer(&peer, say_hello_twice, pair.far);
    IO(recv, pair.near, buffer, 2, MSG_PEEK);
    IO(recv, pair.near, buffer, 10, MSG_PEEK | MSG_WAITALL);
    finish_peer(&peer);
    start_peer(&peer, hang_up, pair.far);
    IO(recv, pair.near, buffer, 100, MSG_WAITALL);
    finish_peer(&peer);
    IO(recv, pair.near, buffer, 100, 0);
    IO(shutdown, pair.near, SHUT_RDWR + 1);
    IO(shutdown, pair.near, SHUT_WR);
    IO(read, pair.far, buffer, 1);
    close_pair(pair);
}

static void datagrams(void)
{
    struct sockaddr_in to, from, seen = {0};
    socklen_t length = sizeof(seen);
    struct pair pair = {bound_socket(SOCK_DGRAM, &to), bound_socket(SOCK_DGRAM, &from)};
    struct peer peer;
    IO(send, pair.far, buffer, 1, 0);
    IO(sendto, pair.far, buffer, 100000, 0, (struct sockaddr *)&to, sizeof(to));
    IO(sendto, pair.far, buffer, 10, 0, (struct sockaddr *)&to, sizeof(to));
    IO(recv, pair.near, buffer, 4, MSG_TRUNC);
    IO(connect, pair.far, (struct sockaddr *)&to, sizeof(to));
    start_peer(&peer, say_hello, pair.far);
    IO(recvfrom, pair.near, buffer, 100, MSG_WAITALL, (struct sockaddr *)&seen, &length);
    SEE(seen.sin_port == from.sin_port);
    SEE(length);
    finish_peer(&peer);
    IO(write, pair.far, buffer, 0);
    IO(read, pair.near, buffer, 10);
    close_pair(pair);
}

static long send_descriptor(int fd)
{
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){"hello", 5},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    *(struct cmsghdr *)control = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA((struct cmsghdr *)control), &fd, sizeof(fd));
    return through_library ? bthread_sendmsg(fd, &message, 0) : sendmsg(fd, &message, 0);
}

static void control_messages(void)
{
    struct pair pair = unix_pair(SOCK_SEQPACKET);
    struct peer peer;
    _Alignas(struct cmsghdr) char control[64] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){buffer, 3},
                             .msg_iovlen = 1,
                             .msg_control = control,
                             .msg_controllen = sizeof(control)};
    start_peer(&peer, send_descriptor, pair.far);
    IO(recvmsg, pair.near, &message, 0);
    SEE(finish_peer(&peer));
    SEE(message.msg_flags);
    SEE(message.msg_controllen);
    int passed;
    memcpy(&passed, CMSG_DATA((struct cmsghdr *)control), sizeof(passed));
    CHECK_OK(close(passed));
    close_pair(pair);
}

static struct sockaddr_in listener_address;

static long call_in(int fd)
{
    return connect(fd, (struct sockaddr *)&listener_address, sizeof(listener_address));
}

static void connections(void)
{
    const struct sockaddr *address = (struct sockaddr *)&listener_address;
    struct sockaddr_in seen = {0};
    socklen_t length = sizeof(seen);
    struct peer peer;
    int listener = bound_socket(SOCK_STREAM, &listener_address);
    int first = socket(AF_INET, SOCK_STREAM, 0), second = socket(AF_INET, SOCK_STREAM, 0);
    IO(connect, first, address, length);
    IO(recv, first, buffer, 1, 0);
    IO_FD(accept, listener, NULL, NULL);
    CHECK_OK(listen(listener, 8));
    IO_FD(accept4, listener, NULL, NULL, -1);
    IO(connect, first, address, length);
    IO(connect, first, address, length);
    SEE(fcntl(first, F_GETFL));
    IO_FD(accept, first, NULL, NULL);
    IO(close, IO_FD(accept, listener, NULL, NULL));

    start_peer(&peer, call_in, second);
    int fd =
        IO_FD(accept4, listener, (struct sockaddr *)&seen, &length, SOCK_CLOEXEC | SOCK_NONBLOCK);
    SEE(finish_peer(&peer));
    SEE(seen.sin_family);
    SEE(fcntl(fd, F_GETFD));
    SEE(fcntl(fd, F_GETFL));
    CHECK_OK(setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger)));
    IO(close, fd);
    IO(read, second, buffer, 1);
    set_nonblocking(listener);
    IO_FD(accept, listener, NULL, NULL);
    CHECK_OK(close(listener) | close(first) | close(second));
}

static long accept_one(int fd)
{
    return close(accept(fd, NULL, NULL));
}

static long receive_one(int fd)
{
    return recv(fd, &(char){0}, 1, 0);
}

/* poll calls both of these senders writable all along. */
static void full_unix_receivers(void)
{
    struct sockaddr_un name = {AF_UNIX, "socket"};
    const struct sockaddr *address = (struct sockaddr *)&name;
    struct peer peer;
    struct pair pair = {socket(AF_UNIX, SOCK_STREAM, 0), socket(AF_UNIX, SOCK_STREAM, 0)};
    int first = socket(AF_UNIX, SOCK_STREAM, 0);
    CHECK_OK(bind(pair.near, address, sizeof(name)) || listen(pair.near, 0));
    IO(connect, first, address, sizeof(name));
    start_peer(&peer, accept_one, pair.near);
    IO(connect, pair.far, address, sizeof(name));
    SEE(finish_peer(&peer));
    CHECK_OK(close(first) | unlink(name.sun_path));
    close_pair(pair);

    pair = (struct pair){socket(AF_UNIX, SOCK_DGRAM, 0), socket(AF_UNIX, SOCK_DGRAM, 0)};
    CHECK_OK(bind(pair.near, address, sizeof(name)));
    for (bool took_any = true; took_any;) {
        int filler = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
        for (took_any = false; sendto(filler, buffer, 1, 0, address, sizeof(name)) == 1;)
            took_any = true;
        CHECK_OK(close(filler));
    }
    start_peer(&peer, receive_one, pair.near);
    IO(sendto, pair.far, buffer, 1, 0, address, sizeof(name));
    SEE(finish_peer(&peer));
    CHECK_OK(unlink(name.sun_path));
    close_pair(pair);
}

static void polling(void)
{
    struct pair pair = unix_stream_pair(), idle = pipe_pair();
    struct pollfd fds[] = {
        {idle.near, POLLIN, 1}, {-1, POLLIN, 1}, {pair.near, POLLIN, 1}, {pair.near, POLLPRI, 1}};
    struct peer peer;
    IO(poll, fds, 4, 0);
    IO(poll, fds, 4, 1);
    IO(poll, fds, 0, 1);
    start_peer(&peer, say_hello, pair.far);
    IO(poll, fds, 4, -1);
    finish_peer(&peer);
    for (int i = 0; i < 4; i++)
        SEE(fds[i].revents);
    close_pair(pair);
    CHECK_OK(close(idle.far));
    IO(poll, fds, 4, -1);
    for (int i = 0; i < 4; i++)
        SEE(fds[i].revents);
    CHECK_OK(close(idle.near));
}

static long count_one(int fd)
{
    return eventfd_write(fd, 1);
}

static void counters_and_terminals(void)
{
    struct peer peer;
    int fd = eventfd(0, 0);
    IO(read, fd, buffer, 1);
    start_peer(&peer, count_one, fd);
    IO(read, fd, buffer, 100);
    finish_peer(&peer);
    CHECK_OK(close(fd));

    int master = posix_openpt(O_RDWR | O_NOCTTY);
    if (master < 0)
        return; /* a container or guest without terminals */
    CHECK_OK(unlockpt(master));
    int slave = IO_FD(open, ptsname(master), O_RDWR | O_NOCTTY);
    start_peer(&peer, say_hello, slave);
    IO(read, master, buffer, 1);
    finish_peer(&peer);
    IO(write, master, "line\n", 5);
    IO(read, slave, buffer, 100);
    CHECK_OK(close(slave) | close(master));
}

static long open_and_say_hello(int unused)
{
    int fd = open("fifo", O_WRONLY);
    return say_hello(fd) + close(fd) + unused;
}

static void opening_a_fifo(void)
{
    struct peer peer;
    CHECK_OK(mkfifo("fifo", 0600));
    IO_FD(open, "fifo", O_WRONLY | O_NONBLOCK);
    start_peer(&peer, open_and_say_hello, 0);
    int fd = IO_FD(open, "fifo", O_RDONLY);
    IO(read, fd, buffer, 100);
    SEE(finish_peer(&peer));
    CHECK_OK(close(fd) | unlink("fifo"));
}

static void fifo_without_a_writer(void)
{
    CHECK_OK(mkfifo("fifo", 0600));
    int fd = open("fifo", O_RDONLY | O_NONBLOCK);
    IO(read, fd, buffer, 100);
    CHECK_OK(fcntl(fd, F_SETFL, 0));
    IO(read, fd, buffer, 100);

    struct peer peer;
    int both = open("fifo", O_RDWR);
    start_peer(&peer, say_hello, both);
    IO(read, both, buffer, 100);
    finish_peer(&peer);
    CHECK_OK(close(both) | close(fd) | unlink("fifo"));
}

const struct parity_case stream_cases[] = {
    CASE(waiting_reads),  CASE(large_writes),
    CASE(nonblocking),    CASE(socket_timeouts),
    CASE(broken_pipes),   CASE(receive_flags),
    CASE(datagrams),      CASE(control_messages),
    CASE(connections),    CASE(full_unix_receivers),
    CASE(polling),        CASE(counters_and_terminals),
    CASE(opening_a_fifo), CASE(reset_after_progress),
    CASE(fast_open),      CASE(fifo_without_a_writer),
    {NULL, NULL},
};
