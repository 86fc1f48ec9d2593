/* A task ends without a CAS while others join it: exclude_holders, task_end and task_release of
 * lib/sched/lifetime.h, and btu_task_hold and join_slowly of lifetime.c.
 *
 * The task ends on the worker that started it, and two other threads join. A joiner either finds it
 * ended or is woken; and a holder never sees it end, nor writes to its record afterwards.
 *
 * Must fail: WITHOUT_SYNCHRONIZE (a holder relies on its CAS and second read alone)
 * Must fail: WITHOUT_SECOND_READ (a holder does not read the state again)
 */
#define THREADS 3
#define STATE 0
#define OWNER_INSIDE 1
#define TASK_STATE 2
#define JOINERS 3 /* a bit for each */
#define WORDS 4

#include "memory.pml"
#include "biased_lock_calls.pml"

#define ENDED 0
#define LIVE 1
#define LIVE_AND_HELD 2

byte woken;

inline exclude_holders()
{
    try_enter();
    if
    :: won && LOAD(TASK_STATE) == LIVE -> has_entered = true
    :: else ->
        store(OWNER_INSIDE, false);
        atomic { memory[TASK_STATE] == LIVE -> LOCKED(memory[TASK_STATE] = LIVE_AND_HELD) }
    fi
}

proctype task(byte me)
{
    bool won, has_entered;
    byte joiners;
    if /* earlier work, which may bring the bias back */
    :: lock(); unlock()
    :: true
    fi;
    exclude_holders();
    joiners = LOAD(JOINERS);
    store(TASK_STATE, ENDED);
    if
    :: has_entered -> store(OWNER_INSIDE, false)
    :: else
    fi;
    woken = joiners
}

inline hold()
{
    atomic {
        memory[TASK_STATE] != LIVE_AND_HELD -> cas(TASK_STATE, LIVE, LIVE_AND_HELD, is_held)
    };
    if
    :: is_held ->
#ifndef WITHOUT_SYNCHRONIZE
        synchronize();
#endif
#ifndef WITHOUT_SECOND_READ
        is_held = (LOAD(TASK_STATE) != ENDED)
#endif
    :: else
    fi
}

proctype joiner(byte me)
{
    bool won, is_held;
    byte joiners;
    hold();
    if
    :: is_held ->
        joiners = LOAD(JOINERS) | me;
        store(JOINERS, joiners);
        LOCKED(assert(memory[TASK_STATE] == LIVE_AND_HELD); memory[TASK_STATE] = LIVE);
        woken & me
    :: else -> assert(LOAD(TASK_STATE) == ENDED)
    fi
}

init
{
    atomic {
        if
        :: memory[STATE] = FREE
        :: memory[STATE] = BIASED
        fi;
        memory[TASK_STATE] = LIVE;
        run task(0);
        run joiner(1);
        run joiner(2)
    }
}
