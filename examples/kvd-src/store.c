/* Spreads the shards over the nodes, and the keys over the shards. */
#include <err.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "shard.h"

static struct shard *shards[SHARDS_MAX];
static uint32_t shard_count;

void fatal(const char *format, ...)
{
    va_list args;

    flockfile(stderr); /* shards recover in parallel, and one message is enough */
    va_start(args, format);
    vwarnx(format, args);
    va_end(args);
    _exit(EXIT_FAILURE);
}

void require(int error, const char *failure)
{
    if (error)
        fatal("%s: %s", failure, strerror(error));
}

static bthread_t start_on_node(struct shard *shard, const char *name, bthread_attrflags_t flags,
                               void *(*run)(void *))
{
    bthread_attr_t attr = BTHREAD_ATTR_NORMAL;
    bthread_t id;

    attr.flags |= flags;
    bthread_attr_set_name(&attr, name);
    require(bthread_attr_setnode(&attr, shard->node, BTHREAD_NODE_BIND), "cannot bind to a node");
    require(bthread_start_background(&id, &attr, run, shard), "cannot start a bthread");
    return id;
}

static struct shard *shard_create(uint32_t id, int node, size_t segment_size)
{
    struct shard *shard = bthread_numa_alloc(sizeof *shard, node);
    char *frame = bthread_io_buffer_alloc(FRAME_MAX, node);

    if (!shard || !frame)
        fatal("out of memory");
    /* Zeroed locks and conditions are ready for use. */
    *shard = (struct shard){.id = id, .node = node, .segment_size = segment_size, .frame = frame};
    STAILQ_INIT(&shard->queue);
    STAILQ_INIT(&shard->segments);
    require(index_init(shard), "cannot create the index");
    return shard;
}

static void *recover(void *shard)
{
    files_recover(shard);
    return NULL;
}

/* A key's shard is fixed on disk; a shard's node is chosen anew at each start. */
void store_open(const struct store_options *options)
{
    int nodes[SHARDS_MAX];
    bthread_t recoveries[SHARDS_MAX];
    int node_count = bthread_numa_nodes(nodes, SHARDS_MAX);

    if (node_count < 1)
        fatal("the bthread runtime did not start");
    node_count = MIN(node_count, SHARDS_MAX);
    uint32_t count = shard_count = files_open(options, node_count);
    for (uint32_t i = 0; i < count; i++) {
        shards[i] = shard_create(i, nodes[i % node_count], options->segment_size);
        recoveries[i] = start_on_node(shards[i], "recovery", 0, recover);
    }
    for (uint32_t i = 0; i < count; i++)
        bthread_join(recoveries[i], NULL);
    for (uint32_t i = 0; i < count; i++) {
        struct shard *shard = shards[i];
        shard->writer = start_on_node(shard, "writer", 0, writer_main);
        shard->compactor = start_on_node(shard, "compactor", BTHREAD_LOW_PRIORITY, compactor_main);
    }
}

int store_close(void)
{
    int error = 0;

    for (uint32_t i = 0; i < shard_count; i++) {
        struct shard *shard = shards[i];
        bthread_stop(shard->compactor);
        bthread_join(shard->compactor, NULL);

        bthread_mutex_lock(&shard->lock);
        shard->closing = true;
        bthread_mutex_unlock(&shard->lock);
        bthread_cond_signal(&shard->writer_wanted);
        bthread_join(shard->writer, NULL);

        for (struct segment *segment; (segment = STAILQ_FIRST(&shard->segments)); free(segment)) {
            STAILQ_REMOVE_HEAD(&shard->segments, link);
            bthread_close(segment->fd);
        }
        error = error ? error : shard->error;
    }
    return error;
}

static uint32_t shard_of(struct slice key)
{
    return shard_count == 1 ? 0 : checksum(key.data, key.size) % shard_count;
}

void store_write(struct write *writes, size_t count, size_t clients)
{
    struct write_queue queues[SHARDS_MAX];
    bthread_countdown_t done;

    bthread_countdown_init(&done, (int)count);
    for (uint32_t i = 0; i < shard_count; i++)
        STAILQ_INIT(&queues[i]);
    for (struct write *write = writes; write < writes + count; write++) {
        struct write_queue *queue = &queues[shard_of(write->record.key)];
        write->done = &done;
        STAILQ_INSERT_TAIL(queue, write, link);
    }
    for (uint32_t i = 0; i < shard_count; i++)
        if (!STAILQ_EMPTY(&queues[i]))
            writer_submit(shards[i], &queues[i], clients / shard_count);
    bthread_countdown_wait(&done);
}

int store_get(struct slice key, struct slice *value, char **memory)
{
    struct location at = index_find(shards[shard_of(key)], key, true);
    if (!at.segment)
        return ENOENT;

    struct record record;
    char *data = malloc(at.size);
    ssize_t size = data ? bthread_pread(at.segment->fd, data, at.size, at.offset) : -1;
    int error = size < 0 ? errno : log_get_record(data, size, &record) ? 0 : EBADMSG;
    if (error == EBADMSG)
        warnx("%s: offset %u: damaged record", at.segment->name, at.offset);
    bthread_rwlock_unlock(&at.segment->readers);
    if (error) {
        free(data);
        return error;
    }
    *value = record.value;
    *memory = data;
    return 0;
}

size_t store_count(void)
{
    size_t keys = 0;

    for (uint32_t i = 0; i < shard_count; i++)
        keys += shards[i]->keys;
    return keys;
}

void store_compact(void)
{
    for (uint32_t i = 0; i < shard_count; i++) {
        bthread_mutex_lock(&shards[i]->lock);
        shards[i]->compact_below = shards[i]->active->number;
        bthread_mutex_unlock(&shards[i]->lock);
        bthread_cond_signal(&shards[i]->compactor_wanted);
    }
}

void store_describe(FILE *out)
{
    for (uint32_t i = 0; i < shard_count; i++) {
        struct shard *shard = shards[i];
        bthread_mutex_lock(&shard->lock);
        fprintf(out,
                "shard%u:node=%d,keys=%zu,live_bytes=%zu,log_bytes=%zu,commits=%zu,"
                "compactions=%zu,copied_bytes=%zu,compacting=%d,failed=%d\r\n",
                i, shard->node, shard->keys, shard->live_bytes, shard->log_bytes, shard->commits,
                shard->compactions, shard->copied_bytes, compaction_is_due(shard),
                shard->error != 0);
        bthread_mutex_unlock(&shard->lock);
    }
}
