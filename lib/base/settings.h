/* The one table of settings behind the environment, bthread_configure and bthread-info. */
#ifndef BTU_BASE_SETTINGS_H
#define BTU_BASE_SETTINGS_H

#include <stdbool.h>
#include <stddef.h>

enum {
    MAX_CONCURRENCY = 1024,
    MAX_TAGS = 64,
    MIN_STACK_SIZE = 16 << 10,
    MAX_STACK_SIZE = 1 << 30,
    NAMED_STACK_CLASSES = 3, /* SMALL, NORMAL, LARGE */
    SETTING_TEXT_SIZE = 2048,
};

enum pin_mode { PIN_NODE, PIN_CPU, PIN_NONE };
enum io_mode { IO_AUTO, IO_URING, IO_THREADS };

struct settings {
    int concurrency;     /* 0: the usable CPUs */
    int min_concurrency; /* 0: every worker starts at once */
    int tags;
    int max_spares;
    enum pin_mode pin;
    enum io_mode io;
    size_t stack_size[NAMED_STACK_CLASSES];
    char topology[SETTING_TEXT_SIZE]; /* simulated nodes; empty: the machine's */
};

/* Fixes the settings for good. A bad value in the environment gives EINVAL, one line on stderr the
 * first time, and leaves them open. */
int btu_settings_freeze(void);

/* The current values. Until they are frozen, a bad one reads as its default. */
const struct settings *btu_settings(void);

/* 0, EINVAL, or EBUSY once frozen. */
int btu_settings_set_concurrency(int concurrency);

/* Fixes TOPOLOGY alone: the object pools need it before the runtime starts. */
const char *btu_settings_freeze_topology(void);

struct setting_report {
    const char *name; /* without the BTHREAD_ prefix */
    const char *accepts;
    char value[SETTING_TEXT_SIZE];
};

/* Describes one row of the table; false past the last. */
bool btu_settings_report(size_t row, struct setting_report *report);

/* Held across fork. */
void btu_settings_lock(void);
void btu_settings_unlock(void);

#endif
