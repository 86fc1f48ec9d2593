#include "log.h"

#include <string.h>
#include <zlib.h>

#define LOG_MAGIC "kvd-log\n"
#define FRAME_MAGIC "kvdF"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "structs go to disk as they are");

struct frame_header {
    char magic[4];
    uint32_t size; /* with this header */
    uint32_t crc;  /* of the file's salt, the frame's offset and its size */
};

struct record_header {
    uint32_t crc; /* of the rest of the record */
    uint16_t type, key_size;
    uint32_t value_size;
};

uint32_t checksum(const void *data, size_t size)
{
    return (uint32_t)crc32_z(0, data, size);
}

struct log_header log_make_header(uint32_t shard, uint32_t number, uint32_t salt)
{
    struct log_header header = {LOG_MAGIC, FORMAT_VERSION, shard, number, salt, 0};

    header.crc = checksum(&header, offsetof(struct log_header, crc));
    return header;
}

void log_put_frame(char *frame, size_t size, size_t offset, uint32_t salt)
{
    uint32_t covered[] = {salt, (uint32_t)offset, (uint32_t)size};
    struct frame_header header = {FRAME_MAGIC, (uint32_t)size, checksum(covered, sizeof covered)};

    memcpy(frame, &header, FRAME_HEADER);
}

void log_put_record(char *out, const struct record *record)
{
    struct record_header header = {0, record->type, record->key.size, record->value.size};

    memcpy(out, &header, RECORD_HEADER);
    memcpy(out + RECORD_HEADER, record->key.data, record->key.size);
    memcpy(out + RECORD_HEADER + record->key.size, record->value.data, record->value.size);
    header.crc = checksum(out + sizeof header.crc, record_size(record) - sizeof header.crc);
    memcpy(out, &header.crc, sizeof header.crc);
}

bool log_get_record(const char *data, size_t size, struct record *record)
{
    struct record_header header;

    if (size < RECORD_HEADER)
        return false;
    memcpy(&header, data, RECORD_HEADER);
    if ((header.type != RECORD_SET && header.type != RECORD_DELETE) || header.key_size > KEY_MAX ||
        header.value_size > VALUE_MAX || header.key_size + header.value_size > size - RECORD_HEADER)
        return false;
    record->type = header.type;
    record->key = (struct slice){data + RECORD_HEADER, header.key_size};
    record->value = (struct slice){record->key.data + header.key_size, header.value_size};
    return header.crc ==
           checksum(data + sizeof header.crc, record_size(record) - sizeof header.crc);
}

struct log_reader log_open(const char *data, size_t size, uint32_t shard, uint32_t number)
{
    struct log_reader reader = {.data = data, .size = size};
    struct log_header header = {0};

    if (size >= sizeof header)
        memcpy(&header, data, sizeof header);
    struct log_header expected = log_make_header(shard, number, header.salt);
    if (memcmp(header.magic, LOG_MAGIC, sizeof header.magic) != 0)
        reader.error = "not a kvd log";
    else if (header.version != FORMAT_VERSION)
        reader.error = "unknown format version";
    else if (memcmp(&header, &expected, sizeof header) != 0)
        reader.error = "damaged header, or a renamed file";
    else
        reader.at = reader.frame_end = sizeof header;
    reader.salt = header.salt;
    return reader;
}

/* The size that the frame at `offset` states, or 0 if no frame starts there. */
static size_t frame_size_at(const struct log_reader *reader, size_t offset)
{
    const char *data = reader->data + offset;
    struct frame_header header;
    char expected[FRAME_HEADER];

    if (reader->size - offset < FRAME_HEADER || memcmp(data, FRAME_MAGIC, sizeof header.magic) != 0)
        return 0;
    memcpy(&header, data, FRAME_HEADER);
    log_put_frame(expected, header.size, offset, reader->salt);
    return header.size >= FRAME_HEADER && !memcmp(data, expected, FRAME_HEADER) ? header.size : 0;
}

bool log_next(struct log_reader *reader, struct record *record)
{
    if (reader->error)
        return false;
    while (reader->at == reader->frame_end) {
        if (reader->at == reader->size)
            return false;
        reader->frame_start = reader->at;
        size_t size = frame_size_at(reader, reader->at);
        if (size == 0 || size > reader->size - reader->at) {
            reader->error = "damaged frame";
            return false;
        }
        reader->sealed = size == FRAME_HEADER;
        reader->frame_end = reader->at + size;
        reader->at += FRAME_HEADER;
    }
    if (!log_get_record(reader->data + reader->at, reader->frame_end - reader->at, record)) {
        reader->error = "damaged record";
        return false;
    }
    reader->at += record_size(record);
    return true;
}

void log_drop_torn_tail(struct log_reader *reader)
{
    struct log_reader ahead = *reader;
    struct record record;

    while (log_next(&ahead, &record))
        continue;
    if (reader->error || !ahead.error)
        return;
    for (size_t offset = ahead.frame_start + 1; offset < reader->size; offset++)
        if (frame_size_at(reader, offset))
            return;
    reader->size = ahead.frame_start;
}
