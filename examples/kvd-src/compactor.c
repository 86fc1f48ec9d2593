/*
 * Compaction: copy the oldest segment's live records to the end of the log, then remove it.
 *
 * The copies are ordinary commits, so a crash leaves at worst two equal records. Deletes are not
 * copied: any value that one hides lies in the same segment, since no older one is left.
 */
#include <err.h>
#include <linux/ioprio.h>
#include <stdlib.h>
#include <string.h>

#include "shard.h"

/* A step is as much as compaction adds to one commit. */
enum { STEP_RECORDS = 128, STEP_BYTES = 32 << 10 };
enum { PAUSE_BYTES = 16 << 10, PAUSE_US = 300, RETRY_US = 10 * 1000 * 1000 };

bool compaction_is_due(struct shard *shard)
{
    struct segment *oldest = STAILQ_FIRST(&shard->segments);

    return oldest != shard->active && !shard->error &&
           (oldest->number < shard->compact_below ||
            shard->log_bytes > 2 * shard->live_bytes + shard->segment_size);
}

/* Low priority gives way to other bthreads, but would still keep an idle worker's core from other
 * processes, such as the clients. So sleep between pieces of work; when far behind, only yield. */
static uint64_t pause_us(struct shard *shard)
{
    return shard->log_bytes > 3 * shard->live_bytes + 2 * shard->segment_size ? 0 : PAUSE_US;
}

static int copy_step(struct shard *shard, struct segment *segment, struct log_reader *reader)
{
    struct write copies[STEP_RECORDS];
    struct write_queue queue = STAILQ_HEAD_INITIALIZER(queue);
    bthread_countdown_t done;
    struct record record;
    size_t bytes = 0;
    int count = 0;

    while (count < STEP_RECORDS && bytes < STEP_BYTES && log_next(reader, &record)) {
        struct location from = {segment, reader->at - record_size(&record), record_size(&record)};
        if (from.offset / PAUSE_BYTES != reader->at / PAUSE_BYTES)
            bthread_usleep(pause_us(shard));
        if (!index_points_at(shard, record.key, from))
            continue;
        copies[count] = (struct write){.record = record, .from = from, .done = &done};
        STAILQ_INSERT_TAIL(&queue, &copies[count], link);
        bytes += from.size;
        count++;
    }
    if (count == 0)
        return 0;
    shard->copied_bytes += bytes;
    bthread_countdown_init(&done, count);
    writer_submit_copies(shard, &queue);
    bthread_countdown_wait(&done);
    return copies[count - 1].error; /* errors stick, so the last tells of them all */
}

static bool compact(struct shard *shard, struct segment *segment)
{
    char *image = malloc(segment->end);
    struct log_reader reader = segment_read(shard, segment, image, segment->end, pause_us(shard));
    int error = 0;

    while (!error && !reader.error && reader.at < reader.size)
        error = bthread_stopped(bthread_self()) ? ESTOP : copy_step(shard, segment, &reader);
    free(image);
    if (!error && !reader.error && (error = segment_remove_oldest(shard, segment)) == 0)
        return true;
    if (error != ESTOP)
        warnx("%s: offset %zu: cannot compact: %s", segment->name, reader.at,
              error ? strerror(error) : reader.error);
    return false;
}

/* NULL when it is time to stop. */
static struct segment *await_work(struct shard *shard)
{
    bthread_mutex_lock(&shard->lock);
    while (!bthread_stopped(bthread_self()) && !compaction_is_due(shard))
        bthread_cond_wait(&shard->compactor_wanted, &shard->lock);
    struct segment *oldest = STAILQ_FIRST(&shard->segments);
    bthread_mutex_unlock(&shard->lock);
    return bthread_stopped(bthread_self()) ? NULL : oldest;
}

void *compactor_main(void *arg)
{
    struct shard *shard = arg;
    struct segment *segment;

    /* The lowest best-effort level, since the idle class can starve. */
    bthread_io_priority(IOPRIO_PRIO_VALUE(IOPRIO_CLASS_BE, 7));
    while ((segment = await_work(shard)))
        if (!compact(shard, segment) && !bthread_stopped(bthread_self()))
            bthread_usleep(RETRY_US);
    return NULL;
}
