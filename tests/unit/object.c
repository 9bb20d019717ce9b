#include <sys/mman.h>

#include "../oracles/oracle.h"
#include "elf/demangle.h"
#include "elf/inspect.h"
#include "elf/names.h"
#include "elf/rows.h"
#include "elf/x86/rules.h"
#include "unit.h"

TEST(symbols_become_readable)
{
	static const char *const cases[][3] = {
		{ "memcpy@@GLIBC_2.14", "memcpy", "memcpy" },
		{ "_ZNK4shop4CartIlE5priceB5cxx11ElPKc", "shop::Cart<long>::price",
		  "shop::Cart<long>::price[abi:cxx11](long, char const*) const" },
		{ "_Z3maxIiET_S0_S0_", "max<int>", "int max<int>(int, int)" },
		{ "_ZN1aclEv.cold", "a::operator()", "a::operator()() [clone .cold]" },
		{ "_ZN4crab4main17h0123456789abcdefE", "crab::main",
		  "crab::main::h0123456789abcdef" },
		{ "_ZN4crab13gr$uf6$$udf$e17h0123456789abcdefE", "crab::größe",
		  "crab::größe::h0123456789abcdef" },
		{ "_ZN44_$LT$a..$u65e5$$LT$T$GT$$u20$as$u20$b..C$GT$8$u20000$17h0123456789abcdefE",
		  "<a::日<T> as b::C>::𠀀", "<a::日<T> as b::C>::𠀀::h0123456789abcdef" },
		{ "_RNvCs1_4crabu9gre_6ka8i", "crab::größe", "crab[3]::größe" },
		{ "_RNvCs1_4crab4main", "crab::main", "crab[3]::main" },
		{ "work.llvm.1234", "work", "work.llvm.1234" },
		{ "_Znot_mangled", "_Znot_mangled", "_Znot_mangled" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		for (enum name_style style = NAME_SHORT; style <= NAME_FULL; style++) {
			scoped_buffer name = {};

			demangle_symbol(&name, cases[i][0], style);
			assert_string_equal(name.items, cases[i][1 + style]);
		}
	}
}

/* One function under three names, and one whose size stops short of the code after it. */
void public_name(void);
__asm__(".text\n"
	".globl public_name, __public_name; .type public_name, @function; .type __public_name, @function\n"
	"alias: __public_name: public_name: nop; nop\n"
	".size public_name, 2; .size __public_name, 2; .size alias, 2\n"
	".fill 30, 1, 0x90\n"
	"\"$x.1\": .fill 8, 1, 0x90");

/* The CFA is rsp+56, then *(rsp+536), and then by the register alone rsp+56 again. */
void realigned(void);
__asm__(".text\n"
	".globl realigned; realigned: .cfi_startproc; .cfi_def_cfa_offset 56; nop\n"
	".cfi_escape 0x0f, 4, 0x77, 0x98, 4, 6; nop\n"
	".cfi_def_cfa_register %rsp; nop; .cfi_endproc");

extern const char __executable_start[]; /* NOLINT(bugprone-reserved-identifier) */

static const char *name_at(struct object *object, const void *code, struct buffer *answer)
{
	struct names names = {};

	buffer_clear(answer);
	names_write(object, (const char *)code - __executable_start, 0, answer);

	struct cursor c = cursor_over(answer->items, answer->count);

	assert_true(answer_read_names(&c, &names));

	const char *name = vec_last(&names.list).function;

	free(names.list.items);
	return name;
}

TEST(the_public_alias_wins_and_sizes_are_honoured)
{
	int fds[OBJECT_FILES] = { fs_open(O_RDONLY, "/proc/self/exe"), -1, -1 };
	struct object *object = object_create(fds, &(struct go_location){});
	scoped_buffer answer = {};

	assert_string_equal(name_at(object, (const char *)public_name + 1, &answer), "public_name");
	assert_string_equal(name_at(object, (const char *)public_name + 2, &answer), "");
	assert_string_equal(name_at(object, (const char *)public_name + 33, &answer), "");
	assert_string_equal(name_at(object, name_at, &answer), "name_at");
	object_destroy(object);
}

TEST(a_register_after_an_expression_has_the_offset_from_before_it)
{
	struct rule_reader reader = { .object = open_object("/proc/self/exe", NULL) };
	uint64_t start = (const char *)realigned - __executable_start;

	assert_int_equal(rule_at(&reader, start + 1).cfa_offset, 536);
	assert_int_equal(rule_at(&reader, start + 2).cfa_offset, 56);
	rule_reader_deinit(&reader);
}

TEST(rows_that_could_lead_a_search_astray_are_refused)
{
	scoped_vec struct rows rows = { .start = 0x1000, .end = 0x2000 };
	scoped_buffer packed = {};

	rows_add(&rows, 0x0800, rule_above_sp(0, 8));
	rows_add(&rows, 0x1010, rule_above_sp(8, 8));
	rows_add(&rows, 0x1020, rule_above_sp(8, 8));
	rows_add(&rows, 0x2000, rule_above_sp(16, 8));
	assert_int_equal(rows.list.count, 2);
	rows_pack(&rows, &packed);
	assert_true(answer_rows_are_sound(packed.items, packed.count));
	assert_false(answer_rows_are_sound(packed.items, packed.count - 4));

	uint32_t *last = (uint32_t *)(packed.items + packed.count) - 1, good = *last;

	*last = good | (MAX_CHUNK_RULES - 1);
	assert_false(answer_rows_are_sound(packed.items, packed.count));
	*last = good & (MAX_CHUNK_RULES - 1);
	assert_false(answer_rows_are_sound(packed.items, packed.count));
}

/* All that the parser does with a file. The sanitizers watch, and its answers must be sound. */
static void parse_whole(const struct buffer *image)
{
	int fds[OBJECT_FILES] = { memfd_create("image", 0), -1, -1 };
	scoped_buffer answer = {};
	struct names names = {};
	struct object_info info;

	fs_write_all(fds[0], image->items, image->count);
	inspect_file(fds[0], -1, &info);

	struct object *object = object_create(fds, &info.go);

	object_rows(object, 0, &answer);
	assert_true(answer_rows_are_sound(answer.items, answer.count));
	for (int i = 0; i < 20; i++) {
		buffer_clear(&answer);
		names_write(object, next_random() % (image->count + 1), 0, &answer);
		assert_true(answer_read_names(
			&(struct cursor){ .base = (uint8_t *)answer.items, .size = answer.count },
			&names));
	}
	free(names.list.items);
	object_destroy(object);
}

TEST(damaged_files_are_parsed_within_bounds)
{
	scoped_buffer original = {};

	assert_int_equal(fs_read(&original, "/bin/true"), 0);
	for (int round = 0; round < 1500; round++) {
		scoped_buffer image = {};

		buffer_add(&image, original.items,
			   round % 10 ? original.count : next_random() % original.count);
		for (int i = 0; image.count && i < 1 << round % 9; i++)
			image.items[next_random() % image.count] =
				(char)(next_random() % 3 ? next_random() : 0xff);
		parse_whole(&image);
	}
}

RUN_TESTS(T(symbols_become_readable), T(the_public_alias_wins_and_sizes_are_honoured),
	  T(a_register_after_an_expression_has_the_offset_from_before_it),
	  T(rows_that_could_lead_a_search_astray_are_refused),
	  T(damaged_files_are_parsed_within_bounds))
