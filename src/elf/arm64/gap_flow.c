/*
 * Rows for arm64 code that has no unwind data: the vDSO, PLTs, busybox. Instructions have one size,
 * and few of them move sp, so the code itself can be followed. The first instruction that nothing
 * has reached is taken for a function's entry, or else for a case of the last jump table, and all
 * paths from it are followed. If they disagree, or one returns with a frame, its code gets no rule.
 */
#include "elf/arch.h"
#include "elf/gaps.h"

#define MOV_SP_TO_FP 0x910003fd
#define SIGRETURN 0xd4000001d2801168 /* mov x8, #139; svc #0 */
#define NOP 0xd503201f
#define MAX_DEPTH (1 << 24)

/* The frame before an instruction. */
struct shape {
	enum {
		UNREACHED,
		KNOWN,
		UNKNOWN,
		SIGNAL
	} state;
	int32_t depth;
	struct saved_regs saved;
};

struct flow {
	const struct cursor *code;
	struct shape *shapes;
	bool *is_called;
	size_t count;
	struct shape at_table; /* of the last indirect jump inside a frame */
	VEC(size_t)
	reached; /* from the current entry; those from `next` on are yet to be followed */
	size_t next;
};

static uint32_t bits(uint32_t instruction, int lowest, int count)
{
	return instruction >> lowest & ((1U << count) - 1);
}

static int32_t signed_bits(uint32_t instruction, int lowest, int count)
{
	return (int32_t)(bits(instruction, lowest, count) << (32 - count)) >> (32 - count);
}

static uint64_t read_at(const struct flow *flow, size_t index, size_t size)
{
	struct cursor at = cursor_at(flow->code, 4 * index);

	return cursor_uint(&at, size);
}

/* `at` counts from the CFA. The first store of each is the one that saves it. */
static void transfer(struct shape *shape, uint32_t reg, int32_t at, bool is_load)
{
	int32_t *saved = reg == REG_RETURN ? &shape->saved.return_at
			 : reg == REG_FP   ? &shape->saved.fp_at
					   : NULL;

	if (saved && is_load && *saved == at)
		*saved = 0;
	else if (saved && !is_load && !*saved && at < 0)
		*saved = at;
}

static void apply_memory(struct shape *shape, uint32_t i)
{
	bool is_vector = bits(i, 26, 1), is_load = bits(i, 22, 1);
	bool is_pair = (i & 0x3a000000) == 0x28000000, is_indexed = (i & 0x3b200400) == 0x38000400;
	bool is_word = !is_vector && bits(i, 30, 2) == (is_pair ? 2 : 3);
	bool moves = is_pair ? bits(i, 23, 1) : is_indexed;
	bool is_after = is_pair ? bits(i, 23, 2) == 1 : is_indexed && !bits(i, 11, 1);
	int32_t offset = is_pair ? signed_bits(i, 15, 7) *
					   (4 << (is_vector ? bits(i, 30, 2) : bits(i, 31, 1)))
			 : is_indexed ? signed_bits(i, 12, 9)
				      : (int32_t)(8 * bits(i, 10, 12));
	int32_t at = (is_after ? 0 : offset) - shape->depth;

	if (bits(i, 5, 5) != REG_SP || (!is_pair && !is_indexed && (i & 0xff800000) != 0xf9000000))
		return;
	if (is_word)
		transfer(shape, bits(i, 0, 5), at, is_load);
	if (is_word && is_pair)
		transfer(shape, bits(i, 10, 5), at + 8, is_load);
	shape->depth -= moves ? offset : 0;
}

/* False if it moves sp by an amount that is not in it. */
static bool apply(struct shape *shape, uint32_t i)
{
	bool to_sp = bits(i, 0, 5) == REG_SP;

	apply_memory(shape, i);
	if (to_sp && (i & 0x3f800000) == 0x11000000) { /* add or sub, immediate */
		int32_t amount = (int32_t)(bits(i, 10, 12) << 12 * bits(i, 22, 1));

		shape->depth += bits(i, 30, 1) ? amount : -amount;
		return bits(i, 5, 5) == REG_SP;
	}
	return !to_sp ||
	       ((i & 0x3fe00000) != 0x0b200000 &&			  /* with a register */
		((i & 0x1f800000) != 0x12000000 || bits(i, 29, 2) == 3)); /* and, to align */
}

static bool is_bare(const struct shape *shape)
{
	return !shape->depth && !shape->saved.return_at;
}

/* False if another path reached it with another frame. A jump out of the code is a tail call. */
static bool reach(struct flow *flow, size_t index, const struct shape *shape)
{
	if (index >= flow->count)
		return is_bare(shape);

	struct shape *there = &flow->shapes[index];

	if (there->state != UNREACHED)
		return there->state == SIGNAL ||
		       (there->state == KNOWN && there->depth == shape->depth &&
			there->saved.return_at == shape->saved.return_at);
	*there = *shape;
	vec_push(&flow->reached, index);
	return true;
}

static bool is_call(uint32_t instruction)
{
	return (instruction & 0xfc000000) == 0x94000000;
}

/* What follows a call that never returns is padding, another function, or another path's code. */
static bool comes_back(const struct flow *flow, size_t index, const struct shape *shape)
{
	size_t next = index;

	while (next < flow->count && next < index + 16 && read_at(flow, next, 4) == NOP)
		next++;

	struct shape after = *shape;

	apply(&after, read_at(flow, next, 4));
	if (next >= flow->count || flow->is_called[next] || after.depth > shape->depth)
		return false;
	return flow->shapes[next].state != KNOWN || flow->shapes[next].depth == shape->depth;
}

static bool follow(struct flow *flow, size_t index)
{
	uint32_t i = read_at(flow, index, 4);
	struct shape shape = flow->shapes[index];
	bool is_indirect = (i & 0xfe000000) == 0xd6000000;

	if (!apply(&shape, i) || shape.depth < 0 || shape.depth > MAX_DEPTH)
		return false;
	if ((i & 0xfc000000) == 0x14000000) /* b */
		return reach(flow, index + signed_bits(i, 0, 26), &shape);
	if (is_indirect && !bits(i, 21, 3) && !is_bare(&shape)) /* br */
		flow->at_table = shape;
	if (is_indirect && bits(i, 21, 3) != 1)
		return bits(i, 21, 3) != 2 /* ret */ || is_bare(&shape);
	if (!(i >> 16) || (i & 0xffe0001f) == 0xd4200000) /* udf, brk */
		return true;
	if (is_indirect || is_call(i))
		return shape.saved.return_at &&
		       (!comes_back(flow, index + 1, &shape) || reach(flow, index + 1, &shape));
	if (((i & 0xff000000) == 0x54000000 || (i & 0x7e000000) == 0x34000000) && /* b.cond, cbz */
	    !reach(flow, index + signed_bits(i, 5, 19), &shape))
		return false;
	if ((i & 0x7e000000) == 0x36000000 &&
	    !reach(flow, index + signed_bits(i, 5, 14), &shape)) /* tbz */
		return false;
	return reach(flow, index + 1, &shape);
}

/* All paths are followed even after one has failed, so that none of them passes for an entry. */
static bool follow_from(struct flow *flow, size_t start, struct shape shape)
{
	bool is_sound = true;

	flow->reached.count = flow->next = 0;
	reach(flow, start, &shape);
	while (flow->next < flow->reached.count)
		is_sound &= follow(flow, flow->reached.items[flow->next++]);
	return is_sound;
}

static void forget_reached(struct flow *flow, struct shape shape)
{
	vec_for_each(index, &flow->reached)
		flow->shapes[*index] = shape;
}

static void explore(struct flow *flow, size_t start)
{
	struct shape at_table = flow->is_called[start] ? (struct shape){} : flow->at_table;

	flow->at_table = at_table;
	if (follow_from(flow, start, (struct shape){ .state = KNOWN }))
		return;
	if (at_table.state == KNOWN) {
		forget_reached(flow, (struct shape){});
		flow->at_table = at_table;
		if (follow_from(flow, start, at_table))
			return;
	}
	forget_reached(flow, (struct shape){ .state = UNKNOWN });
	flow->at_table = at_table;
}

static struct rule rule_for(const struct shape *shape, enum rule_kind otherwise)
{
	if (shape->state != KNOWN)
		return rule_of_kind(shape->state == SIGNAL ? RULE_SIGNAL : otherwise);
	return (struct rule){ .kind = RULE_CFA,
			      .cfa_reg = REG_SP,
			      .cfa_offset = shape->depth,
			      .operand = REG_RETURN,
			      .flags = shape->saved.return_at ? 0 : RULE_RETURN_IN_REG,
			      .saved = shape->saved };
}

void arch_add_gap(const struct cursor *code, uint64_t address, const struct elf_section *section,
		  bool is_whole, struct rows *rows)
{
	/* The bytes of a smaller gap are not kept, unless it is a section. */
	if (address % 4 || (code->size < MIN_GAP_SIZE && !is_whole))
		return;

	scoped_free struct shape *shapes = mem_zalloc((code->size / 4 + 1) * sizeof(*shapes));
	scoped_free bool *is_called = mem_zalloc(code->size / 4 + 1);
	struct flow flow = {
		.code = code, .shapes = shapes, .is_called = is_called, .count = code->size / 4
	};
	size_t prologues = 0;

	for (size_t i = 0; i < flow.count; i++) {
		uint32_t instruction = read_at(&flow, i, 4);
		size_t target = i + signed_bits(instruction, 0, 26);

		prologues += instruction == MOV_SP_TO_FP;
		if (is_call(instruction) && target < flow.count)
			is_called[target] = true;
		if (read_at(&flow, i, 8) == SIGRETURN)
			shapes[i].state = shapes[i + 1].state = SIGNAL;
	}
	for (size_t i = 0; i < flow.count; i++)
		if (shapes[i].state == UNREACHED)
			explore(&flow, i);

	enum rule_kind otherwise =
		prologues * BYTES_PER_PROLOGUE >= code->size ? RULE_FRAME_POINTER : RULE_NONE;

	/* A handler returns to the trampoline's first byte, so the one before it is looked up. */
	for (size_t i = 0; i < flow.count; i++)
		rows_add(rows, address + 4 * i - (shapes[i].state == SIGNAL),
			 rule_for(&shapes[i], otherwise));
	free(flow.reached.items);
}
