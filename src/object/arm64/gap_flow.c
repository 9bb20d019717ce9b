/*
 * Rows for arm64 code that has no unwind data: the vDSO, PLTs, musl. Instructions have one size,
 * and few of them move sp, so the code itself can be followed. The first instruction that nothing
 * has reached is taken for a function's entry, and all paths from it are followed. If they
 * disagree, or one returns with a frame, that was no entry or no plain function, and its code gets
 * no rule.
 */
#include "object/arch.h"
#include "object/gaps.h"

#define MOV_SP_TO_FP 0x910003fd
#define SIGRETURN 0xd4000001d2801168 /* mov x8, #139; svc #0 */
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
	size_t count;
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

static bool follow(struct flow *flow, size_t index)
{
	uint32_t i = read_at(flow, index, 4);
	struct shape shape = flow->shapes[index];
	bool is_indirect = (i & 0xfe000000) == 0xd6000000;

	if (!apply(&shape, i) || shape.depth < 0 || shape.depth > MAX_DEPTH)
		return false;
	if ((i & 0xfc000000) == 0x14000000) /* b */
		return reach(flow, index + signed_bits(i, 0, 26), &shape);
	if (is_indirect && bits(i, 21, 3) != 1) /* br, or ret */
		return bits(i, 21, 3) != 2 || is_bare(&shape);
	if (!(i >> 16) || (i & 0xffe0001f) == 0xd4200000) /* udf, brk */
		return true;
	if ((is_indirect || (i & 0xfc000000) == 0x94000000) && !shape.saved.return_at) /* a call */
		return false;
	if (((i & 0xff000000) == 0x54000000 || (i & 0x7e000000) == 0x34000000) && /* b.cond, cbz */
	    !reach(flow, index + signed_bits(i, 5, 19), &shape))
		return false;
	if ((i & 0x7e000000) == 0x36000000 &&
	    !reach(flow, index + signed_bits(i, 5, 14), &shape)) /* tbz */
		return false;
	return reach(flow, index + 1, &shape);
}

/* All paths are followed even after one has failed, so that none of them passes for an entry. */
static void follow_from(struct flow *flow, size_t entry)
{
	bool is_sound = true;

	flow->reached.count = flow->next = 0;
	reach(flow, entry, &(struct shape){ .state = KNOWN });
	while (flow->next < flow->reached.count)
		is_sound &= follow(flow, flow->reached.items[flow->next++]);
	vec_for_each(index, &flow->reached)
		flow->shapes[*index].state = is_sound ? KNOWN : UNKNOWN;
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
	struct flow flow = { .code = code, .shapes = shapes, .count = code->size / 4 };
	size_t prologues = 0;

	for (size_t i = 0; i < flow.count; i++) {
		prologues += read_at(&flow, i, 4) == MOV_SP_TO_FP;
		if (read_at(&flow, i, 8) == SIGRETURN)
			shapes[i].state = shapes[i + 1].state = SIGNAL;
	}
	for (size_t i = 0; i < flow.count; i++)
		if (shapes[i].state == UNREACHED)
			follow_from(&flow, i);

	enum rule_kind otherwise =
		prologues * BYTES_PER_PROLOGUE >= code->size ? RULE_FRAME_POINTER : RULE_NONE;

	/* A handler returns to the trampoline's first byte, so the one before it is looked up. */
	for (size_t i = 0; i < flow.count; i++)
		rows_add(rows, address + 4 * i - (shapes[i].state == SIGNAL),
			 rule_for(&shapes[i], otherwise));
	free(flow.reached.items);
}
