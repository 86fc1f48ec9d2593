#include "kvd/harness.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static char scratch[PATH_MAX];

void enter_scratch(void)
{
    const char *parent = getenv("TMPDIR");
    char name[PATH_MAX];

    snprintf(name, sizeof name, "%s/kvd-test-XXXXXX", parent ? parent : "/tmp");
    CHECK(mkdtemp(name) && realpath(name, scratch));
    CHECK_OK(chdir(scratch));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type;
    return place->level == 0 ? 0 : remove(path);
}

void empty_scratch(void)
{
    CHECK_OK(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

void leave_scratch(void)
{
    empty_scratch();
    CHECK_OK(rmdir(scratch));
}

static void become_server(const struct server *server, const char *program, int output)
{
    const char *argv[12] = {program, "--port", "0", "--dir", server->dir ? server->dir : "data"};
    struct rlimit limit = {server->file_size_limit, server->file_size_limit};

    memcpy(argv + 5, server->options, sizeof server->options);
    for (int i = 0; i < 4 && server->env[i]; i++)
        putenv((char *)server->env[i]);
    CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    if (server->file_size_limit)
        CHECK_OK(setrlimit(RLIMIT_FSIZE, &limit));
    dup2(output, STDOUT_FILENO);
    dup2(open("stderr", O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_CLOEXEC, 0600), STDERR_FILENO);
    execv(program, (char **)argv);
    FAIL("cannot run %s", program);
}

bool server_try_start(struct server *server)
{
    static const char greeting[] = "kvd: listening on 127.0.0.1:";
    const char *program = build_path(server->program ? server->program : "examples/kvd");
    char line[256] = "";
    int ends[2];

    CHECK_OK(pipe2(ends, O_CLOEXEC));
    CHECK_GE(server->pid = fork(), 0);
    if (server->pid == 0)
        become_server(server, program, ends[1]);
    close(ends[1]);
    ssize_t size = read(ends[0], line, sizeof line - 1);
    close(ends[0]);
    if (size == 0)
        return false;
    CHECK_OK(strncmp(line, greeting, strlen(greeting)));
    server->port = (int)strtol(line + strlen(greeting), NULL, 10);
    return true;
}

void server_start(struct server *server)
{
    if (!server_try_start(server))
        FAIL("kvd did not start: %s", server_messages());
}

const char *server_messages(void)
{
    static char text[16 * 1024];
    FILE *file = fopen("stderr", "re");

    CHECK(file != NULL);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

int server_wait(struct server *server)
{
    int status;

    CHECK_EQ(waitpid(server->pid, &status, 0), server->pid);
    if (strstr(server_messages(), "Sanitizer") ||
        (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL))
        FAIL("kvd ended with wait status %#x: %s", status, server_messages());
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

void server_stop(struct server *server)
{
    CHECK_OK(kill(server->pid, SIGTERM));
    if (server_wait(server) != 0)
        FAIL("kvd did not exit with status 0: %s", server_messages());
}

void server_kill(struct server *server)
{
    CHECK_OK(kill(server->pid, SIGKILL));
    CHECK_EQ(server_wait(server), -SIGKILL);
}

void check_refused(struct server server, const char *text)
{
    if (server_try_start(&server))
        FAIL("kvd started, instead of saying '%s'", text);
    CHECK_GT(server_wait(&server), 0);
    if (!strstr(server_messages(), text))
        FAIL("expected '%s', got: %s", text, server_messages());
}

long server_info(const struct server *server, const char *field)
{
    struct connection connection = connect_to(server);
    long sum = 0;

    CHECK(send_text(&connection, "INFO\r\n"));
    const char *at = strstr(read_reply(&connection), field);
    CHECK(at != NULL);
    for (; at; at = strstr(at + 1, field))
        sum += strtol(at + strlen(field), NULL, 10);
    disconnect(&connection);
    return sum;
}

/* If the server is gone, the connection reads as closed. */
struct connection connect_to(const struct server *server)
{
    struct sockaddr_in address = {AF_INET, htons(server->port), {htonl(INADDR_LOOPBACK)}, {0}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    int on = 1;

    CHECK_GE(fd, 0);
    CHECK_OK(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on));
    if (connect(fd, (struct sockaddr *)&address, sizeof address) != 0)
        CHECK(errno == ECONNREFUSED || errno == ECONNRESET);
    return (struct connection){fd, fdopen(fd, "r"), NULL};
}

void disconnect(struct connection *connection)
{
    fclose(connection->input);
    free(connection->reply);
}

bool send_bytes(struct connection *connection, const char *data, size_t size)
{
    return send(connection->fd, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

bool send_text(struct connection *connection, const char *text)
{
    return send_bytes(connection, text, strlen(text));
}

/* The value is all 'v'. */
bool send_set(struct connection *connection, const char *key, size_t value_size)
{
    char *text = malloc(strlen(key) + value_size + 64);

    CHECK(text != NULL);
    size_t size =
        sprintf(text, "*3\r\n$3\r\nSET\r\n$%zu\r\n%s\r\n$%zu\r\n", strlen(key), key, value_size);
    memset(text + size, 'v', value_size);
    size += value_size;
    size += sprintf(text + size, "\r\n");
    bool sent = send_bytes(connection, text, size);
    free(text);
    return sent;
}

const char *read_reply(struct connection *connection)
{
    char line[512];

    if (!fgets(line, sizeof line, connection->input) || !strstr(line, "\r\n"))
        return "closed";
    long size = line[0] == '$' ? strtol(line + 1, NULL, 10) : -1;
    free(connection->reply);
    char *reply = connection->reply = size < 0 ? strdup(line) : malloc(size + 2);
    CHECK(reply != NULL);
    if (size < 0)
        size = (long)strlen(line) - 2;
    else if (fread(reply, size + 2, 1, connection->input) != 1)
        return "closed";
    CHECK_OK(memcmp(reply + size, "\r\n", 2));
    reply[size] = '\0';
    return reply;
}

void expect(struct connection *connection, const char *text, const char *expected)
{
    if (text)
        CHECK(send_text(connection, text));
    const char *reply = read_reply(connection);
    if (strcmp(reply, expected) != 0)
        FAIL("after '%.80s': expected '%s', got '%.200s'", text ? text : "", expected, reply);
}
