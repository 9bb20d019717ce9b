#include "elf/frame_state.h"

#define SYMBOL_CONSTANT 1
#define FIRST_INITIAL 2			       /* and a register's number */
#define SYMBOL_STACK (FIRST_INITIAL + COLUMNS) /* a stack pointer that a shape says no more of */
#define FIRST_MADE (SYMBOL_STACK + 1)
#define MADE_BY_EACH (MAX_EFFECTS + 2) /* and the stack pointer, after it and before it */

#define TRACKED_RETURN SAVED_REGS
#define CALL_ALIGNMENT 16

/* ---- Values ---- */

static struct value initial(unsigned int reg)
{
	return (struct value){ FIRST_INITIAL + reg, 0 };
}

/* The register whose first value this counts from, or REG_NONE. */
static unsigned int initial_reg(struct value value)
{
	return value.symbol - FIRST_INITIAL < REGS ? value.symbol - FIRST_INITIAL : REG_NONE;
}

static struct value made(uint32_t id, unsigned int index)
{
	return (struct value){ FIRST_MADE + id * MADE_BY_EACH + index, 0 };
}

static struct value plus(struct value value, int64_t amount)
{
	amount += value.offset;
	return value.symbol && amount == (int32_t)amount
		       ? (struct value){ value.symbol, (int32_t)amount }
		       : (struct value){};
}

static bool is_related(struct value a, struct value b)
{
	return a.symbol && a.symbol == b.symbol;
}

static bool is_equal(struct value a, struct value b)
{
	return is_related(a, b) && a.offset == b.offset;
}

static int64_t distance(struct value to, struct value from)
{
	return (int64_t)to.offset - from.offset;
}

static unsigned int tracked_reg(unsigned int i)
{
	return i == TRACKED_RETURN ? REG_RETURN : saved_reg(i);
}

static struct value cfa_of(const struct convention *convention)
{
	return plus(initial(REG_SP), convention->pushed);
}

/* The address that a value was read from, if it is no table's entry. */
static struct value source_of(const struct symbols *symbols, struct value value, bool is_entry)
{
	uint32_t id = (value.symbol - FIRST_MADE) / MADE_BY_EACH;
	uint32_t index = (value.symbol - FIRST_MADE) % MADE_BY_EACH;

	if (value.symbol < FIRST_MADE || index >= ARRAY_SIZE(symbols->origins.items->addresses) ||
	    is_entry != !!symbols->origins.items[id].entry_size)
		return (struct value){};
	return symbols->origins.items[id].addresses[index];
}

/* ---- Memory ---- */

/* What was stored at an address, if that was kept. */
static struct value stored_at(const struct frame_state *state, struct value address)
{
	for (unsigned int i = 0; i < SLOTS; i++)
		if (is_equal(state->slots[i].address, address))
			return state->slots[i].value;
	return (struct value){};
}

/* Where the caller's value of a tracked register was stored, if it was. */
static struct value saved_at(const struct frame_state *state, unsigned int i)
{
	return is_equal(state->slots[i].value, initial(tracked_reg(i))) ? state->slots[i].address
									: (struct value){};
}

/* Forgets what was stored from `lowest` up to `end`. */
static void forget(struct frame_state *state, int64_t lowest, struct value end)
{
	for (unsigned int i = 0; i < SLOTS; i++) {
		struct value *address = &state->slots[i].address;

		if (is_related(*address, end) && address->offset >= lowest &&
		    address->offset < end.offset)
			*address = (struct value){};
	}
}

/* A probe may go through an epilogue and on into a prologue, which saves what was just loaded. */
static enum slot slot_for(unsigned int reg, struct value address, struct value value)
{
	if (is_related(value, initial(REG_SP)))
		return is_related(address, value) ? SLOT_SP : SLOT_SP_IN_REALIGNED;
	for (unsigned int i = 0; i < TRACKED_REGS; i++)
		if (is_equal(value, initial(tracked_reg(i))) ||
		    (reg == tracked_reg(i) && value.symbol >= FIRST_MADE))
			return i;
	return SLOTS;
}

/* A store through one symbol is taken to leave alone what was stored through another. */
static void store(struct frame_state *state, struct value address, unsigned int reg, int word)
{
	struct value value = reg == REG_NONE ? (struct value){} : state->regs[reg];
	enum slot slot = slot_for(reg, address, value);

	forget(state, (int64_t)address.offset - word + 1, plus(address, word));
	/* The first store is the one that saves it. */
	if (slot != SLOTS && !state->slots[slot].address.symbol &&
	    (is_related(address, state->regs[REG_SP]) || is_related(address, initial(REG_SP)) ||
	     (slot == SLOT_SP_IN_REALIGNED && is_related(address, state->regs[REG_FP]))))
		state->slots[slot] = (struct stored){ address, value };
}

/* ---- Instructions ---- */

static struct value sum(struct value a, struct value b, bool subtracts)
{
	if (b.symbol == SYMBOL_CONSTANT)
		return plus(a, subtracts ? -(int64_t)b.offset : b.offset);
	return a.symbol == SYMBOL_CONSTANT && !subtracts ? plus(b, a.offset) : (struct value){};
}

static void apply_effect(struct frame_state *state, struct symbols *symbols,
			 const struct effect *effect, uint32_t id, unsigned int index)
{
	struct value base = effect->base == REG_NONE ? (struct value){ SYMBOL_CONSTANT, 0 }
						     : state->regs[effect->base];
	struct value result = plus(base, effect->offset);
	struct origin *origin = &symbols->origins.items[id];

	switch (effect->kind) {
	case EFFECT_ADD:
	case EFFECT_SUB:
		result = sum(base, state->regs[effect->other], effect->kind == EFFECT_SUB);
		break;
	case EFFECT_LOAD:
	case EFFECT_ENTRY:
		origin->addresses[index] = result;
		origin->entry_size = effect->kind == EFFECT_ENTRY ? effect->other : 0;
		if (!origin->entry_size && stored_at(state, result).symbol)
			result = stored_at(state, result);
		else if (result.symbol)
			result = made(id, index);
		break;
	case EFFECT_STORE:
		store(state, result, effect->reg, symbols->convention->word);
		return;
	case EFFECT_LIMIT:
		state->limit = effect->offset;
		return;
	case EFFECT_COMPARE_SP:
		state->compared = effect->reg;
		return;
	}
	state->regs[effect->reg] = result;
}

static void clobber(struct frame_state *state, uint32_t regs)
{
	for (; regs; regs &= regs - 1)
		state->regs[__builtin_ctz(regs)] = (struct value){};
}

static bool find_cfa(const struct frame_state *state, const struct convention *convention,
		     struct frame_shape *shape);

/* Assembly may keep its only way to the CFA in a scratch register, if it knows its callee. */
static void apply_call(struct frame_state *state, const struct convention *convention)
{
	uint32_t kept = convention->preserved;
	struct frame_shape shape;

	if (find_cfa(state, convention, &shape))
		kept |= 1U << shape.cfa_reg;
	clobber(state, ~kept & (uint32_t)((1ULL << REGS) - 1));
	state->sp_at_call = state->regs[REG_SP];
}

static bool is_one_of(struct value value, const uint16_t numbers[2])
{
	return value.symbol == SYMBOL_CONSTANT &&
	       (value.offset == numbers[0] || value.offset == numbers[1]);
}

bool frame_state_clones(const struct frame_state *state, const struct convention *convention)
{
	return is_one_of(state->regs[convention->call_number], convention->clone_numbers) &&
	       !is_equal(state->regs[convention->clone_stack],
			 (struct value){ SYMBOL_CONSTANT, 0 });
}

void frame_state_apply(struct frame_state *state, struct symbols *symbols,
		       const struct instruction *instruction, uint32_t id)
{
	const struct convention *convention = symbols->convention;
	struct value *sp = &state->regs[REG_SP], before = *sp;

	state->regs[REG_TEMPORARY] = (struct value){};
	if (!instruction_is_branch(instruction))
		state->compared = REG_NONE;
	if (instruction->transfer == TRANSFER_SYSTEM_CALL &&
	    is_one_of(state->regs[convention->call_number], convention->exit_numbers))
		state->phase = PHASE_EXITED;

	for (unsigned int i = 0; i < instruction->effect_count; i++)
		apply_effect(state, symbols, &instruction->effects[i], id, i);
	clobber(state, instruction->clobbers);
	if (instruction_is_call(instruction))
		apply_call(state, convention);

	/* Wherever the stack pointer has gone, what is pushed from now on can be followed. */
	if (!sp->symbol && (before.symbol || instruction->clobbers & 1U << REG_SP))
		*sp = made(id, MAX_EFFECTS);
	if (is_related(*sp, before) && sp->offset > before.offset)
		forget(state, INT64_MIN, *sp);
}

void frame_state_branch(struct frame_state *state, const struct instruction *branch, bool is_taken)
{
	bool is_equal_side = branch->transfer ==
			     (is_taken ? TRANSFER_BRANCH_IF_EQUAL : TRANSFER_BRANCH_IF_UNEQUAL);

	/* The loop that touches each page of a large frame runs until sp is at a known place. */
	if (is_equal_side && state->compared != REG_NONE && state->regs[state->compared].symbol)
		state->regs[REG_SP] = state->regs[state->compared];
	if (state->phase == PHASE_CLONING && branch->transfer != TRANSFER_BRANCH)
		state->phase = is_equal_side ? PHASE_OUTERMOST : PHASE_CALLED;
}

void frame_state_rename_sp(struct frame_state *state, uint32_t id)
{
	state->regs[REG_SP] = made(id, MAX_EFFECTS + 1);
}

static bool meet_value(struct value *value, struct value other)
{
	if (!value->symbol || is_equal(*value, other))
		return false;
	*value = (struct value){};
	return true;
}

bool frame_state_meet(struct frame_state *state, const struct frame_state *other)
{
	bool changed = state->phase != other->phase && state->phase != PHASE_CALLED;

	if (changed)
		state->phase = PHASE_CALLED;
	for (unsigned int r = 0; r < REGS; r++)
		changed |= meet_value(&state->regs[r], other->regs[r]);
	for (unsigned int i = 0; i < SLOTS; i++)
		changed |= meet_value(&state->slots[i].address,
				      is_equal(state->slots[i].value, other->slots[i].value)
					      ? other->slots[i].address
					      : (struct value){});
	return changed;
}

/* ---- From a state to its shape ---- */

bool frame_state_has_record(const struct frame_state *state, const struct convention *convention)
{
	if (!convention->pushed)
		return saved_at(state, TRACKED_RETURN).symbol;
	return is_equal(state->regs[REG_FP], plus(initial(REG_SP), -convention->word)) &&
	       is_equal(state->regs[REG_FP], saved_at(state, SAVED_FP));
}

static bool hang_from(struct frame_shape *shape, unsigned int reg, int64_t offset)
{
	shape->kind = offset == (int32_t)offset ? RULE_CFA : RULE_NONE;
	shape->cfa_reg = reg;
	shape->cfa_offset = (int32_t)offset;
	return shape->kind == RULE_CFA;
}

static bool find_cfa_in_regs(const struct frame_state *state, struct value cfa, uint32_t regs,
			     struct frame_shape *shape)
{
	for (; regs; regs &= regs - 1) {
		unsigned int reg = __builtin_ctz(regs);

		if (is_related(state->regs[reg], cfa))
			return hang_from(shape, reg, distance(cfa, state->regs[reg]));
	}
	return false;
}

static bool find_cfa_in_stash(const struct frame_state *state, struct value cfa, unsigned int reg,
			      struct frame_shape *shape)
{
	const struct stored *stash = &state->slots[SLOT_SP_IN_REALIGNED];
	int64_t operand = distance(cfa, stash->value);

	if (!is_related(stash->address, state->regs[reg]) || operand != (uint8_t)operand ||
	    !hang_from(shape, reg, distance(stash->address, state->regs[reg])))
		return false;
	shape->kind = RULE_CFA_LOADED;
	shape->operand = operand;
	return true;
}

/* On x86 a frame pointer comes first: some generated code has its callees pop their arguments. */
static bool find_cfa(const struct frame_state *state, const struct convention *convention,
		     struct frame_shape *shape)
{
	struct value cfa = cfa_of(convention);
	bool prefers_fp = convention->pushed && frame_state_has_record(state, convention);

	return find_cfa_in_regs(state, cfa, 1U << (prefers_fp ? REG_FP : REG_SP), shape) ||
	       find_cfa_in_regs(state, cfa, 1U << REG_FP, shape) ||
	       find_cfa_in_regs(state, cfa, convention->preserved, shape) ||
	       (is_equal(state->regs[REG_FP], saved_at(state, SAVED_FP)) &&
		find_cfa_in_stash(state, cfa, REG_FP, shape)) ||
	       find_cfa_in_stash(state, cfa, REG_SP, shape) ||
	       find_cfa_in_stash(state, cfa, REG_FP, shape) ||
	       find_cfa_in_regs(state, cfa, (uint32_t)((1ULL << REGS) - 1), shape);
}

static struct column column_at(struct value address, struct value cfa, struct value fp)
{
	if (is_related(address, cfa))
		return (struct column){ AT_CFA, (int32_t)distance(address, cfa) };
	if (is_related(address, fp))
		return (struct column){ AT_BP, (int32_t)distance(address, fp) };
	return (struct column){ UNDEFINED, 0 };
}

static struct column find_saved(const struct frame_state *state, struct value cfa, unsigned int i)
{
	struct column column = column_at(saved_at(state, i), cfa, state->regs[REG_FP]);
	unsigned int reg = tracked_reg(i);

	if (column.where != UNDEFINED)
		return column;
	if (reg < REGS && is_equal(state->regs[reg], initial(reg)))
		return (struct column){ SAME, 0 };
	for (unsigned int r = 0; r < REGS; r++)
		if (is_equal(state->regs[r], initial(reg)))
			return (struct column){ IN_REGISTER, (int32_t)r };
	return column;
}

struct frame_shape frame_state_shape(const struct frame_state *state,
				     const struct convention *convention)
{
	struct frame_shape shape = { .is_cloning = state->phase == PHASE_CLONING };

	if (state->phase == PHASE_OUTERMOST)
		return (struct frame_shape){ .kind = RULE_ENTRY };
	if (!find_cfa(state, convention, &shape))
		return (struct frame_shape){};
	for (unsigned int i = 0; i < TRACKED_REGS; i++)
		shape.saved[i] = find_saved(state, cfa_of(convention), i);
	return shape.saved[TRACKED_RETURN].where == UNDEFINED ? (struct frame_shape){} : shape;
}

/* ---- From a shape further on to the shape at the start ---- */

/* Where the caller's value of a tracked register was at the start. */
static struct column column_at_start(const struct frame_state *state, const struct symbols *symbols,
				     struct value cfa, struct column there, unsigned int reg)
{
	struct value address = {}, value = {};

	if (there.where == AT_CFA || there.where == AT_BP) {
		address = plus(there.where == AT_CFA ? cfa : state->regs[REG_FP], there.value);
		value = stored_at(state, address);
	} else if (there.where == SAME || there.where == IN_REGISTER) {
		value = state->regs[there.where == SAME ? (int)reg : there.value];
	}
	if (value.symbol >= FIRST_MADE)
		address = value.offset ? (struct value){} : source_of(symbols, value, false);
	if (initial_reg(value) == REG_NONE || value.offset)
		return column_at(address, cfa, initial(REG_FP));
	return initial_reg(value) == reg
		       ? (struct column){ SAME, 0 }
		       : (struct column){ IN_REGISTER, (int32_t)initial_reg(value) };
}

struct frame_shape frame_state_shape_at_start(const struct frame_state *state,
					      struct symbols *symbols,
					      const struct frame_shape *there)
{
	struct value cfa = plus(state->regs[there->cfa_reg], there->cfa_offset);
	struct frame_shape shape = {};

	if (there->kind == RULE_CFA_LOADED) {
		/* The first origin is no instruction's. */
		symbols->origins.items->addresses[0] = cfa;
		cfa = plus(stored_at(state, cfa).symbol ? stored_at(state, cfa) : made(0, 0),
			   there->operand);
	} else if (there->kind != RULE_CFA) {
		return shape;
	}

	struct value source = source_of(symbols, cfa, false);

	if (initial_reg(cfa) != REG_NONE) {
		hang_from(&shape, initial_reg(cfa), cfa.offset);
	} else if (initial_reg(source) != REG_NONE && cfa.offset == (uint8_t)cfa.offset) {
		hang_from(&shape, initial_reg(source), source.offset);
		shape.kind = RULE_CFA_LOADED;
		shape.operand = cfa.offset;
	} else {
		return shape;
	}
	for (unsigned int i = 0; i < TRACKED_REGS; i++)
		shape.saved[i] =
			column_at_start(state, symbols, cfa, there->saved[i], tracked_reg(i));
	return shape;
}

/* ---- States to start from ---- */

void frame_state_unknown(struct frame_state *state)
{
	*state = (struct frame_state){ .compared = REG_NONE };
	for (unsigned int r = 0; r < REGS; r++)
		state->regs[r] = initial(r);
}

void frame_state_at_entry(struct frame_state *state, const struct convention *convention)
{
	frame_state_unknown(state);
	if (convention->pushed)
		state->slots[TRACKED_RETURN] =
			(struct stored){ initial(REG_SP), initial(REG_RETURN) };
	state->sp_at_call = cfa_of(convention);
}

struct frame_shape frame_shape_at_entry(const struct convention *convention)
{
	struct frame_state state;

	frame_state_at_entry(&state, convention);
	return frame_state_shape(&state, convention);
}

void frame_state_from_shape(struct frame_state *state, const struct convention *convention,
			    const struct frame_shape *shape)
{
	struct value cfa = cfa_of(convention), *base = &state->regs[shape->cfa_reg];

	*state = (struct frame_state){ .compared = REG_NONE, .sp_at_call = cfa };
	if (shape->kind == RULE_CFA) {
		*base = plus(cfa, -(int64_t)shape->cfa_offset);
	} else {
		*base = (struct value){ SYMBOL_STACK, 0 };
		state->slots[SLOT_SP_IN_REALIGNED] =
			(struct stored){ plus(*base, shape->cfa_offset),
					 plus(cfa, -shape->operand) };
	}
	for (unsigned int i = 0; i < TRACKED_REGS; i++) {
		const struct column *column = &shape->saved[i];

		if (column->where == AT_CFA || column->where == AT_BP)
			state->slots[i] = (struct stored){
				plus(column->where == AT_CFA ? cfa : state->regs[REG_FP],
				     column->value),
				initial(tracked_reg(i)),
			};
		else if (column->where != UNDEFINED)
			state->regs[column->where == SAME ? (int)tracked_reg(i) : column->value] =
				initial(tracked_reg(i));
	}
}

/* ---- Questions ---- */

bool frame_state_has_saved(const struct frame_state *state)
{
	for (unsigned int i = 0; i < SAVED_REGS; i++)
		if (is_related(saved_at(state, i), initial(REG_SP)) &&
		    saved_at(state, i).offset < 0)
			return true;
	return false;
}

bool frame_state_is_misaligned(const struct frame_state *state)
{
	return is_related(state->regs[REG_SP], state->sp_at_call) &&
	       distance(state->regs[REG_SP], state->sp_at_call) % CALL_ALIGNMENT;
}

bool frame_state_fits_last_call(const struct frame_state *state, const struct frame_shape *there)
{
	struct value cfa = plus(state->regs[there->cfa_reg], there->cfa_offset);

	return there->kind != RULE_CFA || !is_related(cfa, state->sp_at_call) ||
	       distance(cfa, state->sp_at_call) % CALL_ALIGNMENT == 0;
}

bool frame_state_is_bare(const struct frame_state *state)
{
	return is_equal(state->regs[REG_SP], initial(REG_SP));
}

bool frame_state_jump_table(const struct frame_state *state, const struct symbols *symbols,
			    struct jump_table *table)
{
	struct value target = state->regs[REG_TEMPORARY],
		     address = source_of(symbols, target, true);

	if (address.symbol != SYMBOL_CONSTANT)
		return false;
	*table = (struct jump_table){
		.address = address.offset,
		.base = target.offset,
		.entry_size = symbols->origins.items[(target.symbol - FIRST_MADE) / MADE_BY_EACH]
				      .entry_size,
		.count = state->limit > 0 ? state->limit + 1U : 0,
	};
	return true;
}

struct rule frame_shape_rule(const struct frame_shape *shape, const struct convention *convention)
{
	struct rule rule = {
		shape->cfa_offset, shape->kind, shape->cfa_reg, shape->operand, 0, {}
	};
	struct column columns[COLUMNS] = {};

	if (shape->kind != RULE_CFA && shape->kind != RULE_CFA_LOADED)
		return rule;
	for (unsigned int i = 0; i < TRACKED_REGS; i++)
		columns[tracked_reg(i)] = shape->saved[i];
	if (!arch_set_saved(&rule, columns, REG_RETURN, convention->word))
		return rule_of_kind(RULE_NONE);
	rule.flags |= RULE_INFERRED | (shape->is_cloning ? RULE_CLONES : 0);
	return rule;
}
