#include "party.h"

#include <stdlib.h>

const char *kind_name(enum kind kind)
{
    static const char *const names[KINDS] = {"a bthread", "a stackless bthread", "a pthread"};
    return names[kind];
}

static void *party_main(void *arg)
{
    struct party *party = arg;
    party->result = party->call(party->arg);
    party->done = true;
    return NULL;
}

void party_start(struct party *party, enum kind kind, int (*call)(void *), void *arg)
{
    *party = (struct party){.kind = kind, .call = call, .arg = arg};
    if (kind == PLAIN_PTHREAD)
        CHECK_OK(pthread_create(&party->thread, NULL, party_main, party));
    else
        CHECK_OK(bthread_start_background(
            &party->id, kind == STACKLESS ? &BTHREAD_ATTR_PTHREAD : NULL, party_main, party));
}

int party_join(struct party *party)
{
    if (party->kind == PLAIN_PTHREAD)
        CHECK_OK(pthread_join(party->thread, NULL));
    else
        CHECK_OK(bthread_join(party->id, NULL));
    return party->result;
}

int call_as(enum kind kind, int (*call)(void *), void *arg)
{
    struct party party;
    party_start(&party, kind, call, arg);
    return party_join(&party);
}

void run_mixed(int count, int (*call)(void *), void *arg)
{
    struct party *parties = calloc((size_t)count, sizeof *parties);
    CHECK(parties);
    for (int i = 0; i < count; i++)
        party_start(&parties[i], i % KINDS, call, arg);
    for (int i = 0; i < count; i++)
        CHECK_OK(party_join(&parties[i]));
    free(parties);
}

void use_workers(int count)
{
    CHECK_OK(bthread_setconcurrency(count));
}

void party_block(struct party *party, enum kind kind, int (*call)(void *), void *object,
                 int (*queued)(void *))
{
    int before = queued(object);
    party_start(party, kind, call, object);
    WAIT_UNTIL(queued(object) > before);
}
