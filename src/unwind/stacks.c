#include "unwind/stacks.h"

#include <string.h>

#include "base/mem.h"

uint64_t stacks_add(struct map *stacks, const struct stack_record *head, const struct frame *frames)
{
	struct raw_stack *stack = map_get(stacks, head->id);

	if (!stack) {
		stack = mem_zalloc(sizeof(*stack) + head->frame_count * sizeof(*frames));
		stack->status = head->status;
		stack->frame_count = head->frame_count;
		memcpy(stack->frames, frames, head->frame_count * sizeof(*frames));
		map_set(stacks, head->id, stack);
	}
	stack->epoch = MAX(stack->epoch, head->epoch);
	return head->id;
}

static bool drop_if_older(void *stack, void *epoch)
{
	if (((struct raw_stack *)stack)->epoch >= *(uint32_t *)epoch)
		return false;
	free(stack);
	return true;
}

void stacks_sweep(struct map *stacks, uint32_t epoch)
{
	map_remove_if(stacks, drop_if_older, &epoch);
}
