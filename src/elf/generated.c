#include "elf/generated.h"

#include "base/list.h"
#include "elf/flow.h"

struct memory_source {
	struct code_source source;
	generated_reader *read;
	void *memory;
	uint8_t bytes[16];
};

/* The last instruction of a mapping may have nothing readable after it. */
static struct cursor read_code(struct code_source *source, uint64_t address)
{
	struct memory_source *from = container_of(source, struct memory_source, source);
	size_t size = sizeof(from->bytes);

	while (size && !from->read(from->memory, address, from->bytes, size))
		size--;
	return cursor_over(from->bytes, size);
}

static uint64_t read_word(const struct memory_source *from, uint64_t address)
{
	uint64_t word;

	return from->read(from->memory, address, &word, sizeof(word)) ? word : 0;
}

void generated_add_rules(generated_reader *read, void *memory, unsigned int word, uint64_t address,
			 struct buffer *out)
{
	struct memory_source from = { { .word = word, .code = read_code }, read, memory, {} };
	scoped_flow flow = flow_create(&from.source);
	scoped_vec instruction_rule_vec rules = {};

	flow_add_rules_from(flow, address, MAX_GENERATED_ANSWERS, &rules);
	vec_for_each(found, &rules) {
		struct generated_answer answer = {
			found->address,
			{ read_word(&from, found->address - 8), read_word(&from, found->address) },
			found->rule,
		};

		buffer_add(out, &answer, sizeof(answer));
	}
}
