/* Clients that write at random, and remember what they were promised. */
#ifndef TESTS_KVD_LOAD_H
#define TESTS_KVD_LOAD_H

#include <pthread.h>
#include <stdatomic.h>

#include "kvd/harness.h"

enum { LOAD_CLIENTS = 3, LOAD_KEYS = 32 };

/* Each client has its own keys, and numbers its writes. A value holds the number of its write. */
struct load_client {
    struct load *load;
    pthread_t thread;
    rng_t rng;
    struct connection connection;
    long writes;
    struct {
        long acknowledged;             /* the last write that was */
        bool present;                  /* it was a SET */
        bool maybe_set, maybe_deleted; /* by later writes that got no reply */
    } keys[LOAD_KEYS];
};

struct load {
    atomic_long acknowledged, errors, running;
    atomic_bool stop;
    struct load_client clients[LOAD_CLIENTS];
};

/* Goes on from where the last run ended, until `stop` is set or the server closes. */
void load_start(struct load *load, const struct server *server);
void load_join(struct load *load);
/* Each key must show its last acknowledged write, or a later one that got no reply. One that got
 * an error must not show, or a restart would build on bytes that only the page cache has. */
void load_verify(const struct load *load, const struct server *server);

#endif
