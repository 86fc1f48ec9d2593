#include "kvd/load.h"

#include <stdlib.h>
#include <string.h>

enum { PIPELINE = 4, TEXT_MAX = 128 };

static void format_value(char value[TEXT_MAX], int key, long write)
{
    snprintf(value, TEXT_MAX, "%ld-%0*d", write, (int)(write % 60), key);
}

/* Low keys change often; high ones live long enough for compaction to move them. */
static int pick_key(rng_t *rng)
{
    return (int)rng_below(rng, rng_below(rng, 4) ? LOAD_KEYS / 8 : LOAD_KEYS);
}

static bool write_some(struct load_client *client)
{
    int id = (int)(client - client->load->clients);
    int keys[PIPELINE];
    bool deletes[PIPELINE];
    char text[PIPELINE * 2 * TEXT_MAX];
    long first = client->writes + 1;
    int size = 0;

    for (int i = 0; i < PIPELINE; i++) {
        char value[TEXT_MAX];
        keys[i] = pick_key(&client->rng);
        deletes[i] = rng_below(&client->rng, 4) == 0;
        format_value(value, keys[i], ++client->writes);
        size += sprintf(text + size, "%s k%d.%d %s\n", deletes[i] ? "DEL" : "SET", id, keys[i],
                        deletes[i] ? "" : value);
    }
    send_text(&client->connection, text);

    bool open = true;
    for (int i = 0; i < PIPELINE; i++) {
        const char *reply = open ? read_reply(&client->connection) : "closed";
        open = strcmp(reply, "closed") != 0;
        if (!open || reply[0] == '-') {
            client->keys[keys[i]].maybe_deleted |= !open && deletes[i];
            client->keys[keys[i]].maybe_set |= !open && !deletes[i];
            client->load->errors += open;
            continue;
        }
        CHECK(deletes[i] ? reply[0] == ':' : strcmp(reply, "+OK") == 0);
        client->keys[keys[i]].acknowledged = first + i;
        client->keys[keys[i]].present = !deletes[i];
        client->keys[keys[i]].maybe_set = client->keys[keys[i]].maybe_deleted = false;
        client->load->acknowledged++;
    }
    return open;
}

static void *client_main(void *arg)
{
    struct load_client *client = arg;

    while (!client->load->stop && write_some(client))
        continue;
    disconnect(&client->connection);
    client->load->running--;
    return NULL;
}

void load_start(struct load *load, const struct server *server)
{
    static unsigned streams;

    load->stop = false;
    load->running = LOAD_CLIENTS;
    for (struct load_client *c = load->clients; c < load->clients + LOAD_CLIENTS; c++) {
        c->load = load;
        c->rng = rng_stream(++streams);
        c->connection = connect_to(server);
    }
    for (struct load_client *c = load->clients; c < load->clients + LOAD_CLIENTS; c++)
        CHECK_OK(pthread_create(&c->thread, NULL, client_main, c));
}

void load_join(struct load *load)
{
    for (int i = 0; i < LOAD_CLIENTS; i++)
        CHECK_OK(pthread_join(load->clients[i].thread, NULL));
}

/* Returns whether the key is there. */
static bool verify_key(const struct load_client *client, int key, const char *reply)
{
    long acknowledged = client->keys[key].acknowledged;
    long write = strtol(reply, NULL, 10);
    bool absent = strcmp(reply, "$-1") == 0;
    char value[TEXT_MAX];

    format_value(value, key, write);
    if (absent ? client->keys[key].present && !client->keys[key].maybe_deleted
               : write < acknowledged || (write > acknowledged && !client->keys[key].maybe_set) ||
                     strcmp(reply, value) != 0)
        FAIL("key %d reads '%s' after acknowledged %s %ld", key, reply,
             client->keys[key].present ? "SET" : "DEL", acknowledged);
    return !absent;
}

void load_verify(const struct load *load, const struct server *server)
{
    struct connection connection = connect_to(server);
    char text[LOAD_KEYS * 16];
    int present = 0;

    for (int id = 0; id < LOAD_CLIENTS; id++) {
        for (int key = 0, size = 0; key < LOAD_KEYS; key++)
            size += sprintf(text + size, "GET k%d.%d\n", id, key);
        CHECK(send_text(&connection, text));
        for (int key = 0; key < LOAD_KEYS; key++)
            present += verify_key(&load->clients[id], key, read_reply(&connection));
    }
    sprintf(text, ":%d", present);
    expect(&connection, "DBSIZE\n", text);
    disconnect(&connection);
}
