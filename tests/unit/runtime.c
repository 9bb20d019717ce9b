#include <sys/mman.h>

#include "runtimes/python/python.h"
#include "symbolize/codes.h"
#include "symbolize/jit_files.h"
#include "unit.h"

/* As a line of a perf map, the whole way through the parser's half and ctrprof's. */
static void add(struct jit_symbols *symbols, uint64_t start, uint64_t size, const char *name)
{
	scoped_fd fd = memfd_create("map", 0);
	scoped_buffer changes = {};

	dprintf(fd, "%lx %lx %s\n", start, size, name);
	perf_map_read(fd, &(uint64_t){ 0 }, &changes);
	jit_symbols_apply(symbols, cursor_over(changes.items, changes.count));
}

static const char *text_at(const struct jit_symbols *symbols, uint64_t address)
{
	const struct jit_symbol *symbol = jit_symbols_find(symbols, address);

	return symbol ? symbol->text : NULL;
}

TEST(a_new_symbol_replaces_all_that_it_touches)
{
	scoped(jit_symbols_deinit) struct jit_symbols symbols = {};

	add(&symbols, 0x100, 0x20, "a");
	add(&symbols, 0x120, 0x20, "b");
	add(&symbols, 0x140, 0x20, "c");
	add(&symbols, 0x11f, 2, "new");
	assert_text(text_at(&symbols, 0x100), NULL);
	assert_text(text_at(&symbols, 0x120), "new");
	assert_text(text_at(&symbols, 0x121), NULL);
	assert_text(text_at(&symbols, 0x140), "c");
	assert_text(text_at(&symbols, 0x160), NULL);
}

TEST(the_oldest_symbols_go_when_memory_is_used_up)
{
	scoped(jit_symbols_deinit) struct jit_symbols symbols = {};
	scoped_free char *name = mem_printf("x%*s", 2 * MAX_JIT_NAME, "x");
	const uint64_t count = MAX_JIT_MEMORY / MAX_JIT_NAME;

	for (uint64_t i = 0; i < count; i++)
		add(&symbols, 16 * i, 16, name);
	assert_in_range(symbols.memory, MAX_JIT_MEMORY / 2, MAX_JIT_MEMORY);
	assert_true(symbols.has_dropped);
	assert_null(text_at(&symbols, 0));
	assert_int_equal(strlen(text_at(&symbols, 16 * count - 1)), MAX_JIT_NAME);
}

TEST(jit_names_lose_their_tiers_and_signatures)
{
	static const char *const cases[][3] = {
		{ "JS:*price /app/my cart.js:12:3", "price", "/app/my cart.js" },
		{ "LazyCompile:~get total node:internal/x:12", "get total", "node:internal/x" },
		{ "JS:^ file:///a.mjs:12:1", "", "file:///a.mjs" },
		{ "long shop.Cart.price(int, java.lang.String)", "shop.Cart.price", "" },
		{ "StubRoutines (1)", "StubRoutines (1)", "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct jit_name name = runtime_split_jit_name(cases[i][0]);
		scoped_free char *function =
			mem_strndup(cases[i][0] + name.function_at, name.function_length);
		scoped_free char *file = mem_strndup(cases[i][0] + name.file_at, name.file_length);

		assert_text(function, cases[i][1]);
		assert_text(file, cases[i][2]);
		assert_int_equal(name.line, *cases[i][2] ? 12 : 0);
	}
}

static void assert_qualified(const char *name, uint64_t line, const char *expected)
{
	static const char source[] = "class A:\n"
				     "    text = '''\n"
				     "def fake():'''\n"
				     "    @cached(\n"
				     "1)\n"
				     "    async def method(self):\n"
				     "# a comment\n"
				     "        def inner(): pass\n"
				     "        return [x for x in y]\n"
				     "def plain(): pass";
	scoped_buffer qualified = {};

	assert_text(python_qualify(source, name, line, &qualified) ? qualified.items : NULL,
		    expected);
}

TEST(old_pythons_names_get_their_scopes_only_from_a_source_that_agrees)
{
	assert_qualified("method", 4, "A.method");
	assert_qualified("inner", 8, "A.method.<locals>.inner");
	assert_qualified("<listcomp>", 9, "A.method.<locals>.<listcomp>");
	assert_qualified("plain", 10, "plain");
	assert_qualified("other", 8, NULL);
	assert_qualified("fake", 3, NULL);
}

/* A function at line 10 whose first four bytes of code are on line 11, and the next two on 13. */
TEST(each_form_of_line_table_gives_the_same_lines)
{
	static const uint8_t tables[][4] = { { 0, 1, 4, 2 },
					     { 4, 1, 2, 2 },
					     { 0x80 | 11 << 3 | 1, 0, 0x80 | 12 << 3, 0 } };

	for (unsigned int i = 0; i < ARRAY_SIZE(tables); i++) {
		struct code code = {};

		python_runtime.interpreter->read_lines(9 + i, cursor_over(tables[i], 4), 10,
						       &code.lines);
		assert_int_equal(codes_line_at(NULL, &code, 0), 10);
		assert_int_equal(codes_line_at(NULL, &code, 1), 11);
		assert_int_equal(codes_line_at(NULL, &code, 4), 11);
		assert_int_equal(codes_line_at(NULL, &code, 5), 13);
		assert_int_equal(codes_line_at(NULL, &code, 7), i ? 0 : 13);
		free(code.lines.items);
	}
}

RUN_TESTS(T(each_form_of_line_table_gives_the_same_lines),
	  T(a_new_symbol_replaces_all_that_it_touches),
	  T(the_oldest_symbols_go_when_memory_is_used_up),
	  T(jit_names_lose_their_tiers_and_signatures),
	  T(old_pythons_names_get_their_scopes_only_from_a_source_that_agrees))
