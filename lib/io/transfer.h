/* The read and write calls, on any kind of descriptor. */
#ifndef BTU_IO_TRANSFER_H
#define BTU_IO_TRANSFER_H

#include "io/cursor.h"
#include "io/stream.h"

enum { AT_POSITION = -1 };

/* What preadv2 or pwritev2 does. */
long btu_transfer(struct access *access, enum direction direction, const struct iovec *vector,
                  size_t count, off_t offset, int flags);

#endif
