/*
 * The turn of a runtime whose frames lie on the native stack, in BPF and in plain C.
 *
 * The runtime's bpf/runtimes/NAME/step.h includes this, and defines the two functions that are
 * declared below. A shared_function is global in BPF, so that it is verified only once: it takes no
 * pointer, and starts from current_stack_walk(). Older kernels allow calls only eight deep, and
 * runtime_step() runs in the third.
 *
 * The includer first includes step.h, and defines shared_function, DEFINE_LOOP, repeat and these:
 *
 *   current_stack_walk(), current_walk()   either may be NULL for the verifier
 *   current_stack()                        the record that frames are counted in
 *   current_code()                         a struct code_record to fill in
 *   read_stack(address, &word)             as the stack was when it was sampled
 *   read_memory(address, bytes, size)      the rest of the process, which may be newer
 *   walk_add(object, position)
 *   memo_slot_at(index)
 *   code_is_known(id), send_code()         the second returns false if the ring is full
 *
 * A function's names are sent when it is first met, so they outlive its process.
 */
#pragma once

#include "bpf/abi/records.h"

/* A frame may take several steps, to try where its caller is. */
#define MAX_STACK_STEPS (2 * MAX_STACK_FRAMES)

/* Returns whether the frame at w->at may be the runtime's. */
shared_function int runtime_begin(void);

/*
 * Adds the functions of the frame at w->at and moves to its caller. Returns STEP_FRAME then, or
 * STEP_SKIP to be called again; STEP_END if the frame is not the runtime's; or STEP_BROKEN.
 */
shared_inline int runtime_step(void);

/* ---- Memory. What cannot be read is 0 ---- */

shared_inline __u64 memory_word(__u64 address)
{
	__u64 word = 0;

	read_memory(address, &word, sizeof(word));
	return word;
}

shared_function __u64 stack_word(__u64 address)
{
	struct stack_walk *w = current_stack_walk();
	__u64 word = 0;

	if (w && !read_stack(address, &word))
		w->missed_stack = true;
	return word;
}

/* Of the frame at which the turn began. */
shared_function __u64 register_value(__u32 r)
{
	struct walk *walk = current_walk();

	r &= REGS - 1;
	if (!walk || !(walk->state.known & REG_BIT(r)))
		return 0;

	__u64 value = walk->state.regs[r];

	return walk->state.spilled & REG_BIT(r) ? stack_word(value) : value;
}

/* Without the signature that a processor may add to a return address. */
shared_inline __u64 code_address(__u64 word)
{
#if TARGET_IS_ARM64
	struct walk *walk = current_walk();

	return walk ? unwind_unsigned(&walk->state, word) : 0;
#else
	return word;
#endif
}

shared_inline bool follows_call(__u64 pc)
{
	return pc >> 16 && ends_with_call(memory_word(pc - 8));
}

/* How far a conditional jump goes from its own address; or 0 for x86's short one, or any other. */
shared_inline __s64 conditional_jump(__u64 code)
{
	if (!TARGET_IS_ARM64)
		return (code & 0xf0ff) == 0x800f ? 6 + (__s32)(code >> 16) : 0;
	if ((code & 0xff000010) == 0x54000000 || /* b.cond */
	    (code & 0x7e000000) == 0x34000000)	 /* cbz and cbnz */
		return ((__s32)(code << 8) >> 13) * 4LL;
	return 0;
}

/* For a block of memory that has been copied. */
shared_inline __u64 unaligned_word(const __u8 *bytes)
{
	return ((const struct { __u64 word; } __attribute__((packed, may_alias)) *)bytes)->word;
}

/* ---- Memos ---- */

shared_inline __u64 memo_check(__u64 key, const struct memo *memo)
{
	return id_mix(id_mix(key + memo->object, memo->position), memo->more);
}

/* Each key must be mixed from w->salt, because a memo's function counts as sent. */
shared_inline bool memo_recall(__u64 key, struct memo *memo)
{
	const struct memo_slot *slot = memo_slot_at(key % MEMO_SLOTS);

	if (!slot)
		return false;
	*memo = slot->memo;
	return slot->check == memo_check(key, memo);
}

shared_inline void memo_keep(__u64 key, const struct memo *memo)
{
	struct memo_slot *slot = memo_slot_at(key % MEMO_SLOTS);

	if (slot)
		*slot = (struct memo_slot){ memo_check(key, memo), *memo };
}

/* ---- Frames and names ---- */

/* False if the stack is too deep. */
shared_function int add_raw_frame(__u64 object, __u64 position)
{
	struct stack_walk *w = current_stack_walk();
	struct walk *walk = current_walk();

	if (!w || !walk)
		return false;
	if (walk->depth >= MAX_STACK_FRAMES) {
		w->status = TRUNCATED_DEPTH;
		return false;
	}
	walk_add(object, position);
	walk->depth++;
	return true;
}

/* `position` is kept only for lines. */
shared_inline bool add_function(__u64 id, __u64 position)
{
	struct stack_walk *w = current_stack_walk();

	return w && add_raw_frame(id, FRAME_INTERPRETED_BIT |
					      (w->with_lines ? position & FRAME_OFFSET_MASK : 0));
}

/* How far the frames had come, so that those of a wrong guess can be taken back. */
struct frames_mark {
	__u64 id;
	__u32 count, depth;
};

shared_inline void frames_mark(struct frames_mark *mark)
{
	struct stack_record *stack = current_stack();
	struct walk *walk = current_walk();

	if (stack && walk)
		*mark = (struct frames_mark){ stack->id, stack->frame_count, walk->depth };
}

shared_inline void frames_rewind(const struct frames_mark *mark)
{
	struct stack_record *stack = current_stack();
	struct walk *walk = current_walk();

	if (stack && walk) {
		stack->id = mark->id;
		stack->frame_count = mark->count;
		walk->depth = mark->depth;
	}
}

/* Starts an empty record. */
shared_inline void code_begin(struct code_record *record, struct stack_walk *w, __u64 id)
{
	w->missed_memory = false;
	record->type = RECORD_CODE;
	record->id = id;
	record->file = w->file;
	record->runtime = w->runtime.runtime;
	record->version = w->runtime.version;
	record->first_line = record->name_size = record->source_size = record->lines_size = 0;
	record->scope_size = record->joint = record->name_width = record->source_width = 0;
	record->script.key = 0;
}

/* Copies after the record's last byte. Returns how many, for the caller to add to a part's size. */
shared_function int code_append(__u64 address, __u64 size)
{
	struct code_record *record = current_code();

	if (!record)
		return 0;

	__u64 at = code_record_bytes(record);

	size = size < MAX_CODE_LINES ? size : MAX_CODE_LINES;
	asm volatile("" : "+r"(at), "+r"(size));
	if (at > 2 * MAX_CODE_NAME || size > MAX_CODE_LINES ||
	    !read_memory(address, &record->bytes[at], size))
		return 0;
	return (int)size;
}

/* Only before its source's name is begun. */
shared_inline void code_add_to_name(struct code_record *record, char character)
{
	record->bytes[record->name_size++ % MAX_CODE_NAME] = character;
}

__attribute__((unused)) shared_function int code_add_number(__u32 number)
{
	struct code_record *record = current_code();
	__u32 unit = 1000000000;

	if (!record)
		return 0;
#pragma GCC unroll 10
	for (int digit = 0; digit < 10; digit++, unit /= 10)
		if (number >= unit || unit == 1)
			code_add_to_name(record, (char)('0' + number / unit % 10));
	return 0;
}

/* A record that lacks a part is not sent. */
shared_inline bool code_end(struct stack_walk *w)
{
	if (w->missed_memory)
		return false;
	w->is_unsent |= !send_code();
	return !w->is_unsent;
}

/* ---- The turn ---- */

shared_function int take_step(void)
{
	struct stack_walk *w = current_stack_walk();

	if (!w)
		return false;
	w->missed_stack = w->missed_memory = false;

	int step = runtime_step();

	if (step == STEP_FRAME) {
		w->steps++;
		w->is_interrupted = false;
	} else if (step == STEP_END) {
		w->status = WALK_MORE;
	} else if (step != STEP_SKIP && w->status == WALK_DEFERRED) {
		w->status = w->missed_stack ? TRUNCATED_READ : TRUNCATED_RUNTIME;
	}
	return w->status == WALK_DEFERRED && !w->is_unsent;
}

DEFINE_LOOP(take_step)

/* `w` has its runtime, with_lines and state. WALK_DEFERRED is its status while the turn lasts. */
shared_inline void take_turn(struct stack_walk *w, struct walk *walk, const struct vma *vma,
			     __u32 epoch)
{
	struct unwind_state *state = &walk->state;
	__u32 depth = walk->depth;

	w->file = vma->file;
	w->globals = runtime_globals(&w->runtime, vma);
	w->process = walk->process;
	w->salt = id_mix(walk->process, epoch);
	w->at = (struct frame_regs){ state->pc, state->regs[REG_SP], register_value(REG_FP) };
	w->is_interrupted = state->interrupted;
	w->status = WALK_DEFERRED;
	w->steps = w->missed_memory = w->is_unsent = 0;
	if (!runtime_begin())
		return;
	repeat(MAX_STACK_STEPS, take_step);
	walk->status = w->status == WALK_DEFERRED ? TRUNCATED_DEPTH : w->status;
	if (!w->steps || walk->status != WALK_MORE)
		return;

	/* A runtime's code need not preserve any other register. */
	walk->declined = false;
	walk->runtime_frames += walk->depth - depth;
	state->pc = w->at.pc;
	state->regs[REG_SP] = w->at.sp;
	state->regs[REG_FP] = w->at.fp;
	state->known = REG_BIT(REG_SP) | REG_BIT(REG_FP);
	state->spilled = state->interrupted = state->inferred = 0;
	state->after_call = 1;
}
