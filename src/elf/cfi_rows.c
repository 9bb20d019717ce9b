/*
 * DWARF can describe a frame with any expression. Compilers and assembly authors use a handful of
 * shapes, and only those become rules; the rest is RULE_UNSUPPORTED, never a guess.
 */
#include "elf/cfi_rows.h"

#include <dwarf.h>

#include "elf/arch.h"

#define MAX_REMEMBERED 32
#define OPERAND_MASK 0x3f

struct cfi_state {
	enum rule_kind cfa_kind;
	uint64_t cfa_reg, cfa_operand;
	int64_t cfa_offset;
	int64_t plain_offset; /* the last outside an expression: a new register goes with it */
	struct column columns[COLUMNS];
};

struct machine {
	const struct cfi_section *section;
	struct cfi_entry entry;
	struct rows *rows;
	uint64_t address, end;
	unsigned int return_column;
	bool follows_gap;
	struct cfi_state state, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static unsigned int word_of(const struct machine *m)
{
	return m->section->pointer_size;
}

static unsigned int column_of(const struct machine *m, uint64_t number)
{
	return arch_column(number, word_of(m));
}

/*
 * OCaml marks its stack switches as signal frames too, so that debuggers go on past them. A real
 * one says where the kernel saved sp, or on arm64 just where its frame record is.
 */
static bool is_signal_frame(const struct machine *m)
{
	return m->entry.is_signal && (m->state.columns[REG_SP].where == AT_CFA ||
				      m->state.columns[m->return_column].where == ELSEWHERE ||
				      (m->state.cfa_reg == REG_FP && !m->state.cfa_offset));
}

/* longjmp has the new stack pointer in a register, and its CFA is only where the others are. */
static void hang_from_new_sp(struct cfi_state *state)
{
	state->cfa_kind = RULE_CFA;
	state->cfa_reg = state->columns[REG_SP].value;
	state->cfa_offset = 0;
	state->cfa_operand = 0;
	state->columns[REG_SP].where = SAME;
	for (unsigned int i = 0; i < COLUMNS; i++)
		if (state->columns[i].where == AT_CFA)
			state->columns[i].where = ELSEWHERE;
}

static struct rule rule_for(const struct machine *m)
{
	const struct cfi_state *state = &m->state;
	const struct column *sp = &state->columns[REG_SP];
	struct cfi_state switched;

	if (sp->where == IN_REGISTER) {
		switched = *state;
		hang_from_new_sp(&switched);
		state = &switched;
	}

	struct rule rule = {
		.kind = state->cfa_kind,
		.cfa_reg = state->cfa_reg,
		.cfa_offset = (int32_t)state->cfa_offset,
		.operand = state->cfa_operand,
	};

	if (is_signal_frame(m))
		return (struct rule){ .kind = RULE_SIGNAL,
				      .cfa_offset =
					      (int32_t)(state->cfa_offset +
							(sp->where == AT_CFA ? sp->value : 0)) };
	if (state->columns[m->return_column].where == UNDEFINED)
		return rule_of_kind(RULE_ENTRY);
	if (rule.kind == RULE_UNSUPPORTED || state->cfa_reg >= REGS ||
	    state->cfa_offset != rule.cfa_offset || state->cfa_operand != rule.operand ||
	    state->columns[REG_SP].where > UNDEFINED ||
	    !arch_set_saved(&rule, state->columns, m->return_column, (int)word_of(m)))
		return rule_of_kind(RULE_UNSUPPORTED);
	return rule;
}

static void advance_to(struct machine *m, uint64_t address)
{
	if (address <= m->address)
		return;
	if (m->address < m->end) {
		struct rule rule = rule_for(m);
		/* A handler returns to a trampoline's first byte, so the one before is looked up.
		 */
		bool is_early =
			rule.kind == RULE_SIGNAL && m->address == m->entry.start && m->follows_gap;

		rows_add(m->rows, m->address - is_early, rule);
	}
	m->address = address;
}

static void advance_by(struct machine *m, uint64_t delta)
{
	advance_to(m, m->address + delta * m->entry.code_factor);
}

static int64_t scaled(const struct machine *m, uint64_t offset)
{
	return (int64_t)(offset * (uint64_t)m->entry.data_factor);
}

static struct column column_at(enum column_place where, int64_t value)
{
	return (struct column){ value == (int32_t)value ? where : ELSEWHERE, (int32_t)value };
}

static void set_column(struct machine *m, uint64_t number, struct column column)
{
	unsigned int reg = column_of(m, number);

	if (reg < COLUMNS)
		m->state.columns[reg] = column;
}

static void restore_column(struct machine *m, uint64_t number)
{
	unsigned int reg = column_of(m, number);

	if (reg < COLUMNS)
		m->state.columns[reg] = m->initial.columns[reg];
}

/* Steps over these operations if they come next. */
#define accept(c, ...)                                                                             \
	accept_bytes(c, (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ }))

static bool accept_bytes(struct cursor *c, const uint8_t *bytes, size_t size)
{
	return cursor_left(c) >= size && !memcmp(c->base + c->at, bytes, size) &&
	       cursor_bytes(c, size);
}

/* The register of a DW_OP_breg; COLUMNS for any other operation. Its offset comes next. */
static unsigned int read_base(const struct machine *m, struct cursor *c)
{
	uint8_t op = cursor_u8(c);

	return op >= DW_OP_breg0 && op <= DW_OP_breg31 ? column_of(m, op - DW_OP_breg0) : COLUMNS;
}

/* The two shapes that go on with a second register. */
static enum rule_kind read_second_register(struct machine *m, struct cursor *c)
{
	unsigned int reg = read_base(m, c);

	/* + (((pc & 15) >= N) << log2(word)), which linkers emit for a PLT. */
	if (reg == REG_RETURN && accept(c, 0, DW_OP_lit15, DW_OP_and)) {
		m->state.cfa_operand = (uint64_t)cursor_u8(c) - DW_OP_lit0;
		return accept(c, DW_OP_ge, word_of(m) == 8 ? DW_OP_lit3 : DW_OP_lit2, DW_OP_shl,
			      DW_OP_plus)
			       ? RULE_PLT
			       : RULE_UNSUPPORTED;
	}
	/* OpenSSL's multiplication keeps the old stack pointer after an array of that many words.
	 */
	m->state.cfa_operand = reg;
	return reg < REGS && accept(c, 0, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref,
				    DW_OP_plus_uconst, 8)
		       ? RULE_CFA_INDEXED
		       : RULE_UNSUPPORTED;
}

static void set_cfa_expression(struct machine *m, struct cursor c)
{
	struct cfi_state *state = &m->state;

	state->cfa_reg = read_base(m, &c);
	state->cfa_offset = cursor_sleb(&c);
	state->cfa_operand = 0;
	state->cfa_kind = RULE_CFA;
	if (accept(&c, DW_OP_deref)) {
		accept(&c, DW_OP_plus_uconst, 0);
		state->cfa_kind = accept(&c, DW_OP_deref) ? RULE_CFA_LOADED_TWICE : RULE_CFA_LOADED;
		if (accept(&c, DW_OP_plus_uconst))
			state->cfa_operand = cursor_uleb(&c);
	} else if (cursor_left(&c)) {
		state->cfa_kind = read_second_register(m, &c);
	}
	if (c.failed || cursor_left(&c))
		state->cfa_kind = RULE_UNSUPPORTED;
}

/* gcc saves registers relative to bp in a frame that it has realigned. */
static struct column column_for_expression(const struct machine *m, struct cursor c)
{
	bool from_bp = read_base(m, &c) == REG_FP;
	int64_t offset = cursor_sleb(&c);

	return column_at(from_bp && !c.failed && !cursor_left(&c) ? AT_BP : ELSEWHERE, offset);
}

static void set_cfa_register(struct machine *m, uint64_t number)
{
	struct cfi_state *state = &m->state;

	state->cfa_kind = RULE_CFA;
	state->cfa_reg = column_of(m, number);
	state->cfa_offset = state->plain_offset;
	state->cfa_operand = 0;
}

/* The instructions that define the CFA. False for any other. */
static bool run_cfa_op(struct machine *m, uint8_t op, struct cursor *c)
{
	switch (op) {
	case DW_CFA_def_cfa_register:
		set_cfa_register(m, cursor_uleb(c));
		return true;
	case DW_CFA_def_cfa:
		set_cfa_register(m, cursor_uleb(c));
		/* fallthrough */
	case DW_CFA_def_cfa_offset:
		m->state.cfa_offset = m->state.plain_offset = (int64_t)cursor_uleb(c);
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(m, cursor_uleb(c));
		/* fallthrough */
	case DW_CFA_def_cfa_offset_sf:
		m->state.cfa_offset = m->state.plain_offset = scaled(m, cursor_sleb(c));
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(m, cursor_take(c, cursor_uleb(c)));
		return true;
	default:
		return false;
	}
}

/* The instructions whose first operand is a register. False for any other. */
static bool run_column_op(struct machine *m, uint8_t op, struct cursor *c)
{
	uint64_t reg = cursor_uleb(c);
	struct column column = { ELSEWHERE, 0 };

	switch (op) {
	case DW_CFA_restore_extended:
		restore_column(m, reg);
		return true;
	case DW_CFA_offset_extended:
		column = column_at(AT_CFA, scaled(m, cursor_uleb(c)));
		break;
	case DW_CFA_offset_extended_sf:
		column = column_at(AT_CFA, scaled(m, cursor_sleb(c)));
		break;
	case DW_CFA_GNU_negative_offset_extended:
		column = column_at(AT_CFA, scaled(m, -cursor_uleb(c)));
		break;
	case DW_CFA_undefined:
		column.where = UNDEFINED;
		break;
	case DW_CFA_same_value:
		column.where = SAME;
		break;
	case DW_CFA_register:
		column = column_at(IN_REGISTER, column_of(m, cursor_uleb(c)));
		break;
	case DW_CFA_expression:
		column = column_for_expression(m, cursor_take(c, cursor_uleb(c)));
		break;
	case DW_CFA_val_expression:
		cursor_bytes(c, cursor_uleb(c));
		break;
	case DW_CFA_val_offset:
	case DW_CFA_val_offset_sf:
		cursor_uleb(c);
		break;
	default:
		return false;
	}
	set_column(m, reg, column);
	return true;
}

static bool run_op(struct machine *m, uint8_t op, struct cursor *c)
{
	switch (op > OPERAND_MASK ? op & ~OPERAND_MASK : op) {
	case DW_CFA_nop:
	case DW_CFA_AARCH64_negate_ra_state: /* every return address is stripped of its signature */
		return true;
	case DW_CFA_advance_loc:
		advance_by(m, op & OPERAND_MASK);
		return true;
	case DW_CFA_advance_loc1:
	case DW_CFA_advance_loc2:
	case DW_CFA_advance_loc4:
		advance_by(m, cursor_uint(c, 1U << (op - DW_CFA_advance_loc1)));
		return true;
	case DW_CFA_set_loc:
		advance_to(m, cfi_read_pointer(m->section, c, m->entry.encoding));
		return true;
	case DW_CFA_offset:
		set_column(m, op & OPERAND_MASK, column_at(AT_CFA, scaled(m, cursor_uleb(c))));
		return true;
	case DW_CFA_restore:
		restore_column(m, op & OPERAND_MASK);
		return true;
	case DW_CFA_remember_state:
		if (m->depth == MAX_REMEMBERED)
			return false;
		m->remembered[m->depth++] = m->state;
		return true;
	case DW_CFA_restore_state:
		if (!m->depth)
			return false;
		m->state = m->remembered[--m->depth];
		return true;
	case DW_CFA_GNU_args_size:
		cursor_uleb(c);
		return true;
	default:
		return run_cfa_op(m, op, c) || run_column_op(m, op, c);
	}
}

static bool run(struct machine *m, struct cursor c)
{
	while (cursor_left(&c))
		if (!run_op(m, cursor_u8(&c), &c))
			return false;
	return !c.failed;
}

void cfi_add_rows(const struct cfi *cfi, const struct cfi_function *function, struct rows *rows)
{
	/* Not zeroed as a whole: the remembered states are many times the size of the rest. */
	struct machine m;

	m.section = &cfi->sections[function->section];
	m.rows = rows;
	m.address = function->start;
	m.end = function->end;
	m.depth = 0;
	m.follows_gap = function == cfi->functions.items || function[-1].end < function->start;
	m.state = m.initial = (struct cfi_state){ .cfa_kind = RULE_UNSUPPORTED };

	bool understood = cfi_read_entry(m.section, function->position, &m.entry);

	m.return_column = column_of(&m, m.entry.return_column);
	understood = understood && m.return_column < COLUMNS && run(&m, m.entry.initial);
	m.initial = m.state;
	if (understood && run(&m, m.entry.program))
		advance_to(&m, m.end);
	else if (m.address < m.end)
		rows_add(rows, m.address, rule_of_kind(RULE_UNSUPPORTED));
}
