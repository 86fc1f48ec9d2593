/* The two parsers, on memory alone. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "kvd-src/log.h"
#include "kvd-src/resp.h"
#include "kvd/properties.h"
#include "support/support.h"

TestSuite(parsers, .timeout = 60);

static struct command command;

/* The arguments with a bar after each, or the error, or "more". */
static const char *parsed(const char *input)
{
    static char text[256];
    ssize_t length = resp_parse(input, strlen(input), &command);
    int used = 0;

    check_resp(input, strlen(input));
    if (length <= 0)
        return length ? command.error : "more";
    text[0] = '\0';
    for (size_t i = 0; i < command.count; i++)
        used += sprintf(text + used, "%.*s|", (int)command.args[i].size, command.args[i].data);
    return text;
}

Test(parsers, resp_cases)
{
    static const char *const cases[][2] = {
        {"*2\r\n$3\r\nGET\r\n$0\r\n\r\n", "GET||"},
        {"*1\r\n$4\r\n\r\n\r\n\r\n", "\r\n\r\n|"},
        {"*0\r\n", ""},
        {"\r\n", ""},
        {" set\tk  v \r\n", "set|k|v|"},
        {"SET 'a \\b' \"it's\" ''\n", "SET|a \\b|it's||"},
        {"GET k", "more"},
        {"*1\r\n$4194304\r\n", "more"},
        {"*1\r\n$4194305\r\n", "argument is longer than 4 MiB"},
        {"*4097\r\n", "more than 4096 arguments"},
        {"*-1\r\n", "invalid length"},
        {"*\r\n", "invalid length"},
        {"*1\n$1\n", "invalid length"},
        {"*1\r\n$-1\r\n", "invalid length"},
        {"*1\r\n$18446744073709551617\r\na\r\n", "invalid length"},
        {"*1\r\n:1\r\n", "expected '$'"},
        {"*1\r\n$1\r\nab\r\n", "argument is longer than its stated length"},
        {"GET \"k\n", "unbalanced quotes"},
        {"GET 'a'b\n", "unbalanced quotes"},
        {"GET \"a\\n\"\n", "inline commands take no backslash escapes"},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        cr_expect_str_eq(parsed(cases[i][0]), cases[i][1], "case %zu", i);
}

Test(parsers, resp_never_asks_for_unbounded_input)
{
    static char input[COMMAND_MAX + 64];

    memset(input, 'x', INLINE_MAX);
    cr_assert_str_eq(parsed(input), "inline command is longer than 64 KiB");

    for (size_t i = 0; i <= ARGS_MAX; i++)
        input[2 * i + 1] = i < ARGS_MAX ? ' ' : '\n';
    cr_assert_str_eq(parsed(input), "more than 4096 arguments");

    size_t at = sprintf(input, "*3\r\n$%d\r\n", VALUE_MAX) + VALUE_MAX;
    sprintf(input + at, "\r\n$%d\r\n", VALUE_MAX);
    CHECK_EQ(resp_parse(input, COMMAND_MAX - 1, &command), 0);
    CHECK_EQ(resp_parse(input, COMMAND_MAX, &command), -1);
}

Test(parsers, resp_properties_hold_for_mutated_commands)
{
    static const char sample[] = "*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$10\r\n0123456789\r\n"
                                 "get 'a b' \"c\"\r\n*1\r\n$0\r\n\r\n";
    rng_t rng = rng_stream(0);

    for (int round = 0; round < 5000; round++) {
        char input[sizeof sample];
        memcpy(input, sample, sizeof sample);
        for (uint64_t changes = rng_below(&rng, 4); changes > 0; changes--)
            input[rng_below(&rng, sizeof input)] = sample[rng_below(&rng, sizeof sample)];
        check_resp(input, rng_below(&rng, sizeof input));
    }
}

Test(parsers, log_properties_hold_for_random_logs)
{
    rng_t rng = rng_stream(0);

    for (int round = 0; round < 3000; round++) {
        uint64_t input[40];
        for (size_t i = 0; i < sizeof input / sizeof *input; i++)
            input[i] = rng_next(&rng);
        check_log((char *)input, rng_below(&rng, sizeof input));
    }
}

/* Logs written today must open tomorrow. The bytes follow docs/storage-engine.md. */
Test(parsers, log_format_is_stable)
{
    static const char image[] = "kvd-log\12\1\0\0\0\2\0\0\0\3\0\0\0\4\0\0\0\273pp\230"
                                "kvdF\57\0\0\0\34f\226\253"
                                "\200\244f\5\1\0\3\0\5\0\0\0keyvalue"
                                "SF\267\177\2\0\3\0\0\0\0\0key"
                                "kvdF\14\0\0\0\23\234\362F";
    struct log_reader reader = log_open(image, sizeof image - 1, 2, 3);
    struct record record;

    CHECK(log_next(&reader, &record));
    CHECK(record.type == RECORD_SET && record.key.size == 3 && record.value.size == 5);
    CHECK_OK(memcmp(record.key.data, "keyvalue", 8));
    CHECK(log_next(&reader, &record));
    CHECK(record.type == RECORD_DELETE && record.key.size == 3);
    CHECK(!log_next(&reader, &record) && !reader.error && reader.sealed);
    CHECK(log_open(image, sizeof image - 1, 2, 4).error != NULL);
}

/* Found by fuzzing: with the file's own salt, a value can turn a torn tail into a refusal. */
Test(parsers, log_inside_a_torn_value_is_not_a_later_frame)
{
    struct log_header header = log_make_header(0, 0, 1);
    size_t value_at = sizeof header + FRAME_HEADER + RECORD_HEADER;
    char image[128] = "";

    memcpy(image, &header, sizeof header);
    for (uint32_t salt = 1; salt <= 2; salt++) {
        log_put_frame(image + value_at, FRAME_HEADER, value_at, salt);
        struct log_reader reader = log_open(image, sizeof image, 0, 0);
        log_drop_torn_tail(&reader);
        CHECK_EQ(reader.size, salt == 1 ? sizeof image : sizeof header);
    }
}
