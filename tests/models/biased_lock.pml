/* The biased lock: biased_lock, biased_unlock, btu_biased_lock_unbias, btu_biased_visit,
 * btu_biased_try_visit and btu_biased_end_visit.
 *
 * One owner and two visitors, of which one may give up. At most one is ever inside, each sees the
 * writes of those before it, and nobody waits for ever.
 *
 * Must fail: WITHOUT_MEMBARRIER (the visitor trusts `owner_inside` as it finds it)
 * Must fail: WITHOUT_OWNERS_WAIT (the owner goes in after answering a visitor)
 */
#define THREADS 3
#define STATE 0
#define OWNER_INSIDE 1
#define DATA 2
#define WORDS 3

#include "memory.pml"
#include "biased_lock_calls.pml"

#define OWNER_ROUNDS 3

byte inside, entries;

inline critical_section()
{
    d_step { inside++; assert(inside == 1 && LOAD(DATA) == entries); entries++ };
    store(DATA, entries);
    inside--
}

proctype owner(byte me)
{
    bool won;
    byte round;
    for (round : 1 .. OWNER_ROUNDS) {
        lock();
        critical_section();
        unlock();
        if
        :: unbias()
        :: true
        fi
    }
}

proctype visitor(byte me; bool impatient)
{
    bool won;
    visit_within(impatient);
    if
    :: won -> critical_section(); end_visit()
    :: else -> assert(impatient)
    fi
}

init
{
    atomic {
        if
        :: memory[STATE] = FREE
        :: memory[STATE] = BIASED
        fi;
        run owner(0);
        run visitor(1, false);
        run visitor(2, true)
    }
}
