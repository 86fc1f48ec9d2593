/* What bthread-info reports beyond the topology and the settings. */
#ifndef BTHREAD_INFO_FACTS_H
#define BTHREAD_INFO_FACTS_H

#include <stdbool.h>

enum { FEATURES = 7, LIMITS = 3, UNLIMITED = -1 };

struct feature {
    const char *name;
    bool available;
    char reason[160];   /* why it is not */
    const char *effect; /* what the library does without it */
    const char *remedy;
};

struct limit {
    const char *name;
    long long value;  /* or UNLIMITED */
    char advice[320]; /* empty if the value is ample */
};

struct facts {
    const char *backend;
    struct feature features[FEATURES];
    struct limit limits[LIMITS];
};

/* Probes as the library does. The settings must be frozen. */
void gather_facts(struct facts *facts);

#endif
