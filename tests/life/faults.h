/* Makes the calls by which the library gets resources fail. The suite is linked with --wrap. */
#ifndef TESTS_LIFE_FAULTS_H
#define TESTS_LIFE_FAULTS_H

#include <stdbool.h>
#include <stddef.h>

enum resource { RESOURCE_MAPPING, RESOURCE_HEAP, RESOURCE_THREAD, RESOURCE_DESCRIPTOR, RESOURCES };

/* After `grants` more requests for the resource, the next `refusals` fail. */
void ration(enum resource resource, long grants, long refusals);

/* Returns whether any request was refused. */
bool end_rationing(enum resource resource);

/* What the library and the tests have mapped and not unmapped. */
size_t mapped_bytes(void);

#endif
