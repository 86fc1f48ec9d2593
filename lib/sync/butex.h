/* Butexes: a user's word beside a wait queue. A waiter reads the word under the queue's lock, and a
 * waker takes that lock after its store, so one of them always sees the other.
 *
 * The pool neither unmaps nor overwrites a free butex, and creating one leaves its queue alone. So
 * a late wake finds a valid queue, at worst the next user's.
 */
#ifndef BTU_SYNC_BUTEX_H
#define BTU_SYNC_BUTEX_H

#include "sync/waitq.h"

struct butex {
    _Atomic int value;
    struct waitq queue;
};

#endif
