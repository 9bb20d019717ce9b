/*
 * Defines stack_replay(), the counterpart of bpf/unwind/on_stack.bpf.c. A runtime's folder includes
 * this, and then its step.h from bpf/runtimes.
 */
#pragma once

#include "runtimes/memory_source.h"
#include "runtimes/replay.h"

#include "bpf/unwind/step.h"

/* A turn meets each function only a few times. */
#define REPLAY_MEMOS 256

/* A parser takes one turn at a time. */
static struct turn {
	struct runtime_replay *replay;
	struct stack_walk walk;
	struct stack_record stack;
	struct code_record code;
	struct memo_slot memos[REPLAY_MEMOS];
	struct map sent;
} * turn;

#define shared_function static
#define DEFINE_LOOP(step)
#define repeat(most, step) for (int left = (most); left > 0 && step(); left--)

#define current_stack_walk() (&turn->walk)
#define current_walk() (&turn->replay->walk)
#define current_stack() (&turn->stack)
#define current_code() (&turn->code)
#define memo_slot_at(index) (&turn->memos[(index) % REPLAY_MEMOS])
#define read_stack(address, word) unwind_read(&turn->replay->stack, address, word)
#define read_memory(address, bytes, size)                                                          \
	unwind_read_bytes(&turn->replay->memory, address, bytes, size)
#define code_is_known(id) (map_get(&turn->sent, id) != NULL)

static void walk_add(__u64 object, __u64 position)
{
	turn->replay->frames.count = turn->stack.frame_count++;
	vec_push(&turn->replay->frames, (struct frame){ object, position });
}

static bool send_code(void)
{
	buffer_add(&turn->replay->codes, &turn->code, code_record_size(&turn->code));
	map_set(&turn->sent, turn->code.id, turn);
	return true;
}

#include "bpf/unwind/on_stack.h"

static void forget_functions(struct runtime_replay *replay)
{
	vec_for_each(frame, &replay->frames)
		if (frame_kind(frame) == FRAME_INTERPRETED)
			*frame = (struct frame){ OBJECT_TOO_LATE, FRAME_INTERPRETED_BIT };
}

static void stack_replay(struct runtime_replay *replay)
{
	turn = mem_new(struct turn);
	turn->replay = replay;
	turn->walk.runtime = replay->runtime;
	turn->walk.with_lines = replay->with_lines;
	turn->walk.is_late = replay->is_late;
	take_turn(&turn->walk, &replay->walk, &replay->vma, 0);
	replay->frames.count = turn->stack.frame_count;
	if (turn->walk.is_stale)
		forget_functions(replay);
	map_deinit(&turn->sent);
	free(take_ptr(turn));
}
