/* Files, sockets and threads for the I/O tests. All of it checks for failure itself. */
#ifndef TESTS_IO_FIXTURE_H
#define TESTS_IO_FIXTURE_H

#include "support/support.h"

#include <bthread/bthread.h>
#include <bthread/io.h>
#include <netinet/in.h>
#include <string.h>
#include <unistd.h>

enum { BLOCK = 4096, KIB = 1024, MIB = 1024 * 1024 };

/* Makes a fresh directory the current one. leave_scratch removes it with all that it holds. */
void enter_scratch(void);
void leave_scratch(void);

/* The byte that belongs at an offset of a patterned file or stream. */
unsigned char pattern_at(size_t offset);
void fill_pattern(void *buffer, size_t size, size_t offset);
bool has_pattern(const void *buffer, size_t size, size_t offset);
/* Page-aligned and patterned; for free(). */
char *pattern_buffer(size_t size);

/* An unnamed file of `size` patterned bytes, open for reading and writing with more flags. */
int pattern_file(size_t size, int flags);
/* Drops a range from the page cache; a length of 0 reaches to the end. */
void evict(int fd, off_t offset, off_t length);
/* Whether the scratch directory lies on a disk, with O_DIRECT and a cache that can be dropped. */
bool scratch_is_on_disk(void);

struct pair {
    int near, far;
};

struct pair unix_pair(int type);
struct pair tcp_pair(void);
struct pair pipe_pair(void); /* near reads */
void close_pair(struct pair pair);
/* Bound to a free port of the loopback address. */
int bound_socket(int type, struct sockaddr_in *address);
int listening_socket(struct sockaddr_in *address);
void set_nonblocking(int fd);
void set_timeout_ms(int fd, int option, int ms);

bthread_t spawn(void *(*function)(void *), void *argument);
void join(bthread_t id);
/* Runs `count` small bthreads, giving each its index, and joins them. */
void run_bthreads(size_t count, void *(*function)(void *));
void run_bthread(void (*body)(void));
void use_workers(const char *count);

uint64_t counter(const char *name);
bool uses_ring(void);
/* Parks or sleeps until that many requests are in flight. */
void await_in_flight(uint64_t count);
/* The process's threads whose name starts so. Calls `visit`, if given, with the id of each. */
int count_threads(const char *prefix, void (*visit)(pid_t));

/* Moves a descriptor to a number that no other thread will be given once it is closed. */
int high_numbered(int fd);

#endif
