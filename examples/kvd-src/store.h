/* A durable map from keys to values. There is one store in a process. */
#ifndef KVD_STORE_H
#define KVD_STORE_H

#include <stdio.h>
#include <sys/queue.h>

#include <bthread/countdown_event.h>

#include "log.h"

enum { SHARDS_MAX = 64, SEGMENT_MAX = 1 << 30 };

struct store_options {
    const char *dir;
    uint32_t shards; /* of a new directory; 0: one for each node */
    size_t segment_size;
};

/* Where a key's latest record lies. */
struct location {
    struct segment *segment; /* NULL: there is no such key */
    uint32_t offset, size;
};

struct write {
    struct record record;
    int error;    /* result: 0 once it is durable, else an errno value */
    bool existed; /* result: the key had a value before */

    /* The rest is the store's. */
    struct location from; /* set by compaction: write only if the key is still there */
    struct location to;
    bthread_countdown_t *done;
    STAILQ_ENTRY(write) link;
};

/* Locks and recovers the directory, or exits with a message. */
void store_open(const struct store_options *options);
/* Returns 0, or the errno value of a write that failed at any time. */
int store_close(void);

/* Parks until each write is durable or has failed. Those to one key keep their order.
 * `clients` is how many callers there could be at once: it bounds the wait for a fuller commit. */
void store_write(struct write *writes, size_t count, size_t clients);
/* Returns 0, ENOENT or a read error. After 0, the value lies in *memory, for the caller to free. */
int store_get(struct slice key, struct slice *value, char **memory);
size_t store_count(void);
/* Starts compacting every finished segment, however little of it is garbage. */
void store_compact(void);
void store_describe(FILE *out);

/* Prints the message and exits with status 1. For start-up only. */
__attribute__((noreturn, format(printf, 1, 2))) void fatal(const char *format, ...);
/* The same, if `error` is not 0. */
void require(int error, const char *failure);

#endif
