/* A user's C program, which touches each layer: threads, timers, locks, I/O and nodes. */
#include <bthread/bthread.h>
#include <bthread/io.h>
#include <bthread/numa.h>

#include <stdio.h>
#include <unistd.h>

enum { WRITERS = 8 };

static bthread_mutex_t lock = BTHREAD_MUTEX_INITIALIZER;
static int pipe_ends[2];
static int written;

static void *write_a_byte(void *arg)
{
    bthread_mutex_lock(&lock);
    if (bthread_usleep(100) == 0 && bthread_write(pipe_ends[1], "x", 1) == 1)
        written++;
    bthread_mutex_unlock(&lock);
    return arg;
}

int main(void)
{
    bthread_t writers[WRITERS];
    char bytes[WRITERS];

    if (pipe(pipe_ends) != 0)
        return 1;
    for (int i = 0; i < WRITERS; i++) {
        if (bthread_start_background(&writers[i], NULL, write_a_byte, NULL) != 0)
            return 1;
    }
    for (int i = 0; i < WRITERS; i++)
        bthread_join(writers[i], NULL);

    if (written != WRITERS || bthread_read(pipe_ends[0], bytes, WRITERS) != WRITERS ||
        bthread_numa_nodes(NULL, 0) < 1)
        return 1;
    puts("ok");
    return 0;
}
