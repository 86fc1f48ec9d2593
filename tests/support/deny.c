/* Runs a command with kernel features denied, as a container (EPERM) or an old kernel (ENOSYS)
 * does. */
#include "support/support.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int error = EPERM;
    if (argc > 1 && strcmp(argv[1], "--enosys") == 0) {
        error = ENOSYS;
        argc--;
        argv++;
    }
    if (argc < 3) {
        fputs("usage: deny [--enosys] FEATURE[,FEATURE...] COMMAND [ARGUMENT...]\n"
              "features: io_uring, futex2, membarrier, numa, mbind, madvise\n",
              stderr);
        return 2;
    }

    int result = deny_features(argv[1], error);
    if (result != 0) {
        fprintf(stderr, "deny: %s: %s\n", argv[1],
                result == EINVAL ? "unknown feature" : strerror(result));
        return 2;
    }
    execvp(argv[2], argv + 2);
    perror(argv[2]);
    return 127;
}
