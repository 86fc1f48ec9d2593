/* Runs kvd in a scratch directory, and talks to it over loopback. */
#ifndef TESTS_KVD_HARNESS_H
#define TESTS_KVD_HARNESS_H

#include <stdio.h>
#include <sys/resource.h>
#include <sys/types.h>

#include "support/support.h"

/* For .init and .fini: the test's working directory is a fresh one. */
void enter_scratch(void);
void leave_scratch(void);
void empty_scratch(void);

struct server {
    const char *program;    /* NULL: examples/kvd */
    const char *dir;        /* NULL: data */
    const char *options[6]; /* more of them */
    const char *env[4];     /* "NAME=value" */
    rlim_t file_size_limit;
    pid_t pid;
    int port;
};

/* False if it ended before it listened; server_wait then tells how. */
bool server_try_start(struct server *server);
void server_start(struct server *server);
/* The exit status, or minus the signal. Fails the test on a sanitizer's report. */
int server_wait(struct server *server);
/* SIGTERM, which must give status 0. */
void server_stop(struct server *server);
void server_kill(struct server *server);
/* What the servers wrote to standard error since the last one started. */
const char *server_messages(void);
/* It must exit with an error, and a message that holds this text. */
void check_refused(struct server server, const char *text);
/* Sums a field of INFO over the shards. */
long server_info(const struct server *server, const char *field);

struct connection {
    int fd;
    FILE *input;
    char *reply;
};

struct connection connect_to(const struct server *server);
void disconnect(struct connection *connection);
/* False if the server is gone. */
bool send_bytes(struct connection *connection, const char *data, size_t size);
bool send_text(struct connection *connection, const char *text);
bool send_set(struct connection *connection, const char *key, size_t value_size);
/* A bulk reply's bytes, or else the whole line such as "+OK" or "$-1"; "closed" at the end. */
const char *read_reply(struct connection *connection);
/* Sends the text, unless it is NULL; the next reply must be `expected`. */
void expect(struct connection *connection, const char *text, const char *expected);

#endif
