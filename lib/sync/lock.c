#include "sync/lock.h"

#include "base/spin.h"

#define FIRST_RETRY MICROSECOND
#define LAST_RETRY (8 * MICROSECOND)
#define POLITE_RETRY (2 * MICROSECOND) /* after it, a woken writer claims its turn */

#define BARGE_BITS (2 * LOCK_RESERVED - LOCK_BARGE_ONE) /* RESERVED included */
/* Waking in vain counts for many barges, so that long critical sections reach the limit too. */
#define WASTED_WAKE (LOCK_RESERVED / 4)

/* How many writers may go before the oldest queued reader, which counts them in its `amount`. */
enum { READER_PATIENCE = 64 };

enum { TOKEN_TRY_AGAIN, TOKEN_GRANTED };

/* A thread that wants the lock. */
struct contender {
    struct lock *lock;
    bool shared;
    bool woken;
};

static uint64_t lock_queues(struct lock *lock)
{
    uint64_t word = waitq_lock(&lock->queue);
    if (!(word & LOCK_READERS_WAIT))
        lock->readers.first = NULL; /* a fork has cleared the bit */
    return word;
}

static void unlock_queues(struct lock *lock, uint64_t word, struct wake_list *wakes)
{
    word = lock->readers.first ? word | LOCK_READERS_WAIT : word & ~LOCK_READERS_WAIT;
    store_relaxed(&lock->guess, (uint32_t)(waitq_with_waiters(&lock->queue, word) & ~LOCK_HELD));
    waitq_unlock_and_unpark(&lock->queue, word, wakes);
}

static uint64_t grant_to_readers(struct lock *lock, uint64_t word, struct wake_list *wakes)
{
    WAIT_LIST_FOR_EACH (reader, &lock->readers) {
        reader->token = TOKEN_GRANTED;
        if (wait_list_wake(&lock->readers, reader, wakes))
            word += WAITQ_COUNT_ONE;
    }
    return word;
}

/* Wakes whoever may go on, now that a holder or a waiter has left, and unlocks the queues. */
static void settle(struct lock *lock, uint64_t word)
{
    struct wake_list wakes = {0};
    struct waiter *reader = lock->readers.first;
    if (reader && !(word & LOCK_HELD) &&
        (reader->amount > READER_PATIENCE || (word & LOCK_PREFERS_READERS)))
        word = grant_to_readers(lock, word, &wakes);
    if (!(word & (LOCK_TAKEN | LOCK_WOKEN)) && wait_list_wake_n(&lock->queue.list, 1, &wakes))
        word |= LOCK_WOKEN;
    if (!(word & LOCK_WOKEN) && !lock->queue.list.first) {
        word &= ~BARGE_BITS;
        if (!(word & LOCK_HELD))
            wait_list_wake_n(&lock->readers, WAKE_ALL, &wakes);
    }
    unlock_queues(lock, word, &wakes);
}

bool btu_lock_release(struct lock *lock)
{
    uint64_t word = lock_queues(lock);
    bool was_taken = word & LOCK_TAKEN;
    if (word & LOCK_HELD) {
        word -= LOCK_HELD;
        if (lock->readers.first)
            lock->readers.first->amount++;
    } else if (was_taken) {
        word -= WAITQ_COUNT_ONE;
    }
    settle(lock, word);
    return was_taken;
}

/* The bits of the word that keep the contender out. */
static uint64_t obstacles(const struct contender *contender, uint64_t word)
{
    if (contender->shared)
        return word & (word & LOCK_PREFERS_READERS ? LOCK_HELD : LOCK_HELD | LOCK_WRITERS);
    return word & (contender->woken ? LOCK_TAKEN : LOCK_TAKEN | LOCK_PROMISED);
}

static uint64_t taken_by(const struct contender *contender, uint64_t word)
{
    if (contender->shared)
        return word + WAITQ_COUNT_ONE;
    return contender->woken ? (word & ~(LOCK_WOKEN | LOCK_AWAITED | BARGE_BITS)) | LOCK_HELD
                            : lock_barged(word);
}

/* Takes the lock without the queues, or returns what stands in the way. */
static uint64_t take(const struct contender *contender)
{
    struct lock *lock = contender->lock;
    for (;;) {
        uint64_t word = load_relaxed(&lock->queue.word);
        uint64_t blocked = obstacles(contender, word) | (word & WAITQ_LOCKED);
        if (blocked)
            return blocked;
        if (waitq_change(&lock->queue, &word, taken_by(contender, word))) {
            lock_note_taken(lock, taken_by(contender, word));
            return 0;
        }
    }
}

/* Has the last word on whether the lock can be had. On false the queues are locked. */
static bool take_or_lock_queues(const struct contender *contender, uint64_t *word)
{
    struct lock *lock = contender->lock;
    *word = lock_queues(lock);
    if (obstacles(contender, *word))
        return false;
    waitq_unlock(&lock->queue, taken_by(contender, *word));
    lock_note_taken(lock, taken_by(contender, *word));
    return true;
}

static int try_once(const struct contender *contender)
{
    uint64_t word, blocked = take(contender);
    if (blocked & LOCK_TAKEN)
        return EBUSY;
    if (!blocked || take_or_lock_queues(contender, &word))
        return 0;
    waitq_unlock(&contender->lock->queue, word);
    return EBUSY;
}

void btu_lock_step_aside(void)
{
    relax_until(monotonic_ns() + FIRST_RETRY);
}

static bool is_worth_waiting(struct lock *lock, uint64_t pause)
{
    uint64_t holder = load_relaxed(&lock->holder);
    /* Nothing is known of a plain pthread, and the caller's own id is left from an earlier hold. */
    if (!holder || holder == task_id(btu_task_self()))
        return pause == FIRST_RETRY;
    return btu_task_is_running(holder);
}

/* Keeps others out, so that the lock passes to a writer that is running and stays idle no time. */
static bool await_turn(const struct contender *contender)
{
    struct waitq *queue = &contender->lock->queue;
    waitq_unlock(queue, waitq_lock(queue) | LOCK_AWAITED);
    for (uint64_t end = monotonic_ns() + LAST_RETRY; monotonic_ns() < end; cpu_relax()) {
        if (!take(contender))
            return true;
    }
    return false;
}

static bool take_by_spinning(const struct contender *contender)
{
    for (uint64_t pause = FIRST_RETRY;; pause *= 2) {
        uint64_t blocked = take(contender);
        if (!blocked)
            return true;
        bool only_a_holder_is_ahead = (blocked & LOCK_TAKEN) && !(blocked & LOCK_PROMISED);
        if (!only_a_holder_is_ahead || pause > LAST_RETRY ||
            !is_worth_waiting(contender->lock, pause))
            return false;
        if (contender->woken && !contender->shared && pause > POLITE_RETRY)
            return await_turn(contender);
        relax_until(monotonic_ns() + pause);
    }
}

static void leave(struct lock *lock, struct waiter *waiter)
{
    struct wait_list *list = btu_waiter_start_leaving(waiter);
    if (!list)
        return;
    uint64_t word = lock_queues(lock);
    wait_list_remove(list, waiter);
    settle(lock, word);
}

/* With the queues locked, which it unlocks. Returns a token or PARK_TIMED_OUT. */
static int queue_and_park(const struct contender *contender, uint64_t word, enum wait_reason reason,
                          struct deadline deadline)
{
    struct lock *lock = contender->lock;
    struct waiter waiter = {.task = btu_task_self(), .token = TOKEN_TRY_AGAIN};
    if (contender->woken && contender->shared)
        waiter.amount = READER_PATIENCE;
    else if (contender->woken)
        word = (word & ~(LOCK_WOKEN | LOCK_AWAITED)) + (word & LOCK_RESERVED ? 0 : WASTED_WAKE);
    if (deadline_has_passed(deadline)) {
        settle(lock, word);
        return PARK_TIMED_OUT;
    }
    park_prepare(waiter.task, park_flags_for(deadline));
    wait_list_add(contender->shared ? &lock->readers : &lock->queue.list, &waiter,
                  contender->woken ? WAIT_IN_FRONT : WAIT_AT_BACK);
    unlock_queues(lock, word, &(struct wake_list){0});
    int outcome = waiter_park(&waiter, reason, deadline);
    if (outcome == PARK_TIMED_OUT)
        leave(lock, &waiter);
    return outcome;
}

static int acquire(struct contender *contender, enum wait_reason reason, clockid_t clock,
                   const struct timespec *abstime)
{
    struct deadline deadline;
    int error = deadline_from_timespec(&deadline, clock, abstime);
    if (!error && deadline_has_passed(deadline))
        error = ETIMEDOUT;
    if (error)
        return try_once(contender) ? error : 0;

    for (;; contender->woken = true) {
        uint64_t word;
        if (take_by_spinning(contender) || take_or_lock_queues(contender, &word))
            return 0;
        int outcome = queue_and_park(contender, word, reason, deadline);
        if (outcome != TOKEN_TRY_AGAIN)
            return outcome == TOKEN_GRANTED ? 0 : ETIMEDOUT;
    }
}

int btu_lock_exclusive(struct lock *lock, enum wait_reason reason, clockid_t clock,
                       const struct timespec *abstime)
{
    return acquire(&(struct contender){.lock = lock}, reason, clock, abstime);
}

int btu_lock_try_exclusive(struct lock *lock)
{
    return try_once(&(struct contender){.lock = lock});
}

/* Racing readers may pass the limit by a few; the count has room for twice as many. */
static bool is_full(struct lock *lock)
{
    return waitq_count(load_relaxed(&lock->queue.word)) >= LOCK_READERS_MAX;
}

int btu_lock_shared(struct lock *lock, clockid_t clock, const struct timespec *abstime)
{
    struct contender reader = {.lock = lock, .shared = true};
    return is_full(lock) ? EAGAIN : acquire(&reader, WAIT_RWLOCK, clock, abstime);
}

int btu_lock_try_shared(struct lock *lock)
{
    return is_full(lock) ? EAGAIN : try_once(&(struct contender){.lock = lock, .shared = true});
}
