/* A circular list whose nodes lie inside its items, as in the kernel. Zeroed is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct list {
	struct list *next, *previous;
};

#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* For a head, that it has no items. For a node, that it is in no list. */
static inline bool list_is_empty(const struct list *head)
{
	return !head->next || head->next == head;
}

/* Does nothing for a node that is in no list. */
static inline void list_remove(struct list *node)
{
	if (node->next) {
		node->next->previous = node->previous;
		node->previous->next = node->next;
	}
	*node = (struct list){};
}

/* Takes the node out of any other list first. */
static inline void list_append(struct list *head, struct list *node)
{
	list_remove(node);
	if (!head->next)
		*head = (struct list){ head, head };
	*node = (struct list){ head, head->previous };
	head->previous->next = node;
	head->previous = node;
}

static inline void *list_item(const struct list *head, struct list *node, size_t offset)
{
	return node && node != head ? (char *)node - offset : NULL;
}

/* These give NULL for an empty list. */
#define list_first(head, type, member)                                                             \
	((type *)list_item(head, (head)->next, offsetof(type, member)))
#define list_last(head, type, member)                                                              \
	((type *)list_item(head, (head)->previous, offsetof(type, member)))

/* `item` is declared by the caller. The loop must not remove it and go on. */
#define list_for_each(item, head, member)                                                          \
	for ((item) = list_first(head, __typeof__(*(item)), member); (item);                       \
	     (item) = list_item(head, (item)->member.next, offsetof(__typeof__(*(item)), member)))
