#include "scratch.h"

#include "isolate.h"
#include "samples.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

int scratch_open(const char *dir)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/bthread-bench.XXXXXX", dir) >= (int)sizeof path)
        isolate_fail("the scratch directory", ENAMETOOLONG);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        isolate_fail(dir, errno);
    unlink(path);
    return fd;
}

char *scratch_buffer(size_t size)
{
    void *memory = NULL;
    must(posix_memalign(&memory, (size_t)getpagesize(), size), "posix_memalign");
    char *buffer = (char *)memory;
    uint64_t seed = 1;
    for (size_t i = 0; i < size; i++)
        buffer[i] = (char)next_random(&seed);
    return buffer;
}

int scratch_open_filled(const char *dir)
{
    enum { CHUNK = 1 << 20 };
    int fd = scratch_open(dir);
    char *chunk = scratch_buffer(CHUNK);
    for (off_t offset = 0; offset < SCRATCH_BYTES; offset += CHUNK) {
        ssize_t written = pwrite(fd, chunk, CHUNK, offset);
        if (written != CHUNK)
            isolate_fail("filling the scratch file", written < 0 ? errno : ENOSPC);
    }
    free(chunk);
    return fd;
}

void allow_many_descriptors(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}
