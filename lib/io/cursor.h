/* Progress through a caller's iovecs, which are neither changed nor copied. */
#ifndef BTU_IO_CURSOR_H
#define BTU_IO_CURSOR_H

#include "base/compiler.h"

#include <limits.h>
#include <sys/uio.h>

/* The most that the kernel moves in one call. */
enum { TRANSFER_MAX = INT_MAX & ~4095 };

struct cursor {
    const struct iovec *vector; /* what to move next: the rest of one element, or of the array */
    size_t count;
    size_t done, total;
    const struct iovec *element, *end;
    struct iovec partial;
};

/* False if the kernel will refuse these iovecs without waiting. */
static inline bool cursor_init(struct cursor *cursor, const struct iovec *vector, size_t count)
{
    *cursor = (struct cursor){.vector = vector, .count = count, .element = vector, .end = vector};
    if (count == 0)
        return true;
    if (!vector || count > IOV_MAX)
        return false;
    cursor->end = vector + count;
    for (size_t i = 0; i < count; i++) {
        if (vector[i].iov_len > SSIZE_MAX)
            return false;
        cursor->total = min_u64(cursor->total + vector[i].iov_len, TRANSFER_MAX);
    }
    return true;
}

/* Takes a call's result. Returns whether it moved something and there is more to move. */
static inline bool cursor_advance(struct cursor *cursor, long moved)
{
    if (moved <= 0)
        return false;
    cursor->done += (size_t)moved;
    if (cursor->done >= cursor->total)
        return false;
    size_t into = (size_t)moved;
    if (cursor->vector == &cursor->partial)
        into += cursor->element->iov_len - cursor->partial.iov_len;
    for (; into >= cursor->element->iov_len; cursor->element++)
        into -= cursor->element->iov_len;
    cursor->partial =
        (struct iovec){(char *)cursor->element->iov_base + into, cursor->element->iov_len - into};
    cursor->vector = into ? &cursor->partial : cursor->element;
    cursor->count = into ? 1 : (size_t)(cursor->end - cursor->element);
    return true;
}

/* An error after some progress is the next call's to report. */
static inline long cursor_result(const struct cursor *cursor, long last_result)
{
    return cursor->done ? (long)cursor->done : last_result;
}

#endif
