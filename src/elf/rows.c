#include "elf/rows.h"

#include "base/cursor.h"
#include "base/intern.h"

_Static_assert(sizeof(struct rule) == RULE_WORDS * sizeof(uint32_t), "a rule fills its words");

void rows_add(struct rows *rows, uint64_t address, struct rule rule)
{
	if (address >= rows->end)
		return;

	uint64_t offset = MAX(address, rows->start) - rows->start + rows->start_offset;

	if (offset >> CHUNK_SHIFT)
		return;
	if (rows->list.count && offset <= vec_last(&rows->list).offset)
		offset = rows->list.items[--rows->list.count].offset;
	if (!rows->list.count || memcmp(&vec_last(&rows->list).rule, &rule, sizeof(rule)) != 0)
		vec_push(&rows->list, (struct row){ offset, rule });
}

void rows_pack(struct rows *rows, struct buffer *out)
{
	scoped_vec VEC(struct rule) rules = {};
	scoped_vec VEC(uint32_t) words = {};
	scoped_interner distinct = {};
	scoped_map numbers = {};

	/* Rule 0 starts a chunk that has no row there; rule 1 stands in when indexes run out. */
	vec_push(&rules, rule_of_kind(RULE_NONE));
	vec_push(&rules, rule_of_kind(RULE_UNSUPPORTED));
	if (!rows->list.count || rows->list.items[0].offset)
		vec_push(&words, 0);

	vec_for_each(row, &rows->list) {
		uint64_t key = map_key(intern_bytes(&distinct, &row->rule, sizeof(row->rule)));
		uint32_t *number = map_get(&numbers, key);

		if (!number) {
			number = interner_alloc(&distinct, sizeof(*number));
			*number = rules.count < MAX_CHUNK_RULES ? rules.count : 1;
			if (rules.count < MAX_CHUNK_RULES)
				vec_push(&rules, row->rule);
			map_set(&numbers, key, number);
		}
		vec_push(&words, row->offset << RULE_INDEX_BITS | *number);
	}

	struct packed_rows head = { rules.count, words.count };

	buffer_add(out, &head, sizeof(head));
	buffer_add(out, rules.items, rules.count * sizeof(*rules.items));
	buffer_add(out, words.items, words.count * sizeof(*words.items));
}
