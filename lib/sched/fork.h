/* A forked child has none of its parent's threads, so it forgets the runtime and starts a fresh
 * one on first use. A bthread that forks goes on in the child as a plain pthread. */
#ifndef BTU_SCHED_FORK_H
#define BTU_SCHED_FORK_H

void btu_fork_install_handlers(void);

/* A fork waits from the hold to the release. For a thread that opens a descriptor, until it has put
 * it where a child finds and closes it. Not under the runtime's lock. */
void btu_fork_hold(void);
void btu_fork_release(void);

#endif
