/* treewc DIR: prints LINES BYTES FILES for the regular files below DIR.
 *
 * Every directory and every file gets a bthread, written as plain blocking code. While one waits
 * for the disk, its worker runs the others. */
#include <bthread/bthread.h>
#include <bthread/countdown_event.h>
#include <bthread/io.h>

#include <dirent.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { BUFFER_SIZE = 64 * 1024, MOST_DESCRIPTORS = 256 };

struct directory {
    int fd;
    bthread_countdown_t files; /* that still need fd */
};

struct entry {
    struct directory *parent; /* of a file */
    const char *name;         /* the end of path */
    char path[];
};

static atomic_ullong total_lines, total_bytes, total_files;
static atomic_int exit_status;
static bthread_countdown_t unfinished; /* entries */
/* Apart, so that directories cannot take all the descriptors that their files need. */
static bthread_sem_t directory_slots, file_slots;

static void report(const char *path, int error)
{
    fprintf(stderr, "treewc: %s: %s\n", path, strerror(error));
    exit_status = EXIT_FAILURE;
}

static size_t count_lines(const char *text, size_t length)
{
    size_t lines = 0;
    for (const char *at = text; (at = memchr(at, '\n', length - (size_t)(at - text))); at++)
        lines++;
    return lines;
}

static void read_file(int fd, const char *path)
{
    char buffer[BUFFER_SIZE];
    size_t lines = 0;
    off_t bytes = 0;
    ssize_t length;
    while ((length = bthread_pread(fd, buffer, sizeof(buffer), bytes)) > 0) {
        lines += count_lines(buffer, (size_t)length);
        bytes += length;
    }
    if (length < 0)
        report(path, errno);
    total_lines += lines;
    total_bytes += (size_t)bytes;
}

static void finish(struct entry *entry, bthread_sem_t *slots)
{
    free(entry);
    bthread_sem_post(slots);
    bthread_countdown_signal(&unfinished, 1);
}

static void *count_file(void *argument)
{
    struct entry *file = argument;
    /* The flags matter only if it has been replaced by a link or a FIFO since it was listed. */
    int fd = bthread_openat(file->parent->fd, file->name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        report(file->path, errno);
    bthread_countdown_signal(&file->parent->files, 1);
    if (fd >= 0) {
        read_file(fd, file->path);
        bthread_close(fd);
    }
    total_files++;
    finish(file, &file_slots);
    return NULL;
}

static void *walk_directory(void *argument);

/* Starts a bthread that owns an entry for `name` in `path`. */
static bool start(void *(*function)(void *), struct directory *parent, const char *path,
                  const char *name)
{
    size_t length = strlen(path), size = length + strlen(name) + sizeof("/");
    struct entry *entry = malloc(sizeof(*entry) + size);
    int error = ENOMEM;
    bthread_countdown_add(&unfinished, 1);
    if (entry) {
        bool needs_slash = length > 0 && path[length - 1] != '/';
        snprintf(entry->path, size, "%s%s%s", path, needs_slash ? "/" : "", name);
        entry->name = entry->path + length + needs_slash;
        entry->parent = parent;
        bthread_t id;
        /* Thousands of directories may be waiting their turn, so they get small stacks. */
        error = bthread_start_background(&id, parent ? NULL : &BTHREAD_ATTR_SMALL, function, entry);
    }
    if (error) {
        report(entry ? entry->path : name, error);
        free(entry);
        bthread_countdown_signal(&unfinished, 1);
    }
    return !error;
}

static void start_file(struct directory *parent, const char *path, const char *name)
{
    bthread_sem_wait(&file_slots);
    bthread_countdown_add(&parent->files, 1);
    if (!start(count_file, parent, path, name)) {
        bthread_countdown_signal(&parent->files, 1);
        bthread_sem_post(&file_slots);
    }
}

static void visit(struct directory *directory, const char *path, const struct dirent64 *entry)
{
    const char *name = entry->d_name;
    unsigned type = entry->d_type;
    if (type == DT_UNKNOWN) { /* some file systems do not say */
        struct stat status;
        if (bthread_fstatat(directory->fd, name, &status, AT_SYMLINK_NOFOLLOW) == 0)
            type = IFTODT(status.st_mode);
        else
            report(path, errno);
    }
    if (type == DT_REG)
        start_file(directory, path, name);
    else if (type == DT_DIR && strcmp(name, ".") != 0 && strcmp(name, "..") != 0)
        start(walk_directory, NULL, path, name);
}

/* A path too long for one call is opened in two parts. */
static int open_directory(char *path, size_t length, int flags)
{
    char *slash = length < PATH_MAX ? NULL : memchr(path + length - PATH_MAX, '/', PATH_MAX);
    if (!slash || slash == path)
        return bthread_open(path, O_RDONLY | O_DIRECTORY | flags);
    *slash = '\0';
    int ancestor = open_directory(path, (size_t)(slash - path), 0);
    *slash = '/';
    if (ancestor < 0)
        return -1;
    int fd = bthread_openat(ancestor, slash + 1, O_RDONLY | O_DIRECTORY | flags);
    bthread_close(ancestor); /* which leaves errno alone */
    return fd;
}

static void list_directory(struct directory *directory, const char *path)
{
    char *buffer = malloc(BUFFER_SIZE);
    ssize_t length = -1;
    while (buffer && (length = bthread_getdents64(directory->fd, buffer, BUFFER_SIZE)) > 0) {
        for (ssize_t at = 0; at < length;) {
            const struct dirent64 *entry = (const void *)&buffer[at];
            visit(directory, path, entry);
            at += entry->d_reclen;
        }
    }
    if (length < 0)
        report(path, errno);
    free(buffer);
}

static void *walk_directory(void *argument)
{
    struct entry *entry = argument;
    bool is_top = entry->name == entry->path;
    bthread_sem_wait(&directory_slots);
    struct directory directory = {
        .fd = open_directory(entry->path, strlen(entry->path), is_top ? 0 : O_NOFOLLOW),
    };
    if (directory.fd < 0) {
        report(entry->path, errno);
    } else {
        list_directory(&directory, entry->path);
        bthread_countdown_wait(&directory.files);
        bthread_close(directory.fd);
    }
    finish(entry, &directory_slots);
    return NULL;
}

/* Takes half of the limit; the runtime's own descriptors keep to the other half. */
static void share_descriptors(void)
{
    struct rlimit limit = {0, 0};
    getrlimit(RLIMIT_NOFILE, &limit);
    unsigned share = limit.rlim_cur / 2 < MOST_DESCRIPTORS ? limit.rlim_cur / 2 : MOST_DESCRIPTORS;
    bthread_sem_init(&directory_slots, share >= 8 ? share / 8 : 1); /* each may need two */
    bthread_sem_init(&file_slots, share >= 2 ? share / 2 : 1);
}

int main(int argc, char **argv)
{
    bool wants_help = argc == 2 && (!strcmp(argv[1], "--help") || !strcmp(argv[1], "-h"));
    if (argc != 2 || wants_help) {
        fputs("Usage: treewc DIR\nPrints LINES BYTES FILES for the regular files below DIR.\n",
              wants_help ? stdout : stderr);
        return wants_help ? EXIT_SUCCESS : 2;
    }
    share_descriptors();
    start(walk_directory, NULL, "", argv[1]);
    bthread_countdown_wait(&unfinished);

    printf("%llu %llu %llu\n", total_lines, total_bytes, total_files);
    if (fflush(stdout) != 0)
        report("standard output", errno);
    return exit_status;
}
