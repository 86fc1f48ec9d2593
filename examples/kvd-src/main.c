/* kvd: a small durable key-value server. docs/storage-engine.md walks through it. */
#include <argp.h>
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include <bthread/bthread.h>

#include "client.h"
#include "store.h"

static struct store_options store = {.segment_size = 16 << 20};
static size_t port = 6379, max_clients = 10000;
static int listener;

static const struct argp_option options[] = {
    {"dir", 'd', "DIR", 0, "Keep the data here; created if missing (required)", 0},
    {"port", 'p', "N", 0, "Listen on 127.0.0.1:N; 0 picks a free port (6379)", 0},
    {"shards", 's', "N", 0, "Shards of a new directory (one for each NUMA node)", 0},
    {"segment-size", 'g', "SIZE", 0, "Start a new log file after this much (16M)", 0},
    {"max-clients", 'c', "N", 0, "Refuse connections beyond this many (10000)", 0},
    {0},
};

/* Reads "64", "64k", "64 KB" or "64KiB". */
static size_t number(struct argp_state *state, const char *name, char *text, size_t min, size_t max)
{
    static const char units[] = "kmg";
    char *rest;
    unsigned long long value = strtoull(text, &rest, 10);
    bool valid = rest != text && value <= max;

    rest += strspn(rest, " ");
    const char *unit = *rest ? strchr(units, tolower((unsigned char)*rest)) : NULL;
    if (unit) {
        value <<= 10 * (unit - units + 1);
        rest += strncasecmp(rest + 1, "ib", 2) == 0 ? 2 : 1;
    }
    if (!valid || (*rest && strcasecmp(rest, "b") != 0) || value < min || value > max)
        argp_error(state, "--%s takes a number from %zu to %zu, not '%s'", name, min, max, text);
    return value;
}

static error_t parse_option(int key, char *text, struct argp_state *state)
{
    if (key == 'd')
        store.dir = text;
    else if (key == 'p')
        port = number(state, "port", text, 0, UINT16_MAX);
    else if (key == 's')
        store.shards = number(state, "shards", text, 1, SHARDS_MAX);
    else if (key == 'g')
        store.segment_size = number(state, "segment-size", text, 1024, SEGMENT_MAX);
    else if (key == 'c')
        max_clients = number(state, "max-clients", text, 1, 1000000);
    else if (key == ARGP_KEY_END && !store.dir)
        argp_error(state, "--dir is required");
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

/* Clients get at most half of the descriptors, so that they cannot starve the logs of them. */
static void fit_descriptor_limit(void)
{
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    if (setrlimit(RLIMIT_NOFILE, &raised) == 0)
        limit = raised;
    max_clients = MIN(max_clients, limit.rlim_cur / 2);
}

static void listen_on_loopback(void)
{
    struct sockaddr_in address = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {0}};
    socklen_t size = sizeof address;
    int on = 1;

    listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        fatal("cannot listen on 127.0.0.1:%zu: %m", port);
    port = ntohs(address.sin_port);
}

static void *acceptor_main(void *unused)
{
    clients_serve(listener, max_clients);
    return unused;
}

int main(int argc, char **argv)
{
    static const struct argp parser = {
        .options = options,
        .parser = parse_option,
        .doc = "A durable key-value server for redis-cli and other Redis clients.",
    };
    bthread_t acceptor;
    sigset_t stop_signals;
    int received;

    argp_parse(&parser, argc, argv, 0, NULL, NULL);
    fit_descriptor_limit();
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    /* Before the first bthread call, so that the workers inherit the mask. */
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    store_open(&store);
    listen_on_loopback();
    require(bthread_start_background(&acceptor, NULL, acceptor_main, NULL), "cannot serve");
    printf("kvd: listening on 127.0.0.1:%zu with %zu keys, for up to %zu clients\n", port,
           store_count(), max_clients);
    fflush(stdout);

    sigwait(&stop_signals, &received);
    bthread_stop(acceptor);
    bthread_join(acceptor, NULL);
    return store_close() == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
