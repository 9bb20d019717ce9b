/*
 * DWARF can describe a frame with any expression. Compilers and assembly authors use a handful of
 * shapes, and only those become rules; the rest is RULE_UNSUPPORTED, never a guess.
 */
#include "elf/cfi_rows.h"

#include <dwarf.h>

#include "elf/arch.h"

#define MAX_REMEMBERED 32
#define OPERAND_MASK 0x3f

struct frame_state {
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
	struct frame_state state, initial, remembered[MAX_REMEMBERED];
	size_t depth;
};

static struct rule rule_for(const struct machine *m)
{
	const struct frame_state *state = &m->state;
	struct rule rule = {
		.kind = state->cfa_kind,
		.cfa_reg = state->cfa_reg,
		.cfa_offset = (int32_t)state->cfa_offset,
		.operand = state->cfa_operand,
	};

	if (m->entry.is_signal)
		return rule_of_kind(RULE_SIGNAL);
	if (state->columns[m->entry.return_column].where == UNDEFINED)
		return rule_of_kind(RULE_ENTRY);
	if (rule.kind == RULE_UNSUPPORTED || state->cfa_reg >= REGS ||
	    state->cfa_offset != rule.cfa_offset || state->cfa_operand != rule.operand ||
	    state->columns[REG_SP].where > UNDEFINED ||
	    !arch_set_saved(&rule, state->columns, m->entry.return_column))
		return rule_of_kind(RULE_UNSUPPORTED);
	return rule;
}

static void advance_to(struct machine *m, uint64_t address)
{
	if (address <= m->address)
		return;
	if (m->address < m->end)
		rows_add(m->rows, m->address, rule_for(m));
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

static void set_column(struct machine *m, uint64_t reg, struct column column)
{
	if (reg < COLUMNS)
		m->state.columns[reg] = column;
}

static void restore_column(struct machine *m, uint64_t reg)
{
	if (reg < COLUMNS)
		m->state.columns[reg] = m->initial.columns[reg];
}

/* Whether the rest is "+ (((pc & 15) >= N) << 3)", which linkers emit for a PLT. */
static bool read_plt_expression(struct cursor c, uint64_t *threshold)
{
	static const uint8_t before[] = { DW_OP_breg16, 0, DW_OP_lit15, DW_OP_and };
	static const uint8_t after[] = { DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus };
	const void *first = cursor_bytes(&c, sizeof(before));
	uint8_t literal = cursor_u8(&c);
	const void *second = cursor_bytes(&c, sizeof(after));

	if (!first || !second || cursor_left(&c) || memcmp(first, before, sizeof(before)) != 0 ||
	    memcmp(second, after, sizeof(after)) != 0)
		return false;
	*threshold = (uint64_t)literal - DW_OP_lit0;
	return true;
}

static void set_cfa_expression(struct frame_state *state, struct cursor c)
{
	state->cfa_reg = (uint64_t)cursor_u8(&c) - DW_OP_breg0;
	state->cfa_offset = cursor_sleb(&c);
	state->cfa_operand = 0;
	state->cfa_kind = RULE_CFA;
	if (read_plt_expression(c, &state->cfa_operand)) {
		state->cfa_kind = RULE_PLT;
		return;
	}
	if (cursor_left(&c))
		state->cfa_kind = cursor_u8(&c) == DW_OP_deref ? RULE_CFA_LOADED : RULE_UNSUPPORTED;
	if (cursor_left(&c)) {
		if (cursor_u8(&c) != DW_OP_plus_uconst)
			cursor_fail(&c);
		state->cfa_operand = cursor_uleb(&c);
	}
	if (c.failed || cursor_left(&c))
		state->cfa_kind = RULE_UNSUPPORTED;
}

/* gcc saves registers relative to bp in a frame that it has realigned. */
static struct column column_for_expression(struct cursor c)
{
	bool from_bp = cursor_u8(&c) == DW_OP_breg0 + REG_FP;
	int64_t offset = cursor_sleb(&c);

	return (struct column){ from_bp && !c.failed && !cursor_left(&c) ? AT_BP : ELSEWHERE,
				offset };
}

static void set_cfa_register(struct frame_state *state, uint64_t reg)
{
	state->cfa_kind = RULE_CFA;
	state->cfa_reg = reg;
	state->cfa_offset = state->plain_offset;
	state->cfa_operand = 0;
}

/* The instructions that define the CFA. False for any other. */
static bool run_cfa_op(struct machine *m, uint8_t op, struct cursor *c)
{
	switch (op) {
	case DW_CFA_def_cfa_register:
		set_cfa_register(&m->state, cursor_uleb(c));
		return true;
	case DW_CFA_def_cfa:
		set_cfa_register(&m->state, cursor_uleb(c));
		/* fallthrough */
	case DW_CFA_def_cfa_offset:
		m->state.cfa_offset = m->state.plain_offset = (int64_t)cursor_uleb(c);
		return true;
	case DW_CFA_def_cfa_sf:
		set_cfa_register(&m->state, cursor_uleb(c));
		/* fallthrough */
	case DW_CFA_def_cfa_offset_sf:
		m->state.cfa_offset = m->state.plain_offset = scaled(m, cursor_sleb(c));
		return true;
	case DW_CFA_def_cfa_expression:
		set_cfa_expression(&m->state, cursor_take(c, cursor_uleb(c)));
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
		column = (struct column){ AT_CFA, scaled(m, cursor_uleb(c)) };
		break;
	case DW_CFA_offset_extended_sf:
		column = (struct column){ AT_CFA, scaled(m, cursor_sleb(c)) };
		break;
	case DW_CFA_GNU_negative_offset_extended:
		column = (struct column){ AT_CFA, scaled(m, -cursor_uleb(c)) };
		break;
	case DW_CFA_undefined:
		column.where = UNDEFINED;
		break;
	case DW_CFA_same_value:
		column.where = SAME;
		break;
	case DW_CFA_register:
		column = (struct column){ IN_REGISTER, (int64_t)cursor_uleb(c) };
		break;
	case DW_CFA_expression:
		column = column_for_expression(cursor_take(c, cursor_uleb(c)));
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
		set_column(m, op & OPERAND_MASK,
			   (struct column){ AT_CFA, scaled(m, cursor_uleb(c)) });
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
	m.state = m.initial = (struct frame_state){ .cfa_kind = RULE_UNSUPPORTED };

	bool understood = cfi_read_entry(m.section, function->position, &m.entry) &&
			  m.entry.return_column < COLUMNS && run(&m, m.entry.initial);

	m.initial = m.state;
	if (understood && run(&m, m.entry.program))
		advance_to(&m, m.end);
	else if (m.address < m.end)
		rows_add(rows, m.address, rule_of_kind(RULE_UNSUPPORTED));
}
