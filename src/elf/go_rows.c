/*
 * Go keeps frame pointers, but not in leaves, so following them would skip callers. The table
 * gives each instruction's stack depth instead. That fails only in the runtime's few functions
 * that switch stacks, which are known here by name.
 */
#include "elf/go_rows.h"

#include "base/text.h"
#include "elf/arch.h"

static bool is_named(const struct go_function *function, const char *name)
{
	const char *rest = text_after(function->name, "runtime.");

	return rest && !strcmp(rest, name);
}

static bool is_sigreturn(const struct go_function *function)
{
	return is_named(function, "sigreturn") || is_named(function, "sigreturn__sigaction");
}

static bool has_frame(const struct go_table *table, const struct go_function *function)
{
	struct go_values depths = go_values_of(table, function, function->sp_values);

	while (go_values_next(&depths))
		if (depths.value > 0)
			return true;
	return false;
}

/* The one rule for a whole function, or RULE_NONE if its depths decide. */
static enum rule_kind special_kind(const struct go_table *table, const struct go_function *function)
{
	/* Go's own tracebacks stop at sigtramp, but the kernel's signal frame lies above it. */
	if (function->flags & GO_TOP_FRAME)
		return is_named(function, "sigtramp") ? RULE_NONE : RULE_ENTRY;
	if (is_sigreturn(function))
		return RULE_SIGNAL;
	if (!(function->flags & GO_WRITES_SP))
		return RULE_NONE;
	/* These two start the scheduler's stack afresh, and never return. */
	if (is_named(function, "mcall") || is_named(function, "morestack"))
		return RULE_ENTRY;
	if (arch_go_keeps_frame(has_frame(table, function), table->since_1_20))
		return RULE_NONE;
	if (is_named(function, "systemstack"))
		return RULE_GO_SYSTEM;
	if (is_named(function, "asmcgocall"))
		return RULE_GO_CGO;
	/* Only the child is on another stack, and it is in mstart at once. */
	return is_named(function, "clone") ? RULE_NONE : RULE_UNSUPPORTED;
}

static void add_function(const struct go_table *table, const struct go_function *function,
			 struct rows *rows)
{
	struct go_values depths = go_values_of(table, function, function->sp_values);
	enum rule_kind kind = special_kind(table, function);
	/* A signal handler makes the interrupted code seem to have called these. */
	bool injected = is_named(function, "asyncPreempt") || is_named(function, "sigpanic");

	if (kind != RULE_NONE) {
		rows_add(rows, function->start - (kind == RULE_SIGNAL), rule_of_kind(kind));
		return;
	}
	while (go_values_next(&depths) && depths.start < function->end) {
		bool switched = (function->flags & GO_WRITES_SP) && depths.value > 0;
		struct rule rule = depths.value < 0 || depths.value > INT32_MAX - 16
					   ? rule_of_kind(RULE_UNSUPPORTED)
					   : arch_go_rule(depths.value, switched, table->word);

		if (injected)
			rule.flags |= RULE_RETURN_EXACT;
		rows_add(rows, depths.start, rule);
	}
	if (depths.end < function->end)
		rows_add(rows, depths.end, rule_of_kind(RULE_NONE));
}

void go_add_rows(const struct go_table *table, struct rows *rows)
{
	struct go_function function;

	for (uint32_t i = go_table_index(table, rows->start); i < table->count; i++) {
		bool known = go_table_function(table, i, &function);

		if (function.start > rows->end)
			break;
		if (known)
			add_function(table, &function, rows);
		else
			rows_add(rows, function.start, rule_of_kind(RULE_NONE));
	}
}
