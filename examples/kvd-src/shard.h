/* The inside of the store. Calls that return an int return 0 or an errno value. */
#ifndef KVD_SHARD_H
#define KVD_SHARD_H

#include <stdatomic.h>

#include <bthread/bthread.h>
#include <bthread/io.h>
#include <bthread/numa.h>

#include "store.h"

enum { STRIPES = 256, SIZE_CLASSES = 8 };

/* One log file. */
struct segment {
    char name[24];
    int fd;
    uint32_t number, salt;
    size_t end;               /* of its durable frames */
    size_t file_size;         /* zeros fill the rest */
    bthread_rwlock_t readers; /* held to read a value, so that compaction can wait for that */
    STAILQ_ENTRY(segment) link;
};

/* A part of the index, with its own lock, that grows on its own. */
struct stripe {
    bthread_mutex_t lock;
    struct entry **buckets;
    size_t capacity, count;
};

STAILQ_HEAD(write_queue, write);

struct shard {
    uint32_t id;
    int node;
    size_t segment_size;
    bthread_t writer, compactor;
    atomic_int error; /* the first failed write; no other follows it */
    atomic_size_t keys, live_bytes, log_bytes, commits, compactions, copied_bytes;

    /* The writer's alone. */
    struct segment *active;
    char *frame;

    bthread_mutex_t lock; /* guards the fields from here to the index */
    bthread_cond_t writer_wanted, compactor_wanted;
    struct write_queue queue;
    size_t queued_clients, clients;
    STAILQ_HEAD(, segment) segments; /* oldest first */
    uint32_t compact_below;          /* segments with a lower number go, garbage or not */
    bool closing;

    bthread_pool_t *entry_pools[SIZE_CLASSES];
    struct stripe index[STRIPES];
};

/* index.c. It holds only what is durable, and only the writer changes it. */
int index_init(struct shard *shard);
int index_apply(struct shard *shard, const struct record *record, struct location to,
                bool *existed);
/* With `pin`, it read-locks the segment found, and the caller unlocks it. */
struct location index_find(struct shard *shard, struct slice key, bool pin);
bool index_points_at(struct shard *shard, struct slice key, struct location location);

/* files.c. The first two exit on an error. */
uint32_t files_open(const struct store_options *options, uint32_t default_shards);
void files_recover(struct shard *shard);
int segment_create(struct shard *shard);
int segment_remove_oldest(struct shard *shard, struct segment *segment);
/* Reads the first `size` bytes into the caller's memory, and opens a reader on them. */
struct log_reader segment_read(struct shard *shard, struct segment *segment, char *image,
                               size_t size, uint64_t pause_us);
/* Writes and syncs. */
int write_durably(int fd, void *data, size_t size, size_t offset);

/* writer.c */
void *writer_main(void *arg);
void writer_submit(struct shard *shard, struct write_queue *writes, size_t clients);
void writer_submit_copies(struct shard *shard, struct write_queue *copies);

/* compactor.c */
void *compactor_main(void *arg);
/* The caller holds the shard's lock. */
bool compaction_is_due(struct shard *shard);

#endif
