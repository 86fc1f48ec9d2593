/* What must hold for any input. The fuzzers and the suite share these; a breach aborts. */
#ifndef TESTS_KVD_PROPERTIES_H
#define TESTS_KVD_PROPERTIES_H

#include <stddef.h>

void check_resp(const char *input, size_t size);
void check_log(const char *input, size_t size);

#endif
