/*
 * How many threads are queued on an object. This is the tests' one look inside: it lets them wait
 * for a thread to block without guessing how long that takes.
 */
#ifndef TESTS_SYNC_QUEUED_H
#define TESTS_SYNC_QUEUED_H

int queued_on(void *object);
int queued_on_rwlock(void *rwlock);
int queued_on_butex(void *butex);

#endif
