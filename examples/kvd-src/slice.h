/* Keys and values: borrowed bytes, and how long they may be. */
#ifndef KVD_SLICE_H
#define KVD_SLICE_H

#include <stddef.h>

enum { KEY_MAX = 4 << 10, VALUE_MAX = 4 << 20 };

struct slice {
    const char *data;
    size_t size;
};

#endif
