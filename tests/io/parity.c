#include "io/parity.h"

#include "support/callers.h"

#include <signal.h>
#include <stdatomic.h>

enum { TRANSCRIPT_MAX = 256 };

bool through_library;

static struct transcript {
    size_t length;
    struct line {
        long value;
        int error;
    } lines[TRANSCRIPT_MAX];
} expected;
static size_t position;
static const struct parity_case *current;
static atomic_int signal_counts[NSIG];

long note(long value, bool with_errno, const char *text, int line)
{
    struct line seen = {value, with_errno && value == -1 ? errno : 0};
    CHECK_LT(position, TRANSCRIPT_MAX);
    struct line *wanted = &expected.lines[position++];
    if (!through_library)
        *wanted = seen;
    else if (wanted->value != seen.value || wanted->error != seen.error)
        FAIL("%s, line %d: %s gave %ld (errno %d), but through libc %ld (errno %d)", current->name,
             line, text, seen.value, seen.error, wanted->value, wanted->error);
    return value;
}

int note_fd(int fd, const char *text, int line)
{
    note(fd < 0 ? fd : 0, true, text, line);
    return fd;
}

static void count_signal(int signal)
{
    signal_counts[signal]++;
}

int signals_taken(int signal)
{
    nap_us(1); /* ThreadSanitizer holds a signal back until the next call that it intercepts */
    return atomic_exchange(&signal_counts[signal], 0);
}

static void *peer_main(void *argument)
{
    struct peer *peer = argument;
    nap_us(1000);
    peer->result = peer->action(peer->fd);
    return NULL;
}

void start_peer(struct peer *peer, long (*action)(int fd), int fd)
{
    *peer = (struct peer){.action = action, .fd = fd};
    CHECK_OK(pthread_create(&peer->thread, NULL, peer_main, peer));
}

long finish_peer(struct peer *peer)
{
    CHECK_OK(pthread_join(peer->thread, NULL));
    return peer->result;
}

static void run_current(caller_t caller)
{
    (void)caller;
    position = 0;
    current->run();
}

/* Descriptors are closed behind the library's back throughout, so each case also meets the hints
 * that the ones before it left. */
static void compare_all(caller_t caller)
{
    const struct parity_case *const tables[] = {file_cases, stream_cases};
    CHECK(signal(SIGPIPE, count_signal) != SIG_ERR && signal(SIGXFSZ, count_signal) != SIG_ERR);
    for (size_t i = 0; i < sizeof(tables) / sizeof(tables[0]); i++) {
        for (current = tables[i]; current->name; current++) {
            through_library = false;
            run_as(CALLER_PTHREAD, run_current);
            expected.length = position;
            through_library = true;
            run_as(caller, run_current);
            CHECK_EQ(position, expected.length);
        }
    }
}

TestSuite(parity, .init = enter_scratch, .fini = leave_scratch, .timeout = 60);

Test(parity, default_back_end)
{
    compare_all(CALLER_BTHREAD);
}

Test(parity, fallback_on_one_worker)
{
    CHECK_OK(bthread_configure("io", "threads"));
    use_workers("1");
    compare_all(CALLER_BTHREAD);
    CHECK_EQ(counter("io_ring"), 0);
}

Test(parity, io_uring_denied)
{
    CHECK_OK(deny_features("io_uring", EPERM));
    CHECK_OK(bthread_configure("io", "auto"));
    compare_all(CALLER_BTHREAD);
    CHECK(!uses_ring());
}

Test(parity, plain_pthread)
{
    compare_all(CALLER_PTHREAD);
}

Test(parity, stackless_bthread)
{
    compare_all(CALLER_STACKLESS);
}
