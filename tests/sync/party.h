/* Threads of any kind of caller, which a test directs from its own plain pthread. */
#ifndef TESTS_SYNC_PARTY_H
#define TESTS_SYNC_PARTY_H

#include "support/support.h"

#include <bthread/bthread.h>
#include <stdatomic.h>

enum kind { STACKED, STACKLESS, PLAIN_PTHREAD, KINDS };

struct party {
    enum kind kind;
    int (*call)(void *);
    void *arg;
    int result;
    atomic_bool done;
    bthread_t id;
    pthread_t thread;
};

const char *kind_name(enum kind kind);

void party_start(struct party *party, enum kind kind, int (*call)(void *), void *arg);
/* Starts a party and returns once it is queued, last, on the object that is its argument. */
void party_block(struct party *party, enum kind kind, int (*call)(void *), void *object,
                 int (*queued)(void *));
/* Returns the call's result. */
int party_join(struct party *party);
int call_as(enum kind kind, int (*call)(void *), void *arg);
/* Runs the call in `count` parties of all kinds at once; each must return 0. */
void run_mixed(int count, int (*call)(void *), void *arg);

void use_workers(int count);

#endif
