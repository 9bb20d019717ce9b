/* CRuby's layouts. The headers that it installs have none of them. */
#include "runtimes/memory_source.h"

#include "bpf/runtimes/ruby/layout.h"
#include "elf/exports.h"
#include "runtimes/ruby/ruby.h"

#define USER_FLAG(n) (1 << (12 + (n)))

#define FROM_3_3                                                                                   \
	.frame_size = 56, .body_instructions = 112, .classes = CLASSES_WITH_FIELDS,                \
	.class_path = 0x98

static const struct release {
	uint32_t version;
	uint32_t first_id; /* the serial number that its table of symbols starts with */
	struct ruby_layout layout;
} releases[] = {
	{ 31,
	  238,
	  { .frame_size = 64,
	    .body_instructions = 120,
	    .has_small_strings = true,
	    .publishes_early = true,
	    .classes = CLASSES_WITH_TABLE,
	    .singleton_flag = USER_FLAG(0),
	    .last_operator = 0xa9 } },
	{ 32,
	  241,
	  { .frame_size = 64,
	    .body_instructions = 112,
	    .classes = CLASSES_WITH_ARRAY,
	    .singleton_flag = USER_FLAG(0),
	    .last_operator = 0xa9 } },
	{ 33,
	  241,
	  { FROM_3_3, .class_attached = 0x80, .singleton_flag = USER_FLAG(0),
	    .last_operator = 0xa9 } },
	{ 34,
	  246,
	  { FROM_3_3, .class_attached = 0x80, .singleton_flag = USER_FLAG(1),
	    .last_operator = 0xaa } },
	{ 40,
	  251,
	  { FROM_3_3, .class_attached = 0x88, .singleton_flag = USER_FLAG(1),
	    .last_operator = 0xab } },
};

/* Stripping removes its name. It is the only variable that starts as that number and two nulls. */
static uint64_t find_symbol_table(const struct elf_file *file, uint64_t first_id)
{
	const struct elf_section *data = elf_file_section(file, ".data");
	const uint64_t start[] = { first_id, 0, 0 };
	struct cursor bytes = elf_section_bytes(data);
	uint64_t found = 0;

	for (size_t at = 0; at + sizeof(start) <= bytes.size; at += 8) {
		if (memcmp(bytes.base + at, start, sizeof(start)) != 0)
			continue;
		if (found)
			return 0;
		found = data->header.sh_addr + at;
	}
	return found;
}

enum {
	API_VERSION,
	EVALUATOR,
	EVALUATOR_CALLER,
	SYMBOLS,
};

bool ruby_detect(const struct elf_file *file, struct runtime_file *found, uint64_t *globals)
{
	struct wanted_symbol symbols[SYMBOLS] = {
		[API_VERSION] = { .name = "ruby_api_version" },
		[EVALUATOR] = { .name = "rb_vm_exec" }, /* until 3.2 */
		[EVALUATOR_CALLER] = { .name = "rb_iseq_eval" },
	};
	const struct release *release = NULL;

	exports_find(file, symbols, SYMBOLS);
	if (!symbols[API_VERSION].address || !symbols[EVALUATOR_CALLER].address)
		return false;

	struct cursor numbers = elf_file_at(file, symbols[API_VERSION].address);

	found->version = 10 * cursor_u32(&numbers);
	found->version += cursor_u32(&numbers);
	for (size_t i = 0; i < ARRAY_SIZE(releases); i++)
		release = releases[i].version == found->version ? &releases[i] : release;
	if (!release || elf_file_word(file) != 8)
		return true;

	struct file_range evaluator = exports_function_at(
		file,
		symbols[EVALUATOR].address ?: exports_tail_call(file, &symbols[EVALUATOR_CALLER]));
	uint64_t table = find_symbol_table(file, release->first_id);
	struct ruby_layout *layout = ruby_layout_of(found);

	*layout = release->layout;
	layout->tls_words = exports_tls_words(file, MAX_TLS_WORDS);
	layout->symbols = table ? (int32_t)(table - symbols[API_VERSION].address) : 0;
	found->generated.kind = RULE_PUSHES; /* YJIT's */
	found->evaluator_start = evaluator.start;
	found->evaluator_end = evaluator.end;
	if (evaluator.end && layout->tls_words)
		*globals = symbols[API_VERSION].address;
	return true;
}
