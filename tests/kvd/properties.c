#include "kvd/properties.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "kvd-src/log.h"
#include "kvd-src/resp.h"
#include "support/support.h"

enum { SALT = 0x5a17, RECORDS_MAX = 64 };

/* An exact fit, so that AddressSanitizer sees a read past the end. */
static char *copy_of(const char *data, size_t size)
{
    char *copy = malloc(size ? size : 1);

    CHECK(copy != NULL);
    return memcpy(copy, data, size);
}

static void check_same(struct slice a, struct slice b)
{
    CHECK_EQ(a.size, b.size);
    CHECK_OK(memcmp(a.data, b.data, a.size));
}

static void check_round_trip(const struct command *command)
{
    static struct command again;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    CHECK(out != NULL);
    fprintf(out, "*%zu\r\n", command->count);
    for (size_t i = 0; i < command->count; i++) {
        fprintf(out, "$%zu\r\n", command->args[i].size);
        fwrite(command->args[i].data, 1, command->args[i].size, out);
        fputs("\r\n", out);
    }
    CHECK_OK(fclose(out));
    CHECK_EQ(resp_parse(text, size, &again), size);
    CHECK_EQ(again.count, command->count);
    for (size_t i = 0; i < command->count; i++)
        check_same(again.args[i], command->args[i]);
    free(text);
}

/* However the network cuts a command, the parser waits for the rest. */
static void check_incomplete(const char *input, size_t size)
{
    static struct command command;
    char *prefix = copy_of(input, size);

    CHECK_EQ(resp_parse(prefix, size, &command), 0);
    free(prefix);
}

void check_resp(const char *input, size_t size)
{
    static struct command command;
    ssize_t length;

    for (; (length = resp_parse(input, size, &command)) > 0; input += length, size -= length) {
        CHECK_LE(length, size);
        CHECK_LE(command.count, ARGS_MAX);
        for (struct slice *arg = command.args; arg < command.args + command.count; arg++)
            CHECK(arg->data >= input && arg->data + arg->size < input + length);
        check_round_trip(&command);
        check_incomplete(input, length - 1);
        check_incomplete(input, size % length);
    }
    if (length < 0)
        CHECK(command.error && !strpbrk(command.error, "\r\n"));
}

static void check_in_bounds(const char *data, size_t size)
{
    char *image = copy_of(data, size);
    struct log_reader reader = log_open(image, size, 0, 0);
    struct record record;

    log_drop_torn_tail(&reader);
    CHECK_LE(reader.size, size);
    while (log_next(&reader, &record))
        CHECK(record.key.data > image && record.value.data + record.value.size <= image + size);
    CHECK(reader.error ? reader.size == size : reader.at == reader.size);
    free(image);
}

/* A fuzzer does not guess checksums, so the input also goes behind a true header and frame. */
static void check_raw_log(const char *input, size_t size)
{
    struct log_header header = log_make_header(0, 0, SALT);
    size_t total = sizeof header + FRAME_HEADER + size;
    char *image = malloc(total);

    CHECK(image != NULL);
    check_in_bounds(input, size);
    memcpy(image, &header, sizeof header);
    memcpy(image + sizeof header + FRAME_HEADER, input, size);
    log_put_frame(image + sizeof header, FRAME_HEADER + size, sizeof header, SALT);
    check_in_bounds(image, total);
    log_put_frame(image + sizeof header, size ? (unsigned char)*input : 0, sizeof header, SALT);
    check_in_bounds(image, total);
    free(image);
}

struct built_log {
    char image[RECORDS_MAX * 128];
    struct record records[RECORDS_MAX];
    size_t size, count, last_frame, count_before_last_frame;
};

/* Each record takes two control bytes from the input, then its key and value. */
static void build_log(struct built_log *log, const char *input, const char *end)
{
    /* libFuzzer learns a fixed salt from the parser's comparisons, which no client can, and then
     * hides frames in values. parsers.c has that case. */
    uint32_t salt = checksum(input, end - input);
    struct log_header header = log_make_header(0, 0, salt);

    memcpy(log->image, &header, sizeof header);
    log->size = log->last_frame = sizeof header;
    log->count = log->count_before_last_frame = 0;
    while (log->count < RECORDS_MAX && end - input >= 2 + (input[0] & 15) + (input[1] & 63)) {
        struct slice key = {input + 2, input[0] & 15};
        struct slice value = {key.data + key.size, input[1] & 63};
        struct record record = {input[0] & 16 ? RECORD_DELETE : RECORD_SET, key, value};
        if (log->count == 0 || input[0] & 32) {
            log->last_frame = log->size;
            log->count_before_last_frame = log->count;
            log->size += FRAME_HEADER;
        }
        log_put_record(log->image + log->size, &record);
        log->size += record_size(&record);
        log_put_frame(log->image + log->last_frame, log->size - log->last_frame, log->last_frame,
                      salt);
        log->records[log->count++] = record;
        input = value.data + value.size;
        if (end - input < 2)
            break;
    }
}

/* How many records recovery would keep, or -1 if it would refuse. None is ever altered. */
static ssize_t recover(const struct built_log *log, size_t size)
{
    char *image = copy_of(log->image, size);
    struct log_reader reader = log_open(image, size, 0, 0);
    struct record record;
    ssize_t count = 0;

    log_drop_torn_tail(&reader);
    for (; log_next(&reader, &record); count++) {
        CHECK_LT(count, log->count);
        CHECK_EQ(record.type, log->records[count].type);
        check_same(record.key, log->records[count].key);
        check_same(record.value, log->records[count].value);
    }
    free(image);
    return reader.error ? -1 : count;
}

void check_log(const char *input, size_t size)
{
    static struct built_log log;
    uint16_t choice[2];

    check_raw_log(input, size);
    if (size < sizeof choice + 2)
        return;
    memcpy(choice, input, sizeof choice);
    build_log(&log, input + sizeof choice, input + size);
    CHECK_EQ(recover(&log, log.size), log.count);

    /* A cut or a changed byte in the last frame costs that frame; earlier, it is refused. */
    size_t at = choice[0] % log.size;
    if (at >= log.last_frame)
        CHECK_EQ(recover(&log, at), log.count_before_last_frame);
    log.image[at] ^= (char)(choice[1] % 255 + 1);
    CHECK_EQ(recover(&log, log.size),
             at >= log.last_frame ? (ssize_t)log.count_before_last_frame : -1);
}
