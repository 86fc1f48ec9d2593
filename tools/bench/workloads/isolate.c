#include "isolate.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Shared with the child. A copy of the caller's data follows it. */
struct mailbox {
    bool finished;
    char error[255];
};

static struct mailbox *child_mailbox;

void isolate_finish(void)
{
    child_mailbox->finished = true;
    _exit(0);
}

void isolate_fail(const char *what, int code)
{
    snprintf(child_mailbox->error, sizeof child_mailbox->error, "%s%s%s", what, code ? ": " : "",
             code ? strerror(code) : "");
    _exit(1);
}

void *must_calloc(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        isolate_fail("calloc", ENOMEM);
    return memory;
}

static void explain_death(struct mailbox *box, int status, unsigned timeout_s)
{
    if (!WIFSIGNALED(status))
        snprintf(box->error, sizeof box->error, "exited with status %d", WEXITSTATUS(status));
    else if (WTERMSIG(status) == SIGALRM)
        snprintf(box->error, sizeof box->error, "did not finish in %u s", timeout_s);
    else
        snprintf(box->error, sizeof box->error, "died: %s", strsignal(WTERMSIG(status)));
}

bool isolate_run(void (*fn)(void *), void *data, size_t size, unsigned timeout_s, char *error,
                 size_t error_size)
{
    size_t mapped = sizeof(struct mailbox) + size;
    struct mailbox *box = (struct mailbox *)mmap(NULL, mapped, PROT_READ | PROT_WRITE,
                                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (box == MAP_FAILED) {
        snprintf(error, error_size, "mmap: %s", strerror(errno));
        return false;
    }
    memcpy(box + 1, data, size);

    signal(SIGCHLD, SIG_DFL); /* if it were ignored, there would be no status to wait for */
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        child_mailbox = box;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(timeout_s);
        fn(box + 1);
        isolate_finish();
    }

    int status = 0;
    if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
        snprintf(box->error, sizeof box->error, "fork: %s", strerror(errno));
    else if (!box->finished && !box->error[0])
        explain_death(box, status, timeout_s);

    bool succeeded = !box->error[0];
    if (succeeded)
        memcpy(data, box + 1, size);
    else
        snprintf(error, error_size, "%s", box->error);
    munmap(box, mapped);
    return succeeded;
}
