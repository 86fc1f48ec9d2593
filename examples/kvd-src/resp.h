/* Requests in RESP, the protocol of Redis. Parses memory and does no I/O. */
#ifndef KVD_RESP_H
#define KVD_RESP_H

#include <sys/types.h>

#include "slice.h"

enum { ARGS_MAX = 4096, INLINE_MAX = 64 << 10, COMMAND_MAX = 8 << 20 };

struct command {
    const char *error;
    size_t count; /* 0 for a blank line */
    struct slice args[ARGS_MAX];
};

/* Parses the first command; its arguments point into the input. Returns its length, 0 if more
 * input is needed (never from COMMAND_MAX bytes), or -1 with command->error set. */
ssize_t resp_parse(const char *input, size_t size, struct command *command);

#endif
