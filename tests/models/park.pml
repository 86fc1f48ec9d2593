/* Wake against timeout against interrupt: park_prepare and park_claim of lib/sched/park.h;
 * btu_park_until, time_out and interrupt of park.c; and wait_list_wake, btu_wait_list_move,
 * btu_waitq_leave and btu_waitq_drain of lib/sync/waitq.h and .c.
 *
 * A task makes a timed, interruptible wait on a queue, and then a second wait that only an
 * interrupt can end. A waker wakes the queue, drains it and frees it. Each wait is unparked once;
 * the task reports a wake if and only if one was spent on it; the one interrupt is reported once;
 * nothing meant for the first wait ends the second; and neither side touches what the other freed.
 *
 * Must fail: WITHOUT_ATOMIC_CLAIM (a claim loads and stores the state, with no CAS)
 * Must fail: WITHOUT_TIMER_REMOVAL (a woken task leaves its timer pending)
 * Must fail: WITHOUT_LEAVING_MARK (a waiter reads its home and does not mark it)
 */
#define THREADS 4
#define STATE 0
#define OUTCOME 1
#define READY 2 /* the task is in a run queue */
#define QUEUE_LOCK 3
#define LINKED 4
#define HOME 5
#define TIMERS_LOCK 6
#define TIMER_HOME 7
#define WORDS 8

#include "memory.pml"

#define WAITING 1 /* TASK_CLAIMABLE and TASK_INTERRUPTIBLE */
#define PENDING 2

#define WOKEN 1
#define TIMED_OUT 2
#define INTERRUPTED 3

#define IN_LIST 1
#define LEAVING 2

bool published, wake_spent, waker_done, queue_freed, waiter_freed;
byte unparks;

inline lock(word)
{
    atomic { !memory[word] -> LOCKED(memory[word] = true) }
}

inline park_prepare()
{
    LOCKED(won = !(memory[STATE] & PENDING); memory[STATE] = (won -> WAITING : 0))
}

inline park_claim(with)
{
#ifdef WITHOUT_ATOMIC_CLAIM
    won = (LOAD(STATE) == WAITING);
    if
    :: won -> store(STATE, 0)
    :: else
    fi;
#else
    cas(STATE, WAITING, 0, won);
#endif
    if
    :: won -> store(OUTCOME, with)
    :: else
    fi
}

inline unpark()
{
    d_step { unparks++; assert(unparks == 1) };
    store(READY, true)
}

inline park()
{
    d_step { memory[READY] -> memory[READY] = false; unparks-- };
    outcome = LOAD(OUTCOME)
}

inline park_until()
{
    lock(TIMERS_LOCK);
    store(TIMER_HOME, true);
    store(TIMERS_LOCK, false);
    park();
#ifndef WITHOUT_TIMER_REMOVAL
    if
    :: LOAD(TIMER_HOME) -> lock(TIMERS_LOCK); store(TIMER_HOME, false); store(TIMERS_LOCK, false)
    :: else
    fi
#endif
}

inline leave()
{
#ifdef WITHOUT_LEAVING_MARK
    won = (LOAD(HOME) == IN_LIST);
#else
    LOCKED(won = (memory[HOME] == IN_LIST); memory[HOME] = memory[HOME] | LEAVING);
#endif
    if
    :: won ->
        lock(QUEUE_LOCK);
        assert(!queue_freed && LOAD(LINKED));
        store(LINKED, false);
        store(QUEUE_LOCK, false)
    :: else
    fi
}

proctype task(byte me)
{
    bool won;
    byte outcome = INTERRUPTED;
    lock(QUEUE_LOCK);
    park_prepare();
    if
    :: won ->
        store(HOME, IN_LIST);
        store(LINKED, true);
        store(QUEUE_LOCK, false);
        published = true;
        park_until();
        if
        :: outcome != WOKEN -> leave()
        :: else
        fi
    :: else -> store(QUEUE_LOCK, false); published = true
    fi;
    waiter_freed = true;
    assert((outcome == WOKEN) == wake_spent);

    park_prepare();
    if
    :: outcome == INTERRUPTED -> assert(won)
    :: outcome != INTERRUPTED && won -> park(); assert(outcome == INTERRUPTED)
    :: else
    fi;
    waker_done;
    assert(unparks == 0 && !(LOAD(STATE) & PENDING))
}

proctype waker(byte me)
{
    bool won;
    published;
    lock(QUEUE_LOCK);
    if
    :: LOAD(LINKED) ->
        assert(!waiter_freed);
        park_claim(WOKEN);
        if
        :: won -> wake_spent = true; store(LINKED, false); store(QUEUE_LOCK, false); unpark()
        :: else ->
            assert(!waiter_freed);
            cas(HOME, IN_LIST, 0, won);
            store(LINKED, !won);
            store(QUEUE_LOCK, false)
        fi
    :: else -> store(QUEUE_LOCK, false)
    fi;
    atomic { !LOAD(QUEUE_LOCK) && !LOAD(LINKED) -> queue_freed = true; waker_done = true }
}

proctype timer(byte me)
{
    bool won;
    lock(TIMERS_LOCK);
    if
    :: LOAD(TIMER_HOME) -> park_claim(TIMED_OUT); store(TIMER_HOME, false)
    :: else
    fi;
    store(TIMERS_LOCK, false);
    if
    :: won -> unpark()
    :: else
    fi
}

proctype interrupter(byte me)
{
    bool won;
    LOCKED(won = (memory[STATE] == WAITING); memory[STATE] = (won -> 0 : PENDING));
    if
    :: won -> store(OUTCOME, INTERRUPTED); unpark()
    :: else
    fi
}

init
{
    atomic { run task(0); run waker(1); run timer(2); run interrupter(3) }
}
