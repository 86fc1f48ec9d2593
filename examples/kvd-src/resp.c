#include "resp.h"

#include <string.h>

enum { DIGITS_MAX = 10 };

static ssize_t reject(struct command *command, const char *why)
{
    command->error = why;
    return -1;
}

/* Parses a line such as "$12\r\n". Returns as resp_parse does. */
static ssize_t parse_length(const char *input, size_t size, size_t *length, struct command *command)
{
    size_t at = 1;

    for (*length = 0; at < size && at <= DIGITS_MAX && input[at] >= '0' && input[at] <= '9'; at++)
        *length = *length * 10 + (size_t)(input[at] - '0');
    if (at + 2 > size)
        return 0;
    if (at == 1 || memcmp(input + at, "\r\n", 2) != 0)
        return reject(command, "invalid length");
    return (ssize_t)at + 2;
}

/* "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n", as client libraries send it. */
static ssize_t parse_array(const char *input, size_t size, struct command *command)
{
    ssize_t step = parse_length(input, size, &command->count, command);
    if (step <= 0)
        return step;
    if (command->count > ARGS_MAX)
        return reject(command, "more than 4096 arguments");

    size_t at = (size_t)step;
    for (struct slice *arg = command->args; arg < command->args + command->count; arg++) {
        if (at < size && input[at] != '$')
            return reject(command, "expected '$'");
        if ((step = parse_length(input + at, size - at, &arg->size, command)) <= 0)
            return step;
        if (arg->size > VALUE_MAX)
            return reject(command, "argument is longer than 4 MiB");
        arg->data = input + at + step;
        at += (size_t)step + arg->size + 2;
        if (at > size)
            return 0;
        if (memcmp(input + at - 2, "\r\n", 2) != 0)
            return reject(command, "argument is longer than its stated length");
    }
    return (ssize_t)at;
}

static int is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

/* "SET k 'a b'\n", as people type it. */
static ssize_t parse_inline(const char *input, size_t size, struct command *command)
{
    const char *end = memchr(input, '\n', size < INLINE_MAX ? size : INLINE_MAX);
    if (!end)
        return size < INLINE_MAX ? 0 : reject(command, "inline command is longer than 64 KiB");

    command->count = 0;
    for (const char *at = input; at < end; at++) {
        if (is_blank(*at))
            continue;
        if (command->count == ARGS_MAX)
            return reject(command, "more than 4096 arguments");
        const char *start = at;
        if (*at == '"' || *at == '\'') {
            start++;
            at = memchr(start, *at, (size_t)(end - start));
            if (!at || !is_blank(at[1]))
                return reject(command, "unbalanced quotes");
            if (*at == '"' && memchr(start, '\\', (size_t)(at - start)))
                return reject(command, "inline commands take no backslash escapes");
        } else {
            while (!is_blank(*at))
                at++;
        }
        command->args[command->count++] = (struct slice){start, (size_t)(at - start)};
    }
    return end + 1 - input;
}

ssize_t resp_parse(const char *input, size_t size, struct command *command)
{
    if (size == 0)
        return 0;
    if (size > COMMAND_MAX)
        size = COMMAND_MAX;
    ssize_t length = (*input == '*' ? parse_array : parse_inline)(input, size, command);
    if (length == 0 && size == COMMAND_MAX)
        return reject(command, "command is longer than 8 MiB");
    return length;
}
