/* A bthread for each connection: receive, run the commands, send the replies. */
#include "client.h"

#include <ctype.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include <bthread/bthread.h>
#include <bthread/io.h>

#include "resp.h"
#include "store.h"

enum { BUFFER_SIZE = 16 << 10, BATCH_MAX = 512, GRACE_S = 1, ACCEPT_RETRY_US = 10 * 1000 };

/* What a write's reply is. A DEL of several keys has one, after the last. */
enum reply { REPLY_NONE, REPLY_OK, REPLY_COUNT };

struct client {
    int fd;
    bool closing, broken;
    char *input;
    size_t input_size, input_capacity, output_size;
    size_t batched, existed; /* `existed` and `error` sum up the writes of one command */
    int error;
    char output[BUFFER_SIZE];
    enum reply replies[BATCH_MAX];
    struct write batch[BATCH_MAX]; /* they point into the input */
    struct command command;
};

static atomic_size_t client_count;

/* From the first call on, the caller's socket waits have GRACE_S left in all. */
static void start_grace_period(void)
{
    clockid_t clock;
    struct timespec deadline;

    if (bthread_io_getdeadline(&clock, &deadline) == 0)
        return;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += GRACE_S;
    bthread_io_deadline(CLOCK_MONOTONIC, &deadline);
}

static void send_all(struct client *client, const char *data, size_t size)
{
    for (size_t at = 0; at < size && !client->broken;) {
        if (bthread_stopped(bthread_self()))
            start_grace_period();
        ssize_t sent = bthread_send(client->fd, data + at, size - at, MSG_NOSIGNAL);
        if (sent >= 0)
            at += (size_t)sent;
        else if (errno != EINTR)
            client->broken = client->closing = true;
    }
}

static void flush(struct client *client)
{
    send_all(client, client->output, client->output_size);
    client->output_size = 0;
}

static void put(struct client *client, const char *data, size_t size)
{
    if (size > BUFFER_SIZE - client->output_size)
        flush(client);
    if (size > BUFFER_SIZE) {
        send_all(client, data, size);
    } else {
        memcpy(client->output + client->output_size, data, size);
        client->output_size += size;
    }
}

static void put_text(struct client *client, const char *text)
{
    put(client, text, strlen(text));
}

static void put_number(struct client *client, char type, size_t number)
{
    char line[32];

    put(client, line, snprintf(line, sizeof line, "%c%zu\r\n", type, number));
}

static void put_bulk(struct client *client, struct slice value)
{
    put_number(client, '$', value.size);
    put(client, value.data, value.size);
    put_text(client, "\r\n");
}

static void put_error(struct client *client, const char *what, const char *detail)
{
    char line[256];

    put(client, line, snprintf(line, sizeof line, "-ERR %s: %.128s\r\n", what, detail));
}

/* Parks until the batched writes are durable. This is the only place that acknowledges one. */
static void commit_batch(struct client *client)
{
    if (client->batched == 0)
        return;
    store_write(client->batch, client->batched, client_count);
    for (size_t i = 0; i < client->batched; i++) {
        client->existed += client->batch[i].existed;
        client->error = client->error ? client->error : client->batch[i].error;
        if (client->replies[i] == REPLY_NONE)
            continue;
        if (client->error)
            put_error(client, "write failed", strerror(client->error));
        else if (client->replies[i] == REPLY_OK)
            put_text(client, "+OK\r\n");
        else
            put_number(client, ':', client->existed);
        client->existed = client->error = 0;
    }
    client->batched = 0;
}

static void add_to_batch(struct client *client, struct record record, enum reply reply)
{
    client->batch[client->batched] = (struct write){.record = record};
    client->replies[client->batched] = reply;
    if (++client->batched == BATCH_MAX)
        commit_batch(client);
}

static void run_set(struct client *client, const struct command *command)
{
    add_to_batch(client, (struct record){RECORD_SET, command->args[1], command->args[2]}, REPLY_OK);
}

static void run_del(struct client *client, const struct command *command)
{
    for (size_t i = 1; i < command->count; i++)
        add_to_batch(client, (struct record){RECORD_DELETE, command->args[i], {"", 0}},
                     i + 1 == command->count ? REPLY_COUNT : REPLY_NONE);
}

static void run_get(struct client *client, const struct command *command)
{
    struct slice value;
    char *memory = NULL;
    int error = store_get(command->args[1], &value, &memory);

    if (error == ENOENT)
        put_text(client, "$-1\r\n");
    else if (error)
        put_error(client, "read failed", error == EBADMSG ? "damaged record" : strerror(error));
    else
        put_bulk(client, value);
    free(memory);
}

static void run_ping(struct client *client, const struct command *command)
{
    if (command->count == 1)
        put_text(client, "+PONG\r\n");
    else
        put_bulk(client, command->args[1]);
}

static void run_dbsize(struct client *client, const struct command *command)
{
    (void)command;
    put_number(client, ':', store_count());
}

static void run_info(struct client *client, const struct command *command)
{
    char text[SHARDS_MAX * 256] = "";
    FILE *out = fmemopen(text, sizeof text, "w");

    (void)command;
    if (!out) {
        put_error(client, "INFO failed", strerror(errno));
        return;
    }
    fprintf(out, "# kvd\r\nio_backend:%s\r\nconnected_clients:%zu\r\nkeys:%zu\r\n",
            bthread_io_backend(), client_count, store_count());
    store_describe(out);
    fclose(out);
    put_bulk(client, (struct slice){text, strlen(text)});
}

static void run_compact(struct client *client, const struct command *command)
{
    (void)command;
    store_compact();
    put_text(client, "+Compaction started\r\n");
}

static void run_quit(struct client *client, const struct command *command)
{
    (void)command;
    put_text(client, "+OK\r\n");
    client->closing = true;
}

static const struct handler {
    const char *name, *usage;
    size_t min_args, max_args, keys; /* the first `keys` arguments are keys */
    bool writes;
    void (*run)(struct client *, const struct command *);
} handlers[] = {
    {"SET", "SET key value", 2, 2, 1, true, run_set},
    {"GET", "GET key", 1, 1, 1, false, run_get},
    {"DEL", "DEL key [key ...]", 1, ARGS_MAX, ARGS_MAX, true, run_del},
    {"PING", "PING [message]", 0, 1, 0, false, run_ping},
    {"ECHO", "ECHO message", 1, 1, 0, false, run_ping},
    {"DBSIZE", "DBSIZE", 0, 0, 0, false, run_dbsize},
    {"INFO", "INFO", 0, ARGS_MAX, 0, false, run_info},
    {"COMPACT", "COMPACT", 0, 0, 0, false, run_compact},
    {"QUIT", "QUIT", 0, 0, 0, false, run_quit},
    /* An HTTP header: a web page must not get to run the lines of its request's body. */
    {"HOST:", "", 0, ARGS_MAX, 0, false, run_quit},
};

static void refuse(struct client *client, const char *what, const char *detail)
{
    commit_batch(client); /* replies keep the order of their commands */
    put_error(client, what, detail);
}

static void run_command(struct client *client, const struct command *command)
{
    const struct handler *handler = handlers;
    const struct handler *end = handlers + sizeof handlers / sizeof *handlers;
    size_t args = command->count - 1;
    size_t longest_key = 0;
    char name[32] = "";

    for (size_t i = 0; i < MIN(command->args[0].size, sizeof name - 1); i++) {
        unsigned char c = command->args[0].data[i];
        name[i] = (char)(isgraph(c) ? toupper(c) : '?');
    }
    while (handler < end && strcmp(handler->name, name) != 0)
        handler++;
    for (size_t i = 1; handler < end && i <= MIN(args, handler->keys); i++)
        longest_key = MAX(longest_key, command->args[i].size);

    if (handler == end) {
        refuse(client, "unknown command", name);
    } else if (args < handler->min_args || args > handler->max_args) {
        refuse(client, "wrong number of arguments, expected", handler->usage);
    } else if (longest_key > KEY_MAX) {
        refuse(client, name, "key is longer than 4 KiB");
    } else {
        /* Writes in a row share a commit; anything else has to see them first. */
        if (!handler->writes)
            commit_batch(client);
        handler->run(client, command);
    }
}

/* Runs and answers every whole command in the input, and keeps the rest. */
static void run_input(struct client *client)
{
    struct command *command = &client->command;
    size_t at = 0;

    while (!client->closing) {
        ssize_t length = resp_parse(client->input + at, client->input_size - at, command);
        if (length == 0)
            break;
        if (length < 0) {
            refuse(client, "Protocol error", command->error);
            client->closing = true; /* nothing says where the next command starts */
            break;
        }
        if (command->count > 0)
            run_command(client, command);
        at += (size_t)length;
    }
    commit_batch(client);
    flush(client);
    client->input_size -= at;
    memmove(client->input, client->input + at, client->input_size);
}

/* The input buffer doubles for a long command, and shrinks again after it. */
static bool receive(struct client *client)
{
    size_t capacity = client->input_size ? client->input_capacity : BUFFER_SIZE;

    if (client->input_size == capacity)
        capacity *= 2;
    if (capacity != client->input_capacity) {
        char *input = realloc(client->input, capacity);
        if (!input) {
            put_error(client, "cannot receive", strerror(ENOMEM));
            flush(client);
            return false;
        }
        client->input = input;
        client->input_capacity = capacity;
    }
    ssize_t size = bthread_recv(client->fd, client->input + client->input_size,
                                capacity - client->input_size, 0);
    if (size > 0)
        client->input_size += (size_t)size;
    return size > 0;
}

/* Closing a socket with unread input resets it, and the peer may lose the last replies. */
static void linger(struct client *client)
{
    start_grace_period();
    bthread_shutdown(client->fd, SHUT_WR);
    for (time_t end = time(NULL) + GRACE_S; time(NULL) <= end;) {
        ssize_t size = bthread_recv(client->fd, client->output, BUFFER_SIZE, 0);
        if (size == 0 || (size < 0 && errno != EINTR))
            break;
    }
}

static void *client_main(void *arg)
{
    struct client *client = arg;
    char unread;

    while (!client->closing && !bthread_stopped(bthread_self()) && receive(client))
        run_input(client);
    if (client->closing || bthread_recv(client->fd, &unread, 1, MSG_DONTWAIT) > 0)
        linger(client);
    client_count--;
    bthread_close(client->fd);
    free(client->input);
    free(client);
    return NULL;
}

static bool start_client(int fd, bthread_list_t *running)
{
    struct client *client = malloc(sizeof *client);
    bthread_t id;
    int on = 1;

    if (!client)
        return false;
    memset(client, 0, offsetof(struct client, output)); /* the arrays' pages stay untouched */
    client->fd = fd;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    client_count++;
    if (bthread_start_background(&id, NULL, client_main, client) != 0) {
        client_count--;
        free(client);
        return false;
    }
    /* One that is not on the list would outlive the store. */
    if (bthread_list_add(running, id) != 0) {
        bthread_stop(id);
        bthread_join(id, NULL);
    }
    return true;
}

void clients_serve(int listener, size_t max_clients)
{
    static const char full[] = "-ERR max number of clients reached\r\n";
    bthread_list_t running;

    require(bthread_list_init(&running, 0, 0), "cannot serve");
    while (!bthread_stopped(bthread_self())) {
        int fd = bthread_accept4(listener, NULL, NULL, SOCK_CLOEXEC);
        if (fd < 0 && errno != EINTR) {
            bthread_usleep(ACCEPT_RETRY_US); /* out of descriptors or memory, for now */
        } else if (fd >= 0 && (client_count >= max_clients || !start_client(fd, &running))) {
            bthread_send(fd, full, sizeof full - 1, MSG_NOSIGNAL | MSG_DONTWAIT);
            bthread_close(fd);
        }
    }
    bthread_close(listener);
    bthread_list_stop(&running);
    bthread_list_join(&running);
    bthread_list_destroy(&running);
}
