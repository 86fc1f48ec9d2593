#include "support/support.h"

#include <errno.h>
#include <stdlib.h>

enum { NS_PER_US = 1000, NS_PER_S = 1000000000 };

static int64_t to_ns(const struct timespec *time)
{
    return time->tv_sec * NS_PER_S + time->tv_nsec;
}

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    CHECK_OK(clock_gettime(clock, &now));
    return to_ns(&now);
}

int64_t now_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t elapsed_us(int64_t start_ns)
{
    return (now_ns() - start_ns) / NS_PER_US;
}

struct timespec deadline_in_us(clockid_t clock, int64_t us)
{
    int64_t ns = read_clock(clock) + us * NS_PER_US;
    if (ns < 0)
        ns = 0;
    return (struct timespec){.tv_sec = ns / NS_PER_S, .tv_nsec = ns % NS_PER_S};
}

struct timespec deadline_in_ms(clockid_t clock, int64_t ms)
{
    return deadline_in_us(clock, ms * 1000);
}

bool deadline_passed(clockid_t clock, const struct timespec *deadline)
{
    return read_clock(clock) >= to_ns(deadline);
}

int64_t patience_us(void)
{
    const char *given = getenv("TEST_PATIENCE");
    return (given ? strtol(given, NULL, 10) : 20) * 1000000;
}

void spin_us(int64_t us)
{
    int64_t start = now_ns();
    while (elapsed_us(start) < us) {
    }
}

void nap_us(int64_t us)
{
    struct timespec end = deadline_in_us(CLOCK_MONOTONIC, us);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR) {
    }
}
