/*
 * The format of a log file. Encodes and parses memory and does no I/O.
 *
 * A file is a header, then frames. A frame holds the records of one commit, and is written only
 * once all before it is durable. So a crash can tear the last frame alone, and a bad frame with
 * another behind it is damage. An empty frame, a seal, ends every finished file.
 */
#ifndef KVD_LOG_H
#define KVD_LOG_H

#include <stdbool.h>
#include <stdint.h>

#include "slice.h"

enum { FORMAT_VERSION = 1, FRAME_HEADER = 12, RECORD_HEADER = 12 };
enum { FRAME_MAX = FRAME_HEADER + RECORD_HEADER + KEY_MAX + VALUE_MAX };
enum record_type { RECORD_SET = 1, RECORD_DELETE };

struct log_header {
    char magic[8];
    uint32_t version, shard, number;
    uint32_t salt; /* random, so that no value can pass for a frame */
    uint32_t crc;
};

struct record {
    enum record_type type;
    struct slice key, value;
};

struct log_reader {
    const char *data, *error;
    size_t size;
    size_t at;                     /* just after the last record read, or where the error is */
    size_t frame_start, frame_end; /* of the frame that holds `at` */
    uint32_t salt;
    bool sealed; /* the last frame read was empty */
};

uint32_t checksum(const void *data, size_t size);

static inline size_t record_size(const struct record *record)
{
    return RECORD_HEADER + record->key.size + record->value.size;
}

struct log_header log_make_header(uint32_t shard, uint32_t number, uint32_t salt);
/* Fills in the header of a frame of `size` bytes in all, which will lie at `offset` of its file. */
void log_put_frame(char *frame, size_t size, size_t offset, uint32_t salt);
void log_put_record(char *out, const struct record *record);
/* False unless a whole record with the right checksum starts at `data`. */
bool log_get_record(const char *data, size_t size, struct record *record);

/* Starts on the image of a whole file. A bad header sets the reader's error. */
struct log_reader log_open(const char *data, size_t size, uint32_t shard, uint32_t number);
/* False at the end and on an error. */
bool log_next(struct log_reader *reader, struct record *record);
/* Shrinks reader->size to leave out a torn tail. Damage stays in, for log_next to report. */
void log_drop_torn_tail(struct log_reader *reader);

#endif
