/* The context switch. A suspended context is its stack pointer; its callee-saved registers and
 * floating-point control state lie there, in the order that its .S file gives.
 *
 * The pointer is stored last, with release order, after the thread has left that stack. So it is
 * also the on-CPU flag: a context that reads as NULL must not be resumed yet. */
#ifndef BTU_ARCH_CONTEXT_H
#define BTU_ARCH_CONTEXT_H

#include "base/compiler.h"

struct context {
    _Atomic(void *) stack_pointer;
};

/* For the owner of a context to store while there is nothing to resume yet. */
#define CONTEXT_UNSTARTED ((void *)1) /* NOLINT(performance-no-int-to-ptr) */

/* Suspends the caller into `from`, and resumes `to`, whose own suspending call returns `value`.
 * With nothing left to do afterwards, a caller can reach this by a tail call. */
int btu_context_switch(struct context *from, void *to, int value);

struct resumption {
    void *context;
    int value;
};

/* Suspends the caller into `from`, and calls `entry` on a new stack with the default floating-point
 * control state. What `entry` returns is resumed: calls and returns stay paired, and so predicted.
 * A NULL `stack_top` means the rest of the caller's stack.
 */
int btu_context_start(struct context *from, void *stack_top, struct resumption (*entry)(void *),
                      void *argument);

/* Resumes `to` and abandons the caller's stack. */
_Noreturn void btu_context_resume(struct resumption to);

/* Puts the default floating-point control state back. */
void btu_context_reset_float(void);

/* Calls `function` on the caller's stack, but so that unwinders take the suspended context for its
 * caller. That context must stay suspended meanwhile. */
void btu_context_call_as(void *suspended, void (*function)(void *), void *argument);

#if !defined(__x86_64__) && !defined(__aarch64__)
#error "bthread-uring has a context switch for x86-64 and aarch64 only"
#endif

#endif
