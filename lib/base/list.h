/* Intrusive circular lists. The head is a node too. */
#ifndef BTU_BASE_LIST_H
#define BTU_BASE_LIST_H

#include "base/compiler.h"

struct list {
    struct list *next, *prev;
};

#define LIST_INITIALIZER(head)                                                                     \
    {                                                                                              \
        &(head), &(head)                                                                           \
    }

/* The body may remove `node`. */
#define LIST_FOR_EACH(node, head)                                                                  \
    for (struct list * (node) = (head)->next, *node##_after = (node)->next; (node) != (head);      \
         (node) = node##_after, node##_after = (node)->next)

static inline void list_init(struct list *head)
{
    head->next = head;
    head->prev = head;
}

static inline bool list_is_empty(const struct list *head)
{
    return head->next == head;
}

static inline void list_insert(struct list *node, struct list *prev, struct list *next)
{
    node->next = next;
    node->prev = prev;
    prev->next = node;
    next->prev = node;
}

static inline void list_push_front(struct list *head, struct list *node)
{
    list_insert(node, head, head->next);
}

static inline void list_push_back(struct list *head, struct list *node)
{
    list_insert(node, head->prev, head);
}

static inline void list_remove(struct list *node)
{
    struct list *prev = node->prev, *next = node->next;
    prev->next = next;
    next->prev = prev;
}

/* Moves all of `from` to the back of `to`. */
static inline void list_append(struct list *to, struct list *from)
{
    if (list_is_empty(from))
        return;
    from->next->prev = to->prev;
    to->prev->next = from->next;
    from->prev->next = to;
    to->prev = from->prev;
    list_init(from);
}

#endif
