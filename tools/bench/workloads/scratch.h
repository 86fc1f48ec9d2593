/* Scratch files, which have no name and so cannot be left behind. */
#ifndef BENCH_SCRATCH_H
#define BENCH_SCRATCH_H

#include <stddef.h>

enum { SCRATCH_BYTES = 32 << 20 };

int scratch_open(const char *dir);

/* SCRATCH_BYTES of data, in the page cache. */
int scratch_open_filled(const char *dir);

/* Page-aligned, and filled with random bytes. */
char *scratch_buffer(size_t size);

/* Raises the soft limit on descriptors to the hard one. */
void allow_many_descriptors(void);

#endif
