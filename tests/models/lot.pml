/* Workers park while tasks are being made ready, on one node: lib/sched/lot.h and .c, called from
 * make_ready, btu_make_ready_by_route and btu_search.
 *
 * A busy worker makes two tasks ready, each by any route, and never runs them. Two others search,
 * nap and park, and stay busy for good with the first task they get. So both must get one: a worker
 * that stays asleep is a lost wake, which SPIN reports as an invalid end state.
 *
 * Only the run queue is written with plain stores; every other write here is a locked instruction.
 * A section under `lot_lock` is one step.
 *
 * Must fail: WITHOUT_SYNCHRONIZE (the last searcher reads a peer's count with no barrier)
 * Must fail: WITHOUT_MAIL_CHECK (it does not look at the inbox after leaving the census)
 * Must fail: WITHOUT_SUCCESSOR (a searcher that finds a task wakes no other)
 * Must fail: WITHOUT_NODE_WORD (a broadcast changes only the sleepers' own words)
 */
#define THREADS 3
#define STATE 0
#define OWNER_INSIDE 1
#define COUNT 2 /* of the busy worker's run queue */
#define WORDS 3

#include "memory.pml"
#include "biased_lock_calls.pml"

#define BUSY 0
#define RUNNING 0
#define SPINNING 1
#define NAPPING 2
#define PARKED 3

byte status[THREADS];
bool has_napped;        /* one nap in all keeps the search small */
byte mail;              /* tasks in the group's inbox */
bool pinned[THREADS];   /* a task is in that worker's own inbox */
/* A futex word is modelled by whether it differs from what its sleeper last read. */
bool own_word_changed[THREADS], node_word_changed[THREADS];
bool on_own_word[THREADS], on_node_word[THREADS], futex_woken[THREADS];

/* The census. */
#define ANY(which) (status[1] == which || status[2] == which)
#define HAS_SEARCHER (ANY(SPINNING) || ANY(NAPPING))

inline ring_bell(worker)
{
    LOCKED(own_word_changed[worker] = true);
    d_step { futex_woken[worker] = futex_woken[worker] || on_own_word[worker]; worker = 0 }
}

inline ensure_searcher(napper_suffices)
{
    atomic {
        LOCKED(skip);
        if
        :: ANY(SPINNING) || (napper_suffices && ANY(NAPPING))
        :: else ->
            if
            :: status[1] == NAPPING || (status[1] == PARKED && !ANY(NAPPING)) -> chosen = 1
            :: status[2] == NAPPING || (status[2] == PARKED && !ANY(NAPPING)) -> chosen = 2
            :: else
            fi;
            status[chosen] = (chosen -> SPINNING : RUNNING)
        fi
    };
    if
    :: chosen -> ring_bell(chosen)
    :: else
    fi
}

/* lot_signal and btu_lot_wake_thief */
inline wake_thief()
{
    if
    :: !HAS_SEARCHER && ANY(PARKED) -> ensure_searcher(true)
    :: else
    fi
}

inline signal_mail()
{
    if
    :: !ANY(SPINNING) && (ANY(NAPPING) || ANY(PARKED)) -> ensure_searcher(false)
    :: else
    fi
}

inline broadcast()
{
    d_step {
        drain(me);
        for (chosen : 1 .. 2) {
            if
            :: status[chosen] == PARKED ->
                status[chosen] = SPINNING;
#ifdef WITHOUT_NODE_WORD
                own_word_changed[chosen] = true
#endif
            :: else
            fi
        };
        chosen = 0
    };
#ifndef WITHOUT_NODE_WORD
    d_step { node_word_changed[1] = true; node_word_changed[2] = true };
#endif
    d_step {
        futex_woken[1] = futex_woken[1] || on_node_word[1];
        futex_woken[2] = futex_woken[2] || on_node_word[2]
    }
}

proctype busy_worker(byte me)
{
    bool won;
    byte chosen, count, task;
    for (task : 1 .. 2) {
        if
        :: lock(); count = LOAD(COUNT) + 1; store(COUNT, count); count = 0; won = false; unlock();
            if /* btu_unpark_all and bthread_flush */
            :: status[1] == PARKED && status[2] == PARKED -> broadcast()
            :: true
            fi;
            wake_thief()
        :: LOCKED(mail++);
            signal_mail()
        :: task == 1 -> /* btu_lot_wake_worker */
            LOCKED(pinned[1] = true);
            if
            :: status[1] >= NAPPING -> chosen = 1; ring_bell(chosen)
            :: else
            fi
        fi
    }
}

inline peers_may_have_tasks()
{
    if
    :: LOAD(COUNT) -> found = true
    :: else ->
#ifndef WITHOUT_SYNCHRONIZE
        synchronize();
#endif
        d_step { found = (LOAD(COUNT) > 0); won = false }
    fi
}

/* The kernel checks each word and queues on it in turn, not on all at once. */
inline futex_waitv()
{
    if
    :: own_word_changed[me]
    :: atomic { !own_word_changed[me] -> on_own_word[me] = true };
        if
        :: node_word_changed[me]
        :: atomic { !node_word_changed[me] -> on_node_word[me] = true };
            futex_woken[me] || napping
        fi
    fi;
    d_step { on_own_word[me] = false; on_node_word[me] = false; futex_woken[me] = false }
}

inline lot_sleep()
{
    d_step { own_word_changed[me] = false; node_word_changed[me] = false };
    atomic {
        LOCKED(skip);
        if
        :: !has_napped -> status[me] = NAPPING; napping = true; has_napped = true
        :: status[me] = PARKED
        fi;
        no_spinner = !ANY(SPINNING);
        no_searcher = !HAS_SEARCHER
    };
#ifndef WITHOUT_MAIL_CHECK
    found = (no_spinner && mail);
#endif
    if
    :: !found && no_searcher -> peers_may_have_tasks()
    :: else
    fi;
    if
    :: !found && !pinned[me] -> futex_waitv()
    :: else
    fi;
    LOCKED(status[me] = SPINNING; found = false; napping = false; no_spinner = false;
           no_searcher = false)
}

inline end_search()
{
    LOCKED(status[me] = RUNNING; has_task = false; own_word_changed[me] = false;
           node_word_changed[me] = false; no_searcher = !HAS_SEARCHER);
#ifndef WITHOUT_SUCCESSOR
    if
    :: mail -> signal_mail()
    :: else
    fi;
    if
    :: no_searcher && !HAS_SEARCHER && ANY(PARKED) -> peers_may_have_tasks()
    :: else
    fi;
    if
    :: found -> found = false; wake_thief()
    :: else
    fi;
    no_searcher = false
#endif
}

/* A worker leaves the others' tasks to them if it has one of its own. */
inline steal()
{
    visit_within(false);
    d_step { count = LOAD(COUNT); has_task = (count && !pinned[me]); count = count - has_task };
    store(COUNT, count);
    d_step { count = 0; won = false };
    end_visit()
}

proctype idle_worker(byte me)
{
    bool won, found, napping, no_spinner, no_searcher, has_task;
    byte chosen, count;
    do
    :: has_task || pinned[me] -> break
    :: else ->
        if
        :: atomic { mail && !pinned[me] -> mail--; has_task = true }
        :: LOAD(COUNT) -> steal()
        :: pinned[me]
        :: !mail && !LOAD(COUNT) -> lot_sleep()
        fi
    od;
    skip;
    end_search()
}

init
{
    atomic {
        if
        :: memory[STATE] = FREE
        :: memory[STATE] = BIASED
        fi;
        status[1] = SPINNING;
        status[2] = SPINNING;
        run busy_worker(BUSY);
        run idle_worker(1);
        run idle_worker(2)
    }
}
