/* Circular lists whose nodes live inside their values, so that queueing allocates nothing. */
#ifndef WEFT_LIST_H
#define WEFT_LIST_H

#include <stddef.h>

/* A list's head, or a place in one. A node that is in no list is an empty list. */
typedef struct Node {
    struct Node *prev, *next;
} Node;

#define OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove the node. */
#define EACH(node, head)                                                                                     \
    for (Node *node = (head)->next, *after_##node = node->next; node != (head);                              \
         node = after_##node, after_##node = node->next)

static inline void list_init(Node *head)
{
    head->prev = head->next = head;
}

static inline int list_empty(const Node *head)
{
    return head->next == head;
}

/* Puts node before another. Before the head is at the end. */
static inline void list_insert(Node *before, Node *node)
{
    *node = (Node){before->prev, before};
    node->prev->next = node;
    before->prev = node;
}

static inline void list_remove(Node *node)
{
    node->prev->next = node->next;
    node->next->prev = node->prev;
    list_init(node);
}

#endif
