#include "runtimes/runtime.h"
#include "symbolize/jit_names.h"
#include "symbolize/jit_symbols.h"
#include "unit.h"

static void add(struct jit_symbols *symbols, uint64_t start, uint64_t size, const char *name)
{
	jit_symbols_add(symbols, start, size, name, strlen(name));
}

TEST(a_new_symbol_replaces_all_that_it_touches)
{
	scoped(jit_symbols_deinit) struct jit_symbols symbols = {};

	add(&symbols, 0x100, 0x20, "a");
	add(&symbols, 0x120, 0x20, "b");
	add(&symbols, 0x140, 0x20, "c");
	add(&symbols, 0x11f, 2, "new");
	assert_text(jit_symbols_find(&symbols, 0x100), NULL);
	assert_text(jit_symbols_find(&symbols, 0x120), "new");
	assert_text(jit_symbols_find(&symbols, 0x121), NULL);
	assert_text(jit_symbols_find(&symbols, 0x140), "c");
	assert_text(jit_symbols_find(&symbols, 0x160), NULL);
}

TEST(the_oldest_symbols_go_when_memory_is_used_up)
{
	scoped(jit_symbols_deinit) struct jit_symbols symbols = {};
	scoped_free char *name = mem_printf("%*s", 2 * MAX_JIT_NAME, "x");
	const uint64_t count = 2 * MAX_JIT_MEMORY / MAX_JIT_NAME;

	for (uint64_t i = 0; i < count; i++)
		add(&symbols, 16 * i, 16, name);
	assert_in_range(symbols.memory, MAX_JIT_MEMORY / 2, MAX_JIT_MEMORY);
	assert_null(jit_symbols_find(&symbols, 0));
	assert_int_equal(strlen(jit_symbols_find(&symbols, 16 * count - 1)), MAX_JIT_NAME);
}

TEST(jit_names_lose_their_tiers_and_signatures)
{
	static const char *const cases[][3] = {
		{ "JS:*price /app/my cart.js:12:3", "price", "/app/my cart.js" },
		{ "LazyCompile:~get total node:internal/x:12", "get total", "node:internal/x" },
		{ "JS:^ file:///a.mjs:12:1", "(anonymous)", "file:///a.mjs" },
		{ "long shop.Cart.price(int, java.lang.String)", "shop.Cart.price", "" },
		{ "StubRoutines (1)", "StubRoutines (1)", "" },
	};
	scoped(jit_name_deinit) struct jit_name name = {};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		jit_name_parse(&name, cases[i][0]);
		assert_text(name.function.items, cases[i][1]);
		assert_text(name.file.items, cases[i][2]);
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

	assert_text(python_runtime.qualify(source, name, line, &qualified) ? qualified.items : NULL,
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

RUN_TESTS(T(a_new_symbol_replaces_all_that_it_touches),
	  T(the_oldest_symbols_go_when_memory_is_used_up),
	  T(jit_names_lose_their_tiers_and_signatures),
	  T(old_pythons_names_get_their_scopes_only_from_a_source_that_agrees))
