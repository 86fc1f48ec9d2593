#include "support/support.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static const char *_Atomic context;

void check_context(const char *text)
{
    context = text;
}

/* Formats into static memory: printing to an unbuffered stream would take 8 KiB of stack. */
void check_failed(const char *file, int line, const char *format, ...)
{
    static _Atomic bool failing;
    static char detail[8192];
    static char message[sizeof detail + 512];

    if (!atomic_exchange(&failing, true)) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(detail, sizeof detail, format, arguments);
        va_end(arguments);

        const char *doing = context;
        snprintf(message, sizeof message, "%s:%d: check failed%s%s: %s\n", file, line,
                 doing ? " " : "", doing ? doing : "", detail);
        fputs(message, stderr);
        fflush(stderr);
        abort();
    }
    for (;;)
        pause(); /* the first failure is about to end the process */
}
