#include "suite.h"

#include <bthread/butex.h>

static atomic_int *new_butex(void)
{
    atomic_int *butex = butex_create();
    CHECK(butex);
    *butex = 0;
    return butex;
}

static int wait_at_back(void *butex)
{
    return butex_wait(butex, 0, NULL);
}

static int wait_in_front(void *butex)
{
    return butex_wait_front(butex, 0, NULL);
}

/* One party of each kind, the oldest being of kind `first`. */
static void block_three(struct party *parties, enum kind first, void *butex)
{
    for (int i = 0; i < KINDS; i++)
        party_block(&parties[i], (first + i) % KINDS, wait_at_back, butex, queued_on_butex);
}

TEST_AS_EACH_KIND(butex, without_waiters)
{
    atomic_int *butex = new_butex(), *other = new_butex();
    CHECK_ERRNO(butex_wait(butex, 1, NULL), EWOULDBLOCK);
    CHECK_ERRNO(butex_wait(butex, 1, &(struct timespec){0}), EWOULDBLOCK);
    CHECK_EQ(butex_wake(butex), 0);
    CHECK_EQ(butex_wake_n(butex, 2), 0);
    CHECK_EQ(butex_wake_all(butex), 0);
    CHECK_EQ(butex_wake_except(butex, bthread_self()), 0);
    CHECK_EQ(butex_requeue(butex, other), 0);
    butex_destroy(other);
    butex_destroy(butex);
    butex_destroy(NULL);
    CHECK_EQ(butex_wake(butex), 0);
}

TEST_EACH_KIND(butex, wakes_the_oldest_first)
{
    atomic_int *butex = new_butex();
    struct party parties[KINDS], pushy;
    block_three(parties, kind, butex);
    party_block(&pushy, kind, wait_in_front, butex, queued_on_butex);
    CHECK_EQ(call_as(kind, butex_wake, butex), 1);
    CHECK_OK(party_join(&pushy));
    for (int i = 0; i < KINDS; i++) {
        CHECK_EQ(queued_on_butex(butex), KINDS - i);
        CHECK_EQ(call_as(kind, butex_wake, butex), 1);
        CHECK_OK(party_join(&parties[i]));
    }
}

TEST_EACH_KIND(butex, wake_n_and_wake_all_count)
{
    atomic_int *butex = new_butex();
    struct party parties[KINDS];
    for (int round = 0; round < 3; round++) {
        block_three(parties, kind, butex);
        if (round == 0) {
            CHECK_EQ(butex_wake_n(butex, 2), 2);
            CHECK_EQ(butex_wake_n(butex, 2), 1);
        } else {
            CHECK_EQ(round == 1 ? butex_wake_n(butex, 0) : call_as(kind, butex_wake_all, butex), 3);
        }
        for (int i = 0; i < KINDS; i++)
            CHECK_OK(party_join(&parties[i]));
    }
}

TEST_EACH_KIND(butex, wake_except_spares_one_bthread)
{
    atomic_int *butex = new_butex();
    struct party parties[KINDS];
    block_three(parties, kind, butex);
    CHECK_EQ(butex_wake_except(butex, parties[0].id), kind == PLAIN_PTHREAD ? 3 : 2);
    CHECK_OK(party_join(&parties[1]));
    CHECK_OK(party_join(&parties[2]));
    CHECK_EQ(butex_wake(butex), kind == PLAIN_PTHREAD ? 0 : 1);
    CHECK_OK(party_join(&parties[0]));
}

TEST_EACH_KIND(butex, requeue_wakes_one_and_appends_the_rest)
{
    atomic_int *from = new_butex(), *to = new_butex();
    struct party parties[KINDS], resident;
    party_block(&resident, kind, wait_at_back, to, queued_on_butex);
    block_three(parties, kind, from);
    *to = 7;
    CHECK_EQ(butex_requeue(from, to), 1);
    CHECK_OK(party_join(&parties[0]));
    CHECK_EQ(butex_wake_all(from), 0);
    CHECK_EQ(butex_requeue(to, to), 1);
    CHECK_OK(party_join(&resident));
    for (int i = 1; i < KINDS; i++) {
        CHECK_EQ(butex_wake(to), 1);
        CHECK_OK(party_join(&parties[i]));
    }
}

static int wait_briefly(void *butex)
{
    struct timespec deadline = deadline_in_ms(CLOCK_REALTIME, 10);
    CHECK_ERRNO(butex_wait(butex, 0, &deadline), ETIMEDOUT);
    CHECK(deadline_passed(CLOCK_REALTIME, &deadline));
    return 0;
}

TEST_EACH_KIND(butex, requeue_keeps_deadlines)
{
    atomic_int *from = new_butex(), *to = new_butex();
    struct party first, timed;
    party_block(&first, kind, wait_at_back, from, queued_on_butex);
    party_start(&timed, kind, wait_briefly, from);
    WAIT_UNTIL(queued_on_butex(from) == 2 || timed.done);
    CHECK_EQ(butex_requeue(from, to), 1);
    CHECK_OK(party_join(&first));
    CHECK_OK(party_join(&timed));
    CHECK_EQ(queued_on_butex(from) + queued_on_butex(to), 0);
}

static int mismatch_with_interrupt_pending(void *butex)
{
    CHECK_OK(bthread_interrupt(bthread_self()));
    CHECK_ERRNO(butex_wait(butex, 1, NULL), EWOULDBLOCK);
    CHECK_ERRNO(butex_waitv(&(butex_waitv_t){butex, 1}, 1, CLOCK_REALTIME, NULL), EWOULDBLOCK);
    CHECK_ERRNO(butex_wait(butex, 0, NULL), EINTR);
    return 0;
}

TEST(butex, a_mismatch_leaves_an_interrupt_pending)
{
    call_as(STACKED, mismatch_with_interrupt_pending, new_butex());
    call_as(STACKLESS, mismatch_with_interrupt_pending, new_butex());
}

static butex_waitv_t words[BUTEX_WAITV_MAX + 1];

static void create_words(void)
{
    for (int i = 0; i <= BUTEX_WAITV_MAX; i++)
        words[i] = (butex_waitv_t){new_butex(), 0};
}

static int wait_on_all(void *unused)
{
    (void)unused;
    return butex_waitv(words, BUTEX_WAITV_MAX, CLOCK_REALTIME, NULL);
}

static void block_on_all(struct party *party, enum kind kind)
{
    party_block(party, kind, wait_on_all, words[BUTEX_WAITV_MAX - 1].butex, queued_on_butex);
}

TEST_AS_EACH_KIND(waitv, checks_its_arguments)
{
    create_words();
    CHECK_ERRNO(butex_waitv(NULL, 1, CLOCK_REALTIME, NULL), EINVAL);
    CHECK_ERRNO(butex_waitv(words, 0, CLOCK_REALTIME, NULL), EINVAL);
    CHECK_ERRNO(butex_waitv(words, BUTEX_WAITV_MAX + 1, CLOCK_REALTIME, NULL), EINVAL);
    words[5].expected = 1;
    CHECK_ERRNO(butex_waitv(words, 6, CLOCK_REALTIME, NULL), EWOULDBLOCK);
    words[6].butex = NULL;
    CHECK_ERRNO(butex_waitv(words, 7, CLOCK_REALTIME, NULL), EINVAL);
}

TEST_EACH_KIND(waitv, returns_the_index_and_uses_one_wake)
{
    create_words();
    for (int index = 0; index < BUTEX_WAITV_MAX - 1; index += 63) {
        struct party party, behind;
        void *next = words[index + 1].butex;
        block_on_all(&party, kind);
        party_block(&behind, kind, wait_at_back, next, queued_on_butex);
        CHECK_EQ(butex_wake(words[index].butex), 1);
        CHECK_EQ(butex_wake(next), 1);
        CHECK_EQ(party_join(&party), index);
        CHECK_OK(party_join(&behind));
        for (int i = 0; i < BUTEX_WAITV_MAX; i++)
            CHECK_EQ(queued_on_butex(words[i].butex), 0);
    }
}

TEST_EACH_KIND(waitv, a_butex_listed_twice_gives_one_wake)
{
    create_words();
    struct party party;
    words[9] = words[3];
    block_on_all(&party, kind);
    CHECK_EQ(butex_wake_all(words[3].butex), 1);
    CHECK_EQ(party_join(&party), 3);
}

TEST_EACH_KIND(waitv, all_kinds_are_served_in_order_of_arrival)
{
    create_words();
    struct party parties[KINDS];
    for (int i = 0; i < KINDS; i++)
        block_on_all(&parties[i], (kind + i) % KINDS);
    for (int i = 0; i < KINDS; i++) {
        CHECK_EQ(butex_wake(words[BUTEX_WAITV_MAX - 1].butex), 1);
        CHECK_EQ(party_join(&parties[i]), BUTEX_WAITV_MAX - 1);
    }
}
