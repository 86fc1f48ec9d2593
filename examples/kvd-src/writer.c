/* Group commit. Writes queue up while a shard's writer waits for the disk, and share its next
 * sync. The writer then puts them in the index, and only then wakes those who wait for them. */
#include <err.h>
#include <string.h>

#include "shard.h"

enum { ZERO_STEP = 128 << 10, GATHER_NAPS = 20, GATHER_NAP_US = 20 };

void writer_submit(struct shard *shard, struct write_queue *writes, size_t clients)
{
    bthread_mutex_lock(&shard->lock);
    STAILQ_CONCAT(&shard->queue, writes);
    shard->queued_clients++;
    shard->clients = clients;
    bthread_mutex_unlock(&shard->lock);
    bthread_cond_signal(&shard->writer_wanted);
}

/* In front: see fill_frame. */
void writer_submit_copies(struct shard *shard, struct write_queue *copies)
{
    bthread_mutex_lock(&shard->lock);
    STAILQ_CONCAT(copies, &shard->queue);
    STAILQ_CONCAT(&shard->queue, copies);
    bthread_mutex_unlock(&shard->lock);
    bthread_cond_signal(&shard->writer_wanted);
}

/* Makes the first `size` bytes of shard->frame durable at the end of the log. */
static int append_frame(struct shard *shard, size_t size)
{
    struct segment *segment = shard->active;
    size_t padded = size;

    /* A sync that has to record a new file size costs more, so write zeros for the next frames
     * to overwrite. Large frames gain nothing by it, and a seal has to end its file. */
    if (segment->end + size > segment->file_size) {
        if (size > FRAME_HEADER && size < ZERO_STEP / 4)
            padded = ZERO_STEP;
        memset(shard->frame + size, 0, padded - size);
        segment->file_size = segment->end + padded;
    }
    log_put_frame(shard->frame, size, segment->end, segment->salt);
    int error = write_durably(segment->fd, shard->frame, padded, segment->end);
    if (error)
        return error;
    segment->end += size;
    shard->log_bytes += size;
    shard->commits++;
    return 0;
}

static int seal(struct shard *shard)
{
    struct segment *segment = shard->active;

    if (bthread_ftruncate(segment->fd, (off_t)segment->end) != 0)
        return errno;
    return append_frame(shard, FRAME_HEADER);
}

/* After a failed sync the kernel may call pages clean that never reached the disk, and report the
 * next sync a success. So write no more, and cut off what a restart might take for durable. */
static void fail(struct shard *shard, int error)
{
    warnx("%s: %s; shard %u refuses writes until a restart", shard->active->name, strerror(error),
          shard->id);
    shard->error = error;
    if (bthread_ftruncate(shard->active->fd, (off_t)shard->active->end) != 0)
        warn("%s: cannot cut off the failed write", shard->active->name);
}

/* Moves as many writes as fit from `waiting` to `group` and into the frame. Returns its size. */
static size_t fill_frame(struct shard *shard, struct write_queue *waiting,
                         struct write_queue *group)
{
    size_t size = FRAME_HEADER;
    struct write *write;

    while ((write = STAILQ_FIRST(waiting)) && size + record_size(&write->record) <= FRAME_MAX) {
        STAILQ_REMOVE_HEAD(waiting, link);
        STAILQ_INSERT_TAIL(group, write, link);
        write->to.segment = NULL;
        /* Compaction queues in front, so the index already shows every client's write that
         * precedes this copy in the log. A copy can never bury one. */
        if (write->from.segment && !index_points_at(shard, write->record.key, write->from))
            continue;
        write->to = (struct location){shard->active, shard->active->end + size,
                                      record_size(&write->record)};
        log_put_record(shard->frame + size, &write->record);
        size += write->to.size;
    }
    return size;
}

static void commit(struct shard *shard, struct write_queue *waiting)
{
    struct write_queue group = STAILQ_HEAD_INITIALIZER(group);
    int error = shard->error;

    if (!error && shard->active->end >= shard->segment_size && (error = seal(shard)) == 0)
        error = segment_create(shard);
    size_t size = fill_frame(shard, waiting, &group);
    if (!error && size > FRAME_HEADER)
        error = append_frame(shard, size);

    for (struct write *write = STAILQ_FIRST(&group), *next; write; write = next) {
        next = STAILQ_NEXT(write, link); /* its owner may free it once signalled */
        if (!error && write->to.segment)
            error = index_apply(shard, &write->record, write->to, &write->existed);
        if (error && !shard->error)
            fail(shard, error);
        write->error = error;
        bthread_countdown_signal(write->done, 1);
    }
}

/* A sync costs CPU as well as time, so let the queue fill while clients keep arriving. Half of
 * them is enough: the other half then has work while this one syncs. A lone write never waits. */
static void gather(struct shard *shard)
{
    size_t seen = 1;

    for (int i = 0; i < GATHER_NAPS && shard->queued_clients > seen; i++) {
        seen = shard->queued_clients;
        if (seen >= shard->clients / 2)
            break;
        bthread_mutex_unlock(&shard->lock);
        bthread_usleep(GATHER_NAP_US);
        bthread_mutex_lock(&shard->lock);
    }
}

/* Takes the whole queue. False once it is empty and the store is closing. */
static bool take_queue(struct shard *shard, struct write_queue *waiting)
{
    bthread_mutex_lock(&shard->lock);
    if (compaction_is_due(shard))
        bthread_cond_signal(&shard->compactor_wanted);
    while (STAILQ_EMPTY(&shard->queue) && !shard->closing)
        bthread_cond_wait(&shard->writer_wanted, &shard->lock);
    gather(shard);
    STAILQ_CONCAT(waiting, &shard->queue);
    shard->queued_clients = 0;
    bthread_mutex_unlock(&shard->lock);
    return !STAILQ_EMPTY(waiting);
}

void *writer_main(void *arg)
{
    struct shard *shard = arg;
    struct write_queue waiting = STAILQ_HEAD_INITIALIZER(waiting);

    while (take_queue(shard, &waiting))
        while (!STAILQ_EMPTY(&waiting))
            commit(shard, &waiting);
    /* With a seal behind it, damage to the last commit cannot be taken for a torn tail. */
    int error = shard->error ? 0 : seal(shard);
    if (error)
        fail(shard, error);
    return NULL;
}
