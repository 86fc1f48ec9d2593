/* Ready tasks from threads that own no run queue for them: a lock-free stack, emptied whole, so it
 * has no ABA problem. Pushes and checks are sequentially consistent, as the parking lot requires.
 */
#ifndef BTU_SCHED_INBOX_H
#define BTU_SCHED_INBOX_H

#include "base/list.h"

struct inbox {
    _Atomic(struct list *) newest; /* chained by `next` to the oldest */
};

static inline void inbox_push(struct inbox *inbox, struct list *link)
{
    struct list *newest = load_relaxed(&inbox->newest);
    do
        link->next = newest;
    while (!atomic_compare_exchange_weak(&inbox->newest, &newest, link));
}

static inline bool inbox_has_mail(struct inbox *inbox)
{
    return atomic_load(&inbox->newest) != NULL;
}

/* Fills `mail`, oldest first. Every link is a cache miss, and leads to the next; so a pusher may
 * leave in `prev` a link that it pushed a little earlier, which is then fetched ahead. */
static inline void inbox_take(struct inbox *inbox, struct list *mail)
{
    list_init(mail);
    struct list *link = atomic_exchange(&inbox->newest, NULL);
    while (link) {
        struct list *older = link->next;
        __builtin_prefetch(link->prev, 1);
        __builtin_prefetch((void *)((uintptr_t)link->prev + CACHE_LINE), 1);
        list_push_front(mail, link);
        link = older;
    }
}

#endif
