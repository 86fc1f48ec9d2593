/* libFuzzer's entry point. The script beside it defines PROPERTY as check_resp or check_log. */
#include <stdint.h>

#include "kvd/properties.h"

#ifndef PROPERTY
#define PROPERTY check_resp
#endif

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    PROPERTY((const char *)data, size);
    return 0;
}
