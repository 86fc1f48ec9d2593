/* A forked child has none of its parent's threads, so it forgets the runtime and starts a fresh
 * one on first use. A bthread that forks goes on in the child as a plain pthread. */
#ifndef BTU_SCHED_FORK_H
#define BTU_SCHED_FORK_H

void btu_fork_install_handlers(void);

#endif
