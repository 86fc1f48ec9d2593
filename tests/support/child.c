#include "support/support.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* Output goes to memory files, which unlike pipes never fill up and stall the child. */
static int open_capture(void)
{
    int fd = memfd_create("child-output", MFD_CLOEXEC);
    CHECK_GE(fd, 0);
    return fd;
}

static const char *read_capture(int fd, char text[CHILD_OUTPUT_MAX])
{
    ssize_t length = pread(fd, text, CHILD_OUTPUT_MAX - 1, 0);
    CHECK_GE(length, 0);
    text[length] = '\0';
    close(fd);
    return text;
}

static void become_child(int out, int err)
{
    static const struct rlimit no_core;

    CHECK_OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
    CHECK_OK(setrlimit(RLIMIT_CORE, &no_core));
    CHECK_EQ(dup2(out, STDOUT_FILENO), STDOUT_FILENO);
    CHECK_EQ(dup2(err, STDERR_FILENO), STDERR_FILENO);
    close(out);
    close(err);
}

/* Returns false if the child had to be killed. */
static bool await_child(pid_t pid, int *status)
{
    struct timespec deadline = deadline_in_ms(CLOCK_MONOTONIC, CHILD_TIMEOUT_S * 1000L);
    pid_t ended;

    while ((ended = waitpid(pid, status, WNOHANG)) == 0) {
        if (deadline_passed(CLOCK_MONOTONIC, &deadline)) {
            kill(pid, SIGKILL);
            waitpid(pid, status, 0);
            return false;
        }
        nap_us(1000);
    }
    CHECK_EQ(ended, pid);
    return true;
}

child_t run_in_child(void (*body)(void *), void *arg)
{
    static char out_text[CHILD_OUTPUT_MAX];
    static char err_text[CHILD_OUTPUT_MAX];
    int out = open_capture();
    int err = open_capture();

    fflush(NULL);
    pid_t pid = fork();
    CHECK_GE(pid, 0);
    if (pid == 0) {
        become_child(out, err);
        body(arg);
        fflush(NULL);
        _exit(0);
    }

    int status;
    bool in_time = await_child(pid, &status);
    child_t child = {
        .exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1,
        .signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0,
        .out = read_capture(out, out_text),
        .err = read_capture(err, err_text),
    };
    if (!in_time)
        FAIL("the child ran for more than %d s: %s", CHILD_TIMEOUT_S, child.err);
    return child;
}

static void execute(void *arg)
{
    char *const *argv = arg;

    /* Criterion's sandbox would take a second Criterion binary for one of its own workers. */
    unsetenv("BXFI_MAP");
    execvp(argv[0], argv);
    perror(argv[0]);
    _exit(127);
}

child_t run_program(const char *const argv[])
{
    return run_in_child(execute, (void *)argv);
}

/* Every test program sits below tests/ in the build tree. */
const char *build_path(const char *relative)
{
    static char paths[64][PATH_MAX];
    static _Atomic unsigned used;

    char *top = realpath("/proc/self/exe", NULL);
    CHECK(top != NULL);
    char *last = NULL;
    for (char *at = top; (at = strstr(at, "/tests/")); at++)
        last = at;
    CHECK(last != NULL);
    *last = '\0';

    char *path = paths[used++ % 64];
    CHECK_LT(snprintf(path, PATH_MAX, "%s/%s", top, relative), PATH_MAX);
    free(top);
    return path;
}
