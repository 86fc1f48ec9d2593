/* Nothing acknowledged is lost: to a kill, a simulated power cut or a failing disk. */
#include <arpa/inet.h>
#include <criterion/criterion.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "kvd/load.h"

#define WATCHED "tests/kvd/kvd-watched"
/* Tiny segments keep both shards compacting all the time. */
#define CHURNING                                                                                   \
    {                                                                                              \
        "--shards", "2", "--segment-size", "1k"                                                    \
    }

TestSuite(durability, .init = enter_scratch, .fini = leave_scratch, .timeout = 240);

static void verify_restart(const struct load *load, const char *dir)
{
    struct server server = {.dir = dir};

    server_start(&server);
    load_verify(load, &server);
    server_kill(&server);
}

Test(durability, kill_under_load_and_compaction)
{
    static struct load load;
    struct server server = {.options = CHURNING};
    rng_t rng = rng_stream(0);

    for (int round = 0; round < 6; round++) {
        server_start(&server);
        load_verify(&load, &server);
        load_start(&load, &server);
        long goal = load.acknowledged + 100 + (long)rng_below(&rng, 300);
        WAIT_UNTIL(load.acknowledged > goal);
        WAIT_UNTIL(server_info(&server, "compactions=") > 1 && server_info(&server, "compacting="));
        server_kill(&server);
        load_join(&load);
    }
    CHECK_EQ(load.errors, 0);
    verify_restart(&load, "data");
}

Test(durability, sigterm_drains_under_load)
{
    static struct load load;
    struct server server = {.options = CHURNING};

    server_start(&server);
    struct connection idle = connect_to(&server);
    expect(&idle, "PING\n", "+PONG");
    load_start(&load, &server);
    WAIT_UNTIL(load.acknowledged > 300);
    server_stop(&server);
    load_join(&load);
    expect(&idle, NULL, "closed");
    disconnect(&idle);
    CHECK_EQ(load.errors, 0);

    /* Whatever it carried out, it answered: no key is ahead of its last reply. */
    server_start(&server);
    load_verify(&load, &server);
    struct connection connection = connect_to(&server);
    for (int key = 0; key < LOAD_KEYS; key++) {
        dprintf(connection.fd, "GET k0.%d\n", key);
        CHECK_LE(strtol(read_reply(&connection), NULL, 10), load.clients[0].keys[key].acknowledged);
    }
    disconnect(&connection);
    server_stop(&server);
}

static struct server watched(const char *what, long step, bool compactor)
{
    static char setting[64];

    snprintf(setting, sizeof setting, "WATCH_%s=%ld", what, step);
    check_context(setting);
    empty_scratch();
    return (struct server){.program = WATCHED,
                           .options = CHURNING,
                           .env = {setting, compactor ? "WATCH_COMPACTOR=1" : NULL}};
}

static void crash_at(long step, bool compactor)
{
    struct server server = watched("CRASH", step, compactor);
    struct load load = {0};

    if (server_try_start(&server)) {
        load_start(&load, &server);
        load_join(&load);
    }
    CHECK_EQ(server_wait(&server), -SIGKILL);
    verify_restart(&load, "data");
    verify_restart(&load, "synced");
    verify_restart(&load, "mixed");
    verify_restart(&load, "eager");
}

static void fail_at(long step, bool compactor)
{
    struct server server = watched("FAIL", step, compactor);
    struct load load = {0};

    if (server_try_start(&server)) {
        load_start(&load, &server);
        WAIT_UNTIL(strstr(server_messages(), "Input/output error"));
        /* A failed compaction is no reason to refuse writes; any other failure is. */
        bool refusing = strstr(server_messages(), "refuses writes");
        long goal = load.acknowledged + 20;
        WAIT_UNTIL(refusing ? load.errors > 20 : load.acknowledged > goal);
        load.stop = true;
        load_join(&load);
        CHECK_EQ(server_info(&server, "failed="), refusing);
        load_verify(&load, &server);
        CHECK_OK(kill(server.pid, SIGTERM));
        CHECK_EQ(server_wait(&server), refusing);
    } else {
        CHECK_EQ(server_wait(&server), 1);
    }
    verify_restart(&load, "data");
    verify_restart(&load, "synced");
}

/* Tries `samples` of the steps, spread evenly; with KVD_EVERY_STEP set, all of them. */
static void sweep(void (*try)(long, bool), long first, long last, long samples, bool compactor)
{
    long stride = getenv("KVD_EVERY_STEP") ? 1 : (last - first + 1) / samples;
    rng_t rng = rng_stream(0);

    for (long step = first; step <= last; step += stride)
        try(step + (long)rng_below(&rng, stride), compactor);
}

Test(durability, crash_while_the_store_is_created)
{
    sweep(crash_at, 1, 16, 8, false);
}

Test(durability, crash_at_any_step)
{
    sweep(crash_at, 17, 256, 6, false);
}

/* Removing a segment takes four steps, and this tries each. */
Test(durability, crash_at_each_step_of_compaction)
{
    sweep(crash_at, 9, 13, 5, true);
}

Test(durability, failure_at_any_step)
{
    sweep(fail_at, 1, 120, 5, false);
}

Test(durability, failure_at_each_step_of_compaction)
{
    sweep(fail_at, 1, 4, 4, true);
}

Test(durability, short_write_gives_errors_and_keeps_reads)
{
    struct server server = {.options = {"--shards", "1"}, .file_size_limit = 200 * 1024};

    server_start(&server);
    struct connection connection = connect_to(&server);
    expect(&connection, "SET kept old\n", "+OK");
    CHECK(send_set(&connection, "kept", 300 * 1024));
    CHECK(strstr(read_reply(&connection), "-ERR write failed"));
    CHECK(send_text(&connection, "DEL kept other\n"));
    CHECK(strstr(read_reply(&connection), "-ERR write failed"));
    expect(&connection, "GET kept\n", "old");
    disconnect(&connection);
    server_kill(&server);

    server_start(&server);
    connection = connect_to(&server);
    expect(&connection, "GET kept\n", "old");
    disconnect(&connection);
    server_stop(&server);
}

enum { CLIENTS = 8, ROUNDS = 10, DEPTH = 5 };

static int local_port(const struct connection *connection)
{
    struct sockaddr_in address = {0};
    socklen_t size = sizeof address;

    CHECK_OK(getsockname(connection->fd, (struct sockaddr *)&address, &size));
    return ntohs(address.sin_port);
}

/* A connection's Nth +OK answers its Nth SET, whose id is PORT.N. */
static int check_trace(void)
{
    static int replies[UINT16_MAX + 1];
    static char trace[64 * 1024];
    FILE *file = fopen("trace", "re");
    char synced[64];
    int total = 0;

    CHECK(file != NULL);
    CHECK_LT(fread(trace, 1, sizeof trace, file), sizeof trace);
    fclose(file);
    for (const char *at = trace; (at = strstr(at, "ok ")); at++, total++) {
        long port = strtol(at + 3, NULL, 10);
        int size = sprintf(synced, "synced %ld.%d\n", port, replies[port]++);
        if (!memmem(trace, at - trace, synced, size))
            FAIL("a reply came before: %s", synced);
    }
    return total;
}

Test(durability, no_reply_precedes_its_sync)
{
    struct server server = {.program = WATCHED, .options = {"--shards", "2"}};
    struct connection clients[CLIENTS];

    server_start(&server);
    for (int i = 0; i < CLIENTS; i++)
        clients[i] = connect_to(&server);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 0; i < CLIENTS; i++)
            for (int n = round * DEPTH; n < (round + 1) * DEPTH; n++)
                dprintf(clients[i].fd, "SET k%d <id=%d.%d>\n", n, local_port(&clients[i]), n);
        for (int i = 0; i < CLIENTS * DEPTH; i++)
            expect(&clients[i / DEPTH], NULL, "+OK");
    }
    for (int i = 0; i < CLIENTS; i++)
        disconnect(&clients[i]);
    server_stop(&server);
    CHECK_EQ(check_trace(), CLIENTS * ROUNDS * DEPTH);
}
