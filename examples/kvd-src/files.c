/*
 * The directory: its manifest, its segments, and recovery from them.
 *
 * The manifest says which segments exist. A segment is durable before the manifest names it, and
 * is unlinked only once the manifest no longer does. So a missing one is never the work of a crash.
 */
#include <dirent.h>
#include <err.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/random.h>

#include "shard.h"

#define MANIFEST_MAGIC "kvd-dir\n"

enum { READ_STEP = 128 << 10 };

static struct manifest {
    char magic[8];
    uint32_t version, shards;
    struct {
        uint32_t first, next; /* the shard has the segments from first to next - 1 */
    } segments[SHARDS_MAX];
    uint32_t crc;
} manifest = {.magic = MANIFEST_MAGIC, .version = FORMAT_VERSION};

static bthread_mutex_t manifest_lock = BTHREAD_MUTEX_INITIALIZER;
static const char *dir_path;
static int dir_fd;

/* The link starts the sync only if the whole write succeeded, and a short write is an error. */
int write_durably(int fd, void *data, size_t size, size_t offset)
{
    bthread_io_t ops[] = {
        {.op = BTHREAD_IO_WRITE,
         .fd = fd,
         .buf = data,
         .len = size,
         .offset = (off_t)offset,
         .flags = BTHREAD_IO_LINK},
        {.op = BTHREAD_IO_FDATASYNC, .fd = fd},
    };

    return bthread_io_batch(ops, 2) == 0 ? 0 : errno;
}

static int create_file(const char *name, void *data, size_t size, int *fd)
{
    *fd = bthread_openat(dir_fd, name, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (*fd < 0)
        return errno;
    int error = write_durably(*fd, data, size, 0);
    if (error)
        bthread_close(*fd);
    return error;
}

/* Sets one field, and replaces the manifest on disk in one atomic step. */
static int manifest_set(uint32_t *field, uint32_t value)
{
    int fd;

    bthread_mutex_lock(&manifest_lock);
    *field = value;
    manifest.crc = checksum(&manifest, offsetof(struct manifest, crc));
    int error = create_file("manifest.new", &manifest, sizeof manifest, &fd);
    if (!error && (bthread_close(fd) != 0 ||
                   bthread_renameat2(dir_fd, "manifest.new", dir_fd, "manifest", 0) != 0 ||
                   bthread_fsync(dir_fd) != 0))
        error = errno;
    bthread_mutex_unlock(&manifest_lock);
    return error;
}

static int is_segment(const struct dirent *entry)
{
    return fnmatch("[0-9][0-9]-[0-9]*.log", entry->d_name, 0) == 0;
}

static void manifest_create(uint32_t shards)
{
    struct dirent **found;

    if (scandirat(dir_fd, ".", &found, is_segment, NULL) != 0)
        fatal("%s/manifest: missing, and the directory may hold data", dir_path);
    free(found);
    /* A new directory's own name has to be durable too. */
    int parent = bthread_openat(dir_fd, "..", O_RDONLY | O_CLOEXEC);
    if (parent < 0 || bthread_fsync(parent) != 0 || bthread_close(parent) != 0)
        fatal("%s/..: %m", dir_path);
    require(manifest_set(&manifest.shards, shards), "cannot create the manifest");
}

static void manifest_load(int fd)
{
    ssize_t size = bthread_read(fd, &manifest, sizeof manifest);

    /* A killed server may have left its last rename in the page cache only. */
    if (size < 0 || bthread_fsync(dir_fd) != 0)
        fatal("%s/manifest: %m", dir_path);
    bthread_close(fd);
    if (manifest.version != FORMAT_VERSION)
        fatal("%s/manifest: offset 8: unknown format version", dir_path);
    if (size != sizeof manifest || manifest.shards < 1 || manifest.shards > SHARDS_MAX ||
        manifest.crc != checksum(&manifest, offsetof(struct manifest, crc)))
        fatal("%s/manifest: offset 0: damaged", dir_path);
}

uint32_t files_open(const struct store_options *options, uint32_t default_shards)
{
    dir_path = options->dir;
    if ((bthread_mkdir(dir_path, 0700) != 0 && errno != EEXIST) ||
        (dir_fd = bthread_open(dir_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        fatal("%s: %m", dir_path);
    /* Not dir_fd: a sync in flight would keep it, and so the lock, for a moment after a kill. */
    int lock_fd = bthread_openat(dir_fd, ".", O_RDONLY | O_CLOEXEC);
    if (lock_fd < 0 || flock(lock_fd, LOCK_EX | LOCK_NB) != 0)
        fatal("%s: %s", dir_path, errno == EWOULDBLOCK ? "in use by another kvd" : strerror(errno));

    int fd = bthread_openat(dir_fd, "manifest", O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        manifest_load(fd);
    else if (errno == ENOENT)
        manifest_create(options->shards ? options->shards : default_shards);
    else
        fatal("%s/manifest: %m", dir_path);
    if (options->shards && options->shards != manifest.shards)
        fatal("%s: made with --shards %u, which cannot change", dir_path, manifest.shards);
    return manifest.shards;
}

static struct segment segment_named(struct shard *shard, uint32_t number)
{
    struct segment segment = {.number = number, .readers = BTHREAD_RWLOCK_INITIALIZER};

    snprintf(segment.name, sizeof segment.name, "%02u-%08u.log", shard->id % SHARDS_MAX, number);
    return segment;
}

static void activate(struct shard *shard, struct segment *segment, size_t size)
{
    segment->end = segment->file_size = size;
    shard->log_bytes += size;
    bthread_mutex_lock(&shard->lock);
    STAILQ_INSERT_TAIL(&shard->segments, segment, link);
    shard->active = segment;
    bthread_mutex_unlock(&shard->lock);
}

int segment_create(struct shard *shard)
{
    uint32_t *next = &manifest.segments[shard->id].next;
    struct segment *segment = malloc(sizeof *segment);
    if (!segment)
        return ENOMEM;

    *segment = segment_named(shard, *next);
    int error = getrandom(&segment->salt, sizeof segment->salt, 0) < 0 ? errno : 0;
    struct log_header header = log_make_header(shard->id, *next, segment->salt);
    if (error || (error = create_file(segment->name, &header, sizeof header, &segment->fd))) {
        free(segment);
        return error;
    }
    activate(shard, segment, sizeof header);
    return bthread_fsync(dir_fd) == 0 ? manifest_set(next, *next + 1) : errno;
}

int segment_remove_oldest(struct shard *shard, struct segment *segment)
{
    int error = manifest_set(&manifest.segments[shard->id].first, segment->number + 1);
    if (error)
        return error;

    bthread_mutex_lock(&shard->lock);
    STAILQ_REMOVE_HEAD(&shard->segments, link);
    shard->log_bytes -= segment->end;
    shard->compactions++;
    bthread_mutex_unlock(&shard->lock);

    /* The index no longer leads here, so only reads that have begun are left to wait for. */
    bthread_rwlock_wrlock(&segment->readers);
    bthread_rwlock_unlock(&segment->readers);
    bthread_close(segment->fd);
    if (bthread_unlinkat(dir_fd, segment->name, 0) != 0)
        warn("%s/%s: cannot remove it", dir_path, segment->name);
    free(segment);
    return 0;
}

struct log_reader segment_read(struct shard *shard, struct segment *segment, char *image,
                               size_t size, uint64_t pause_us)
{
    if (!image)
        return (struct log_reader){.error = strerror(ENOMEM)};
    /* A cached read does not park, and nothing preempts a bthread: take it in steps. */
    for (size_t at = 0; at < size; bthread_usleep(pause_us)) {
        ssize_t got = bthread_pread(segment->fd, image + at, MIN(size - at, READ_STEP), (off_t)at);
        if (got <= 0)
            return (struct log_reader){.error = strerror(got ? errno : ENODATA), .at = at};
        at += (size_t)got;
    }
    return log_open(image, size, shard->id, segment->number);
}

static void replay(struct shard *shard, struct segment *segment, struct log_reader *reader)
{
    struct record record;
    bool existed;

    while (log_next(reader, &record)) {
        uint32_t size = record_size(&record);
        struct location location = {segment, reader->at - size, size};
        if (index_apply(shard, &record, location, &existed) != 0)
            fatal("out of memory for the index");
    }
}

static void recover_segment(struct shard *shard, uint32_t number, bool newest)
{
    struct segment *segment = malloc(sizeof *segment);
    struct stat status;

    if (!segment)
        fatal("out of memory");
    *segment = segment_named(shard, number);
    segment->fd = bthread_openat(dir_fd, segment->name, O_RDWR | O_CLOEXEC);
    if (segment->fd < 0 || bthread_fstat(segment->fd, &status) != 0)
        fatal("%s/%s: %m", dir_path, segment->name);

    char *image = malloc(status.st_size + 1);
    struct log_reader reader = segment_read(shard, segment, image, status.st_size, 0);
    if (newest)
        log_drop_torn_tail(&reader);
    replay(shard, segment, &reader);
    if (!reader.error && !newest && !reader.sealed)
        reader.error = "the end of the file is missing";
    if (reader.error)
        fatal("%s/%s: offset %zu: %s", dir_path, segment->name, reader.at, reader.error);

    for (size_t at = reader.size; at < (size_t)status.st_size; at++) {
        if (image[at] != 0) {
            warnx("%s/%s: offset %zu: dropping a torn tail", dir_path, segment->name, reader.size);
            break;
        }
    }
    free(image);
    /* A killed server's last frame may be in the page cache only, and clients will now see it. */
    if (newest && (bthread_ftruncate(segment->fd, (off_t)reader.size) != 0 ||
                   bthread_fsync(segment->fd) != 0))
        fatal("%s/%s: %m", dir_path, segment->name);
    segment->salt = reader.salt;
    activate(shard, segment, reader.size);
}

void files_recover(struct shard *shard)
{
    uint32_t first = manifest.segments[shard->id].first;
    uint32_t next = manifest.segments[shard->id].next;

    for (uint32_t number = first; number < next; number++)
        recover_segment(shard, number, number + 1 == next);
    if (first == next)
        require(segment_create(shard), "cannot create a log");
    /* A crash can leave behind a segment that the manifest has already given up. */
    while (first-- > 0 && bthread_unlinkat(dir_fd, segment_named(shard, first).name, 0) == 0)
        continue;
}
