/* Shared memory with a store buffer for each thread, as on x86-64: a plain store may reach memory
 * after the same thread's later loads. The includer defines THREADS and WORDS, and each thread
 * calls itself `me`. */

#define BUFFERED_STORES 4

byte memory[WORDS];
chan buffer[THREADS] = [BUFFERED_STORES] of { byte, byte };
/* For each thread and word: how many of its stores are buffered, and the last of them. */
byte buffered[THREADS * WORDS];
byte newest[THREADS * WORDS];

#define OWN(thread, word) ((thread) * WORDS + (word))
#define LOAD(word) (buffered[OWN(me, word)] -> newest[OWN(me, word)] : memory[word])

hidden byte drained_word, drained_value, barrier_thread;

inline drain_one(thread)
{
    buffer[thread] ? drained_word, drained_value;
    memory[drained_word] = drained_value;
    buffered[OWN(thread, drained_word)]--;
    if
    :: !buffered[OWN(thread, drained_word)] -> newest[OWN(thread, drained_word)] = 0
    :: else
    fi
}

/* Only inside a d_step. */
inline drain(thread)
{
    do
    :: len(buffer[thread]) > 0 -> drain_one(thread)
    :: else -> break
    od;
    skip
}

inline store(word, value)
{
    d_step {
        if
        :: len(buffer[me]) == BUFFERED_STORES -> drain_one(me)
        :: else
        fi;
        newest[OWN(me, word)] = value;
        buffered[OWN(me, word)]++;
        buffer[me] ! word, newest[OWN(me, word)]
    }
}

/* A locked instruction: it drains the buffer, then acts on memory in the same step. */
#define LOCKED(action) d_step { drain(me); action }

inline cas(word, from, to, won)
{
    d_step {
        drain(me);
        won = (memory[word] == from);
        memory[word] = (won -> to : memory[word])
    }
}

inline membarrier()
{
    d_step {
        for (barrier_thread : 0 .. THREADS - 1) {
            drain(barrier_thread)
        };
        skip
    }
}

active [THREADS] proctype store_buffer()
{
end:
    do
    :: d_step { nempty(buffer[_pid]) -> drain_one(_pid) }
    od
}
