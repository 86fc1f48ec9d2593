#include "base/settings_parse.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Not tolower: in a Turkish locale "PIN" would stop matching "pin". */
static int fold(char letter)
{
    if (letter >= 'A' && letter <= 'Z')
        return letter - 'A' + 'a';
    return letter == '-' ? '_' : letter;
}

bool btu_parse_word(const char *text, const char *word)
{
    for (text = skip_spaces(text); *word; text++, word++) {
        if (fold(*text) != fold(*word))
            return false;
    }
    return *skip_spaces(text) == '\0';
}

/* Consumes a decimal number and the spaces around it. */
static bool take_number(const char **text, uint64_t *number)
{
    const char *next = skip_spaces(*text);
    if (!isdigit((unsigned char)*next))
        return false;
    for (*number = 0; isdigit((unsigned char)*next); next++) {
        if (__builtin_mul_overflow(*number, 10, number) ||
            __builtin_add_overflow(*number, *next - '0', number))
            return false;
    }
    *text = skip_spaces(next);
    return true;
}

bool btu_parse_count(const char *text, uint64_t *count)
{
    return take_number(&text, count) && *text == '\0';
}

bool btu_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "kmg";
    if (!take_number(&text, bytes))
        return false;
    const char *unit = *text ? strchr(units, fold(*text)) : NULL;
    if (unit) {
        if (__builtin_mul_overflow(*bytes, UINT64_C(1024) << (10 * (unit - units)), bytes))
            return false;
        if (btu_parse_word(++text, "ib"))
            return true;
    }
    return btu_parse_word(text, "") || btu_parse_word(text, "b");
}

static bool take_cpu_range(const char **text, cpu_set_t *cpus)
{
    uint64_t first;
    if (!take_number(text, &first))
        return false;
    uint64_t last = first;
    if (**text == '-') {
        ++*text;
        if (!take_number(text, &last))
            return false;
    }
    if (first > last || last >= CPU_SETSIZE)
        return false;
    for (uint64_t cpu = first; cpu <= last; cpu++)
        CPU_SET(cpu, cpus);
    return true;
}

int btu_parse_cpu_lists(const char *text, cpu_set_t lists[MAX_NODES])
{
    int count = 0;
    for (text = skip_spaces(text); *text; count++) {
        if (count == MAX_NODES)
            return -1;
        CPU_ZERO(&lists[count]);
        for (;; text++) {
            if (!take_cpu_range(&text, &lists[count]))
                return -1;
            if (*text != ',')
                break;
        }
        if (*text == ';')
            text = skip_spaces(text + 1);
        else if (*text)
            return -1;
    }
    return count;
}

void btu_allowed_cpus(cpu_set_t *cpus)
{
    /* The kernel refuses a mask narrower than its own, which may have 8,192 bits. */
    cpu_set_t wide[8];
    if (sched_getaffinity(getpid(), sizeof wide, wide) == 0 && CPU_COUNT(&wide[0]) > 0) {
        *cpus = wide[0];
        return;
    }
    CPU_ZERO(cpus);
    CPU_SET(0, cpus);
    for (long cpu = sysconf(_SC_NPROCESSORS_ONLN) - 1; cpu > 0; cpu--)
        CPU_SET(cpu, cpus);
}
