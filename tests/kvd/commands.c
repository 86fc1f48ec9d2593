/* kvd as a client sees it. */
#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "kvd-src/slice.h"
#include "kvd/harness.h"

static struct server server = {.options = {"--shards", "3", "--max-clients", "20"}};
static struct connection client;

static void start(void)
{
    enter_scratch();
    server_start(&server);
    client = connect_to(&server);
}

static void stop(void)
{
    disconnect(&client);
    server_stop(&server);
    leave_scratch();
}

/* Criterion only warns of a failure in .fini, so these tests start and stop the server inside. */
#define SERVER_TEST(name)                                                                          \
    static void name(void);                                                                        \
    Test(commands, name, .timeout = 60)                                                            \
    {                                                                                              \
        start();                                                                                   \
        name();                                                                                    \
        stop();                                                                                    \
    }                                                                                              \
    static void name(void)

SERVER_TEST(each_command_in_any_case)
{
    expect(&client, "\r\nping\r\n", "+PONG");
    expect(&client, "Ping hello\n", "hello");
    expect(&client, "echo 'a b'\n", "a b");
    expect(&client, "GET k\n", "$-1");
    expect(&client, "sEt k one\n", "+OK");
    expect(&client, "*3\r\n$3\r\nset\r\n$0\r\n\r\n$0\r\n\r\n", "+OK");
    expect(&client, "*2\r\n$3\r\nget\r\n$0\r\n\r\n", "");
    expect(&client, "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$4\r\na\r\nb\r\n", "+OK");
    expect(&client, "get k\n", "a\r\nb");
    expect(&client, "dbsize\n", ":2");
    CHECK_EQ(server_info(&server, "keys="), 2);
    expect(&client, "del k missing k ''\n", ":2");
    expect(&client, "DBSIZE\n", ":0");
    expect(&client, "quit\nPING\n", "+OK");
    expect(&client, NULL, "closed");
}

SERVER_TEST(pipeline_keeps_its_order)
{
    expect(&client, "SET k 1\nSET k 2\nGET k\nDEL k\nnope\nSET k 3\nSET k\nGET k\n", "+OK");
    expect(&client, NULL, "+OK");
    expect(&client, NULL, "2");
    expect(&client, NULL, ":1");
    expect(&client, NULL, "-ERR unknown command: NOPE");
    expect(&client, NULL, "+OK");
    expect(&client, NULL, "-ERR wrong number of arguments, expected: SET key value");
    expect(&client, NULL, "3");
}

SERVER_TEST(pipelined_writes_share_commits)
{
    enum { COUNT = 3000 };
    static char text[COUNT * 16];
    int size = 0;

    for (int i = 0; i < COUNT; i++)
        size += sprintf(text + size, "SET %d v\n", i);
    CHECK(send_text(&client, text));
    for (int i = 0; i < COUNT; i++)
        expect(&client, NULL, "+OK");
    CHECK_LT(server_info(&server, "commits="), COUNT / 20);

    size = sprintf(text, "DEL");
    for (int i = 0; i < COUNT; i++)
        size += sprintf(text + size, " %d", i + 1);
    sprintf(text + size, "\n");
    expect(&client, text, ":2999");
}

SERVER_TEST(index_grows)
{
    enum { BATCH = 10000, COUNT = 16 * BATCH };
    static char text[BATCH * 16];

    /* One shard, so that its stripes outgrow their first size. */
    stop();
    server.options[1] = "1";
    start();
    for (int first = 0; first < COUNT; first += BATCH) {
        for (int i = first, size = 0; i < first + BATCH; i++)
            size += sprintf(text + size, "SET %d %d\n", i, i % 10);
        CHECK(send_text(&client, text));
        for (int i = 0; i < BATCH; i++)
            expect(&client, NULL, "+OK");
    }
    expect(&client, "DBSIZE\n", ":160000");
    for (int i = 7; i < COUNT; i += 1000) {
        sprintf(text, "GET %d\n", i);
        expect(&client, text, "7");
    }
}

SERVER_TEST(command_may_arrive_byte_by_byte)
{
    for (const char *at = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$2\r\nvv\r\nGET k\r\n"; *at; at++) {
        CHECK(send_bytes(&client, at, 1));
        nap_us(100);
    }
    CHECK_OK(shutdown(client.fd, SHUT_WR));
    expect(&client, NULL, "+OK");
    expect(&client, NULL, "vv");
    expect(&client, NULL, "closed");
}

SERVER_TEST(limits_on_key_and_value)
{
    static char key[KEY_MAX + 2];

    memset(key, 'k', KEY_MAX);
    CHECK(send_set(&client, key, VALUE_MAX));
    expect(&client, NULL, "+OK");
    dprintf(client.fd, "GET %s\n", key);
    CHECK_EQ(strspn(read_reply(&client), "v"), VALUE_MAX);

    key[KEY_MAX] = 'k';
    CHECK(send_set(&client, key, 1));
    expect(&client, NULL, "-ERR SET: key is longer than 4 KiB");
    /* A client that sends it all before it reads still gets to see why. */
    CHECK(send_set(&client, "k", VALUE_MAX + 1));
    expect(&client, NULL, "-ERR Protocol error: argument is longer than 4 MiB");
    expect(&client, NULL, "closed");
}

SERVER_TEST(bad_clients_harm_no_other)
{
    struct connection others[5];

    for (int i = 0; i < 5; i++)
        others[i] = connect_to(&server);
    expect(&others[0], "SET before 1\n*1\r\n$x\r\nSET after 1\n", "+OK");
    expect(&others[0], NULL, "-ERR Protocol error: invalid length");
    expect(&others[0], NULL, "closed");
    expect(&others[1], "*1\r\n$5\r\na\r\n+b\r\n", "-ERR unknown command: A??+B");
    CHECK(send_text(&others[2], "*3\r\n$3\r\nSET\r\n$4\r\nhalf\r\n$9\r\nabc"));
    expect(&others[3], "POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET web 1\r\n",
           "-ERR unknown command: POST");
    /* This one asks for far more than a socket holds, and never reads. */
    CHECK(send_set(&others[4], "big", 1 << 20));
    expect(&others[4], NULL, "+OK");
    for (int i = 0; i < 64; i++)
        CHECK(send_text(&others[4], "GET big\n"));

    expect(&client, "SET mine 1\n", "+OK");
    for (int i = 0; i < 5; i++)
        disconnect(&others[i]);
    WAIT_UNTIL(server_info(&server, "connected_clients:") == 2);
    expect(&client, "DBSIZE\n", ":3");
}

SERVER_TEST(sigterm_gives_up_on_a_client_that_does_not_read)
{
    static const char gets[] = "GET k\nGET k\nGET k\nGET k\nGET k\nGET k\nGET k\nGET k\n";
    struct connection stuck = connect_to(&server);

    CHECK(send_set(&client, "k", VALUE_MAX));
    expect(&client, NULL, "+OK");
    CHECK(send_text(&stuck, gets));
    CHECK_EQ(fgetc(stuck.input), '$');
    server_stop(&server);
    disconnect(&stuck);
    server_start(&server);
}

SERVER_TEST(limit_on_connections)
{
    struct connection others[20];

    for (int i = 0; i < 19; i++) {
        others[i] = connect_to(&server);
        expect(&others[i], "PING\n", "+PONG");
    }
    others[19] = connect_to(&server);
    expect(&others[19], NULL, "-ERR max number of clients reached");
    expect(&others[0], "SET k v\n", "+OK");
    CHECK_OK(shutdown(others[0].fd, SHUT_WR));
    expect(&others[0], NULL, "closed");
    CHECK_EQ(server_info(&server, "connected_clients:"), 20);
    for (int i = 0; i < 20; i++)
        disconnect(&others[i]);
}

Test(commands, stock_redis_clients, .timeout = 60)
{
    char port[16];

    if (run_program((const char *[]){"redis-cli", "--version", NULL}).exit_code != 0)
        cr_skip_test("redis-cli is not installed (Debian: redis-tools)");
    start();
    sprintf(port, "%d", server.port);
    CHECK_CHILD_OK(run_program((const char *[]){"redis-benchmark", "-p", port, "-c", "8", "-n",
                                                "200", "-P", "4", "-t", "ping,set,get", NULL}));
    CHECK_CHILD_OK(run_program((const char *[]){"redis-cli", "-p", port, "set", "a", "b c", NULL}));
    cr_assert_str_eq(run_program((const char *[]){"redis-cli", "-p", port, "get", "a", NULL}).out,
                     "b c\n");
    expect(&client, "DBSIZE\n", ":2");
    stop();
}
