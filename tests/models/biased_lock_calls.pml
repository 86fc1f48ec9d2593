/* The calls of lib/base/biased_lock.h and .c, each under its own name less the prefix. The includer
 * gives the words STATE and OWNER_INSIDE, and each thread the variable `won`. A time limit may run
 * out at any moment, and the bias may return at any unlock. */

#define FREE 0
#define HELD 1
#define BIASED 2
#define REVOKING 3

inline try_enter()
{
    store(OWNER_INSIDE, true);
    won = (LOAD(STATE) == BIASED);
    if
    :: won
    :: else -> store(OWNER_INSIDE, false)
    fi
}

inline lock_atomically()
{
    do
    :: won -> break
    :: !won && LOAD(STATE) == FREE -> cas(STATE, FREE, HELD, won)
    :: !won && LOAD(STATE) == REVOKING ->
        cas(STATE, REVOKING, HELD, won);
#ifndef WITHOUT_OWNERS_WAIT
        won = false /* that was on the visitor's behalf */
#endif
    :: !won && LOAD(STATE) == BIASED -> try_enter()
    od;
    skip /* a break must not land on a d_step */
}

inline lock()
{
    try_enter();
    lock_atomically()
}

inline unlock()
{
    if
    :: LOAD(OWNER_INSIDE) -> store(OWNER_INSIDE, false)
    :: !LOAD(OWNER_INSIDE) -> store(STATE, FREE)
    :: !LOAD(OWNER_INSIDE) -> store(STATE, BIASED)
    fi
}

inline unbias()
{
    cas(STATE, BIASED, FREE, won);
    if
    :: won
    :: else -> cas(STATE, REVOKING, HELD, won)
    fi
}

inline revoke_bias(may_give_up)
{
    if
    :: LOAD(STATE) == HELD
    :: true ->
#ifndef WITHOUT_MEMBARRIER
        membarrier();
#endif
        if
        :: LOAD(STATE) == HELD
        :: !LOAD(OWNER_INSIDE) -> cas(STATE, REVOKING, HELD, won); won = true
        :: may_give_up && LOAD(OWNER_INSIDE) -> cas(STATE, REVOKING, BIASED, won); won = !won
        fi
    fi
}

/* Leaves in `won` whether the visitor holds the lock. */
inline visit_within(may_give_up)
{
    won = false;
    do
    :: won -> break
    :: !won && LOAD(STATE) == FREE -> cas(STATE, FREE, HELD, won)
    :: !won && LOAD(STATE) == BIASED ->
        cas(STATE, BIASED, REVOKING, won);
        if
        :: won -> revoke_bias(may_give_up); break
        :: else
        fi
    :: !won && may_give_up -> break
    od;
    skip /* a break must not land on a d_step */
}

inline end_visit()
{
    store(STATE, FREE)
}

inline synchronize()
{
    if
    :: LOAD(STATE) == FREE
    :: else -> visit_within(false); end_visit()
    fi
}
