/* Naming the bthread that ran into its stack's guard. */
#ifndef BTU_SCHED_OVERFLOW_H
#define BTU_SCHED_OVERFLOW_H

#include "sched/types.h"

enum { SIGNAL_STACK_SIZE = 128 * 1024 };

/* Handles SIGSEGV, unless the program does. */
void btu_overflow_install(void);

/* On the worker's thread: finds its stack, and gives it one for signals. */
void btu_overflow_prepare_thread(struct worker *worker);

#endif
