#include "support/support.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static const struct {
    const char *feature;
    long number;
} calls[] = {
    {"io_uring", SYS_io_uring_setup},
    {"io_uring", SYS_io_uring_enter},
    {"io_uring", SYS_io_uring_register},
    {"futex2", SYS_futex_waitv},
    {"membarrier", SYS_membarrier},
    {"mbind", SYS_mbind},
    {"numa", SYS_mbind},
    {"numa", SYS_get_mempolicy},
    {"numa", SYS_set_mempolicy},
    {"numa", SYS_move_pages},
    {"madvise", SYS_madvise},
};

int deny_syscall(long number, int error)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {.len = sizeof filter / sizeof *filter, .filter = filter};
    unsigned every_thread = SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH;

    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, every_thread, &program) != 0)
        return errno;
    return 0;
}

static int deny_feature(const char *name, size_t length, int error)
{
    int result = EINVAL;

    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        if (strlen(calls[i].feature) != length || strncmp(calls[i].feature, name, length) != 0)
            continue;
        result = deny_syscall(calls[i].number, error);
        if (result != 0)
            break;
    }
    return result;
}

int deny_features(const char *names, int error)
{
    for (;;) {
        size_t length = strcspn(names, ",");
        int result = deny_feature(names, length, error);
        if (result != 0 || names[length] == '\0')
            return result;
        names += length + 1;
    }
}
