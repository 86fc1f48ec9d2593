/* Gathers light disk I/O on one worker of a group.
 *
 * Workers that each wait for a few reads wake for every completion and submit in small batches: two
 * of them use twice the CPU of one. So a worker that keeps a disk busy with time to spare becomes
 * its group's host, and the others pass it the tasks whose disk I/O has ended, while its load and
 * theirs would fit.
 *
 * For 400 us after each wait, a host keeps its backlog: it wakes no thief for it, and idle workers
 * overlook it and park. If it is still busy then, its next poll wakes one as usual, or the monitor
 * does if it is stuck. A host that runs out of spare time ceases to be one.
 *
 * A searcher judges that window by its own last poll, which may be old. So the host ends it by
 * clearing the word before it reads the census, and the searcher leaves the census before it reads
 * the word, all four sequentially consistent: one of them sees the other, as in lot.h. */
#ifndef BTU_SCHED_GATHER_H
#define BTU_SCHED_GATHER_H

#include "sched/types.h"

static inline bool is_disk_host(struct worker *worker, uint64_t now)
{
    return now < load_relaxed(&worker->host_until);
}

static inline bool keeps_backlog(struct worker *worker, uint64_t now)
{
    return now < atomic_load(&worker->keeps_backlog_until);
}

/* The owner: ends the window if it is over by `now`. It must then signal its backlog. */
static inline void stop_keeping_backlog(struct worker *worker, uint64_t now)
{
    uint64_t until = load_relaxed(&worker->keeps_backlog_until);
    if (unlikely(until) && now >= until)
        atomic_store(&worker->keeps_backlog_until, 0);
}

/* After each search. `kept_disk_busy` is of the time that it began. */
void btu_note_idle_time(struct worker *worker, uint64_t began, uint64_t now, bool kept_disk_busy);

/* Returns whether the group's host has taken the task, which the worker was about to run. */
bool btu_pass_to_disk_host(struct worker *worker, struct task *task, uint64_t now);

#endif
