#include "io/fixture.h"

#include <bthread/stats.h>
#include <dirent.h>
#include <ftw.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statfs.h>

static char scratch[PATH_MAX];

void enter_scratch(void)
{
    const char *parent = getenv("TMPDIR");
    char name[PATH_MAX];
    snprintf(name, sizeof(name), "%s/io-test-XXXXXX", parent && *parent ? parent : "/tmp");
    CHECK(mkdtemp(name) && realpath(name, scratch));
    CHECK_OK(chdir(scratch));
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    return remove(path);
}

void leave_scratch(void)
{
    CHECK_OK(chdir("/"));
    CHECK_OK(nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS));
}

unsigned char pattern_at(size_t offset)
{
    return (unsigned char)(offset ^ offset >> 8 ^ offset >> 15);
}

void fill_pattern(void *buffer, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        ((unsigned char *)buffer)[i] = pattern_at(offset + i);
}

bool has_pattern(const void *buffer, size_t size, size_t offset)
{
    for (size_t i = 0; i < size; i++)
        if (((const unsigned char *)buffer)[i] != pattern_at(offset + i))
            return false;
    return true;
}

char *pattern_buffer(size_t size)
{
    void *buffer = NULL;
    CHECK_OK(posix_memalign(&buffer, BLOCK, size + 1));
    fill_pattern(buffer, size, 0);
    return buffer;
}

int pattern_file(size_t size, int flags)
{
    char name[] = "file-XXXXXX";
    int writer = mkstemp(name);
    char *contents = pattern_buffer(size);
    CHECK_EQ(write(writer, contents, size), size);
    free(contents);
    CHECK_OK(close(writer));
    int fd = open(name, O_RDWR | flags);
    if (fd < 0 && errno == EINVAL) /* a file system without O_DIRECT */
        fd = open(name, O_RDWR | (flags & ~O_DIRECT));
    CHECK_GE(fd, 0);
    CHECK_OK(unlink(name));
    return fd;
}

void evict(int fd, off_t offset, off_t length)
{
    CHECK_OK(fdatasync(fd));
    CHECK_OK(posix_fadvise(fd, offset, length, POSIX_FADV_DONTNEED));
}

bool scratch_is_on_disk(void)
{
    struct statfs status;
    CHECK_OK(statfs(".", &status));
    return status.f_type == EXT4_SUPER_MAGIC || status.f_type == XFS_SUPER_MAGIC;
}

struct pair unix_pair(int type)
{
    int fds[2];
    CHECK_OK(socketpair(AF_UNIX, type, 0, fds));
    return (struct pair){fds[0], fds[1]};
}

int bound_socket(int type, struct sockaddr_in *address)
{
    socklen_t length = sizeof(*address);
    *address = (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, type, 0);
    CHECK_OK(bind(fd, (struct sockaddr *)address, length));
    CHECK_OK(getsockname(fd, (struct sockaddr *)address, &length));
    return fd;
}

int listening_socket(struct sockaddr_in *address)
{
    int fd = bound_socket(SOCK_STREAM, address);
    CHECK_OK(listen(fd, 128));
    return fd;
}

struct pair tcp_pair(void)
{
    struct sockaddr_in address;
    int listener = listening_socket(&address), near = socket(AF_INET, SOCK_STREAM, 0);
    CHECK_OK(connect(near, (struct sockaddr *)&address, sizeof(address)));
    int far = accept(listener, NULL, NULL);
    CHECK_GE(far, 0);
    CHECK_OK(close(listener));
    return (struct pair){near, far};
}

struct pair pipe_pair(void)
{
    int fds[2];
    CHECK_OK(pipe(fds));
    return (struct pair){fds[0], fds[1]};
}

void close_pair(struct pair pair)
{
    CHECK_OK(close(pair.near));
    CHECK_OK(close(pair.far));
}

void set_nonblocking(int fd)
{
    CHECK_OK(fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK));
}

void set_timeout_ms(int fd, int option, int ms)
{
    struct timeval timeout = {.tv_sec = ms / 1000, .tv_usec = ms % 1000 * 1000};
    CHECK_OK(setsockopt(fd, SOL_SOCKET, option, &timeout, sizeof(timeout)));
}

bthread_t spawn(void *(*function)(void *), void *argument)
{
    bthread_t id;
    CHECK_OK(bthread_start_background(&id, NULL, function, argument));
    return id;
}

void join(bthread_t id)
{
    CHECK_OK(bthread_join(id, NULL));
}

void run_bthreads(size_t count, void *(*function)(void *))
{
    bthread_t *ids = calloc(count, sizeof(*ids));
    CHECK(ids);
    for (size_t i = 0; i < count; i++)
        CHECK_OK(bthread_start_background(&ids[i], &BTHREAD_ATTR_SMALL, function, (void *)i));
    for (size_t i = 0; i < count; i++)
        join(ids[i]);
    free(ids);
}

static void *call_body(void *body)
{
    (*(void (**)(void))body)();
    return NULL;
}

void run_bthread(void (*body)(void))
{
    join(spawn(call_body, &body));
}

void use_workers(const char *count)
{
    CHECK_OK(bthread_configure("concurrency", count));
}

uint64_t counter(const char *name)
{
    uint64_t value;
    CHECK_OK(bthread_stat(name, BTHREAD_NODE_ANY, &value));
    return value;
}

bool uses_ring(void)
{
    return strcmp(bthread_io_backend(), "io_uring") == 0;
}

void await_in_flight(uint64_t count)
{
    WAIT_UNTIL((bthread_usleep(100), counter("io_inflight") >= count));
}

int count_threads(const char *prefix, void (*visit)(pid_t))
{
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(tasks));) {
        char path[PATH_MAX], name[32] = "";
        snprintf(path, sizeof(path), "%s/comm", entry->d_name);
        int fd = entry->d_name[0] == '.' ? -1 : openat(dirfd(tasks), path, O_RDONLY);
        if (fd < 0)
            continue;
        if (read(fd, name, sizeof(name) - 1) > 0 && strncmp(name, prefix, strlen(prefix)) == 0) {
            count++;
            if (visit)
                visit((pid_t)strtol(entry->d_name, NULL, 10));
        }
        close(fd);
    }
    closedir(tasks);
    return count;
}

int high_numbered(int fd)
{
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, 500);
    CHECK_GE(moved, 0);
    CHECK_OK(close(fd));
    return moved;
}
