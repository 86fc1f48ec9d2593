/* The table of cases that must give equal results through libc and through the library. */
#ifndef TESTS_IO_PARITY_H
#define TESTS_IO_PARITY_H

#include "io/fixture.h"

extern bool through_library;

/* The libc call or its bthread_ twin; its result and errno go into the transcript. */
#define IO(name, ...)                                                                              \
    note(through_library ? (long)bthread_##name(__VA_ARGS__) : (long)name(__VA_ARGS__), true,      \
         #name, __LINE__)
/* The same for a call that returns a descriptor, whose number does not matter. */
#define IO_FD(name, ...)                                                                           \
    note_fd(through_library ? bthread_##name(__VA_ARGS__) : name(__VA_ARGS__), #name, __LINE__)
/* Something else that must be equal. */
#define SEE(value) note((long)(value), false, #value, __LINE__)

long note(long value, bool with_errno, const char *text, int line);
int note_fd(int fd, const char *text, int line);

/* How often the signal has come since the last call. */
int signals_taken(int signal);

/* A pthread that acts on `fd` with libc after a moment, so that the case's call has to wait. */
struct peer {
    pthread_t thread;
    long (*action)(int fd);
    int fd;
    long result;
};

void start_peer(struct peer *peer, long (*action)(int fd), int fd);
long finish_peer(struct peer *peer);

struct parity_case {
    const char *name;
    void (*run)(void);
};

#define CASE(function)                                                                             \
    {                                                                                              \
#function, function                                                                        \
    }

/* Each ends with an empty case. */
extern const struct parity_case file_cases[], stream_cases[];

#endif
