#include "base/compiler.h"

#include <bthread/errno.h>
#include <string.h>

BTU_API const char *berror(int error)
{
    return error == ESTOP ? "The bthread was stopped" : strerror(error);
}
