#include "base/settings.h"

#include "base/compiler.h"
#include "base/settings_parse.h"

#include <bthread/bthread.h>
#include <bthread/errno.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PREFIX "BTHREAD_"

enum kind { KIND_COUNT, KIND_SIZE, KIND_CHOICE, KIND_CPU_LISTS };

struct setting {
    const char *variable;
    const char *accepts;
    const char *fallback; /* the default, as it would be typed */
    size_t offset;
    enum kind kind;
    int min, max;
    const char *words[4]; /* words[i] is another way to write the value i */
};

enum {
    ROW_CONCURRENCY,
    ROW_MIN_CONCURRENCY,
    ROW_MAX_SPARES,
    ROW_TAGS,
    ROW_PIN,
    ROW_TOPOLOGY,
    ROW_IO,
    ROW_STACK_SMALL,
    ROW_STACK_NORMAL,
    ROW_STACK_LARGE,
    ROWS
};

#define FIELD(name) offsetof(struct settings, name)
#define STACK_SETTING(name, fallback, index)                                                       \
    {                                                                                              \
        PREFIX "STACK_SIZE_" name, "a size from 16K to 1G", fallback, FIELD(stack_size[index]),    \
            KIND_SIZE, .min = MIN_STACK_SIZE, .max = MAX_STACK_SIZE                                \
    }

static const struct setting table[ROWS] = {
    [ROW_CONCURRENCY] = {PREFIX "CONCURRENCY", "1-1024, or auto", "auto", FIELD(concurrency),
                         KIND_COUNT, 1, MAX_CONCURRENCY, .words = {"auto"}},
    [ROW_MIN_CONCURRENCY] = {PREFIX "MIN_CONCURRENCY", "0-1024, or off", "off",
                             FIELD(min_concurrency), KIND_COUNT, 0, MAX_CONCURRENCY,
                             .words = {"off"}},
    [ROW_MAX_SPARES] = {PREFIX "MAX_SPARES", "0-1024, for each tag", "256", FIELD(max_spares),
                        KIND_COUNT, .max = MAX_CONCURRENCY},
    [ROW_TAGS] = {PREFIX "TAGS", "1-64", "1", FIELD(tags), KIND_COUNT, .min = 1, .max = MAX_TAGS},
    [ROW_PIN] = {PREFIX "PIN", "node, cpu or none", "node", FIELD(pin), KIND_CHOICE,
                 .words = {[PIN_NODE] = "node", [PIN_CPU] = "cpu", [PIN_NONE] = "none"}},
    [ROW_TOPOLOGY] = {PREFIX "TOPOLOGY",
                      "up to 64 CPU lists such as 0-3;4-7, with a CPU that the process may use", "",
                      FIELD(topology), .kind = KIND_CPU_LISTS},
    [ROW_IO] = {PREFIX "IO", "auto, io_uring or threads", "auto", FIELD(io), KIND_CHOICE,
                .words = {[IO_AUTO] = "auto", [IO_URING] = "io_uring", [IO_THREADS] = "threads"}},
    [ROW_STACK_SMALL] = STACK_SETTING("SMALL", "32K", 0),
    [ROW_STACK_NORMAL] = STACK_SETTING("NORMAL", "1M", 1),
    [ROW_STACK_LARGE] = STACK_SETTING("LARGE", "8M", 2),
};

_Static_assert(sizeof(enum pin_mode) == sizeof(int) && sizeof(enum io_mode) == sizeof(int),
               "choices are stored as int");

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct settings current;
static atomic_bool frozen;
static struct {
    bool configured; /* by a call, which outranks the environment */
    bool fixed;
    bool complained;
} rows[ROWS];

static const char *name_of(const struct setting *setting)
{
    return setting->variable + strlen(PREFIX);
}

static void *field_of(const struct setting *setting)
{
    return (char *)&current + setting->offset;
}

/* Readers take no lock, so reading an unchanged environment again must write nothing. */
static void store(const struct setting *setting, const void *value, size_t size)
{
    if (memcmp(field_of(setting), value, size) != 0)
        memcpy(field_of(setting), value, size);
}

static bool in_range(const struct setting *setting, uint64_t value)
{
    return value >= (uint64_t)setting->min && value <= (uint64_t)setting->max;
}

static bool is_usable_topology(const char *text)
{
    cpu_set_t lists[MAX_NODES];
    int count = btu_parse_cpu_lists(text, lists);
    if (count <= 0)
        return count == 0;
    cpu_set_t allowed;
    btu_allowed_cpus(&allowed);
    for (int i = 0; i < count; i++) {
        CPU_AND(&lists[i], &lists[i], &allowed);
        if (CPU_COUNT(&lists[i]) > 0)
            return true;
    }
    return false;
}

/* A bad value changes nothing. */
static bool assign(const struct setting *setting, const char *text)
{
    for (int i = 0; setting->words[i]; i++) {
        if (btu_parse_word(text, setting->words[i])) {
            store(setting, &i, sizeof i);
            return true;
        }
    }
    uint64_t value;
    if (setting->kind == KIND_COUNT && btu_parse_count(text, &value) && in_range(setting, value))
        store(setting, &(int){(int)value}, sizeof(int));
    else if (setting->kind == KIND_SIZE && btu_parse_size(text, &value) && in_range(setting, value))
        store(setting, &(size_t){value}, sizeof(size_t));
    else if (setting->kind == KIND_CPU_LISTS && strlen(text) < SETTING_TEXT_SIZE &&
             is_usable_topology(text))
        store(setting, text, strlen(text) + 1);
    else
        return false;
    return true;
}

/* How much of a user's text fits a one-line message. */
static int quotable(const char *text)
{
    size_t length = strcspn(text, "\r\n");
    return length < 80 ? (int)length : 80;
}

static void complain(const char *name, const struct setting *setting, const char *text)
{
    (void)fprintf(stderr, "bthread: bad value \"%.*s\" for %s, which accepts %s\n", quotable(text),
                  text, name, setting->accepts);
}

/* Returns whether every value was good. */
static bool read_environment(bool loudly)
{
    bool good = true;
    for (size_t row = 0; row < ROWS; row++) {
        const struct setting *setting = &table[row];
        if (rows[row].configured)
            continue;
        const char *text = getenv(setting->variable);
        if (!text || btu_parse_word(text, ""))
            text = setting->fallback;
        if (rows[row].fixed || assign(setting, text))
            continue;
        good = false;
        assign(setting, setting->fallback);
        if (loudly && !rows[row].complained) {
            rows[row].complained = true;
            complain(setting->variable, setting, text);
        }
    }
    return good;
}

void btu_settings_lock(void)
{
    pthread_mutex_lock(&lock);
}

void btu_settings_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

int btu_settings_freeze(void)
{
    btu_settings_lock();
    if (!frozen)
        frozen = read_environment(true);
    int error = frozen ? 0 : EINVAL;
    btu_settings_unlock();
    return error;
}

const struct settings *btu_settings(void)
{
    if (!load_acquire(&frozen)) {
        btu_settings_lock();
        if (!frozen)
            read_environment(false);
        btu_settings_unlock();
    }
    return &current;
}

const char *btu_settings_freeze_topology(void)
{
    const struct setting *setting = &table[ROW_TOPOLOGY];
    btu_settings_lock();
    if (!frozen && !rows[ROW_TOPOLOGY].configured) {
        /* A bad value stays open, so that starting the runtime still reports it. */
        const char *text = getenv(setting->variable);
        rows[ROW_TOPOLOGY].fixed = assign(setting, text ? text : setting->fallback);
    } else {
        rows[ROW_TOPOLOGY].fixed = true;
    }
    btu_settings_unlock();
    return current.topology;
}

static int configure(size_t row, const char *text)
{
    int error = 0;
    btu_settings_lock();
    if (frozen || rows[row].fixed)
        error = EBUSY;
    else if (assign(&table[row], text))
        rows[row].configured = true;
    else
        error = EINVAL;
    btu_settings_unlock();
    return error;
}

int btu_settings_set_concurrency(int concurrency)
{
    char text[16];
    (void)snprintf(text, sizeof text, "%d", concurrency);
    return configure(ROW_CONCURRENCY, text);
}

static void complain_of_name(const char *name)
{
    char names[256];
    size_t length = 0;
    for (size_t row = 0; row < ROWS && length < sizeof names; row++)
        length += (size_t)snprintf(names + length, sizeof names - length, "%s%s", row ? ", " : "",
                                   name_of(&table[row]));
    (void)fprintf(stderr, "bthread: no setting is named \"%.*s\"; there are %s\n", quotable(name),
                  name, names);
}

BTU_API int bthread_configure(const char *name, const char *value)
{
    if (!name || !value)
        return EINVAL;
    for (size_t row = 0; row < ROWS; row++) {
        const struct setting *setting = &table[row];
        if (!btu_parse_word(name, name_of(setting)) && !btu_parse_word(name, setting->variable))
            continue;
        int error = configure(row, value);
        if (error == EINVAL)
            complain(name_of(setting), setting, value);
        return error;
    }
    complain_of_name(name);
    return EINVAL;
}

static void format_size(size_t size, char *text)
{
    static const char *const units[] = {"", "K", "M", "G"};
    size_t unit = 0;
    for (; unit < 3 && size % 1024 == 0; unit++)
        size /= 1024;
    (void)snprintf(text, SETTING_TEXT_SIZE, "%zu%s", size, units[unit]);
}

static void format_value(const struct setting *setting, char *text)
{
    const void *field = field_of(setting);
    if (setting->kind == KIND_SIZE) {
        format_size(*(const size_t *)field, text);
    } else if (setting->kind == KIND_CPU_LISTS) {
        memcpy(text, field, SETTING_TEXT_SIZE);
    } else {
        int value = *(const int *)field;
        if (setting->kind == KIND_CHOICE || (value == 0 && setting->words[0]))
            (void)snprintf(text, SETTING_TEXT_SIZE, "%s", setting->words[value]);
        else
            (void)snprintf(text, SETTING_TEXT_SIZE, "%d", value);
    }
}

bool btu_settings_report(size_t row, struct setting_report *report)
{
    if (row >= ROWS)
        return false;
    btu_settings();
    report->name = name_of(&table[row]);
    report->accepts = table[row].accepts;
    format_value(&table[row], report->value);
    return true;
}
