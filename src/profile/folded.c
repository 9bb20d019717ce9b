#include "profile/folded.h"

#include "base/hash.h"
#include "profile/profile.h"

void folded_deinit(struct folded *folded)
{
	interner_deinit(&folded->pool);
	vec_free(&folded->frames);
	vec_free(&folded->stacks);
	map_deinit(&folded->frame_index);
	map_deinit(&folded->stack_index);
}

const struct folded_frame *folded_get_or_add_frame(struct folded *folded, const char *name,
						   enum frame_role role, const char *library)
{
	struct folded_frame wanted = { intern_string(&folded->pool, name),
				       intern_string(&folded->pool, library), role,
				       folded->frames.count };
	const size_t key_size = offsetof(struct folded_frame, number);
	uint64_t key = hash_bytes(0, &wanted, key_size);
	struct folded_frame *frame;

	for (; (frame = map_get(&folded->frame_index, key)); key++)
		if (!memcmp(frame, &wanted, key_size))
			return frame;
	frame = memcpy(interner_alloc(&folded->pool, sizeof(*frame)), &wanted, sizeof(wanted));
	map_set(&folded->frame_index, key, frame);
	vec_push(&folded->frames, frame);
	return frame;
}

size_t folded_add_stack(struct folded *folded, struct folded_stack stack)
{
	size_t size = stack.depth * sizeof(*stack.frames);
	uint64_t key = hash_bytes(0, stack.frames, size);

	/* The index leads to a stack's copy, which starts with its place in `stacks`. */
	for (const uint32_t *copy; (copy = map_get(&folded->stack_index, key)); key++) {
		struct folded_stack *sum = &folded->stacks.items[*copy];

		if (sum->depth != stack.depth || memcmp(sum->frames, stack.frames, size) != 0)
			continue;
		sum->count += stack.count;
		sum->waits += stack.waits;
		sum->longest = MAX(sum->longest, stack.longest);
		return *copy;
	}

	uint32_t *copy = interner_alloc(&folded->pool, sizeof(*copy) + size);

	*copy = folded->stacks.count;
	stack.frames = memcpy(copy + 1, stack.frames, size);
	map_set(&folded->stack_index, key, copy);
	vec_push(&folded->stacks, stack);
	return *copy;
}

size_t folded_own_depth(const struct folded *folded, const struct folded_stack *stack)
{
	for (size_t i = 0; i < stack->depth; i++)
		if (folded_at(folded, stack, i)->role == ROLE_WAIT)
			return i + 1;
	return stack->depth;
}

const struct folded_frame *folded_leaf(const struct folded *folded,
				       const struct folded_stack *stack)
{
	size_t depth = folded_own_depth(folded, stack);
	const struct folded_frame *last = folded_at(folded, stack, depth - 1);

	if (depth < 2 || last->role != ROLE_WAIT)
		return last;
	for (size_t i = depth - 1; profile_wait_parse(last->name) != REASON_CPU && i--;) {
		const struct folded_frame *frame = folded_at(folded, stack, i);

		if (frame->role >= ROLE_NATIVE && frame->role != ROLE_KERNEL)
			return frame;
	}
	return folded_at(folded, stack, depth - 2);
}

int folded_compare_frames(const struct folded_frame *a, const struct folded_frame *b)
{
	return strcmp(a->name, b->name) ?: COMPARE(a->role, b->role) ?:
	       strcmp(a->library ?: "", b->library ?: "");
}

const char *folded_suffix(const struct folded_frame *frame)
{
	switch (frame->role) {
	case ROLE_KERNEL:
		return "_[k]";
	case ROLE_INLINED:
		return "_[i]";
	case ROLE_JIT:
		return "_[j]";
	default:
		return "";
	}
}

char *folded_label(const struct folded_frame *frame)
{
	return mem_printf("%s%s", frame->name, folded_suffix(frame));
}
