#include "elf/answers.h"

#define MAX_FILE_OFFSET (1ULL << 48)

void answer_sanitise_info(struct object_info *info)
{
	info->build_id.size = MIN(info->build_id.size, MAX_BUILD_ID);
	info->alt_build_id.size = MIN(info->alt_build_id.size, MAX_BUILD_ID);
	info->alt_path[sizeof(info->alt_path) - 1] = '\0';
	info->debuglink[sizeof(info->debuglink) - 1] = '\0';
	if (info->code_end < info->code_start || info->text_end < info->code_end ||
	    info->text_end > MAX_FILE_OFFSET)
		info->code_start = info->code_end = info->text_end = 0;
	/* A debuglink is a file's name. As a path it could lead anywhere on the host. */
	if (strchr(info->debuglink, '/'))
		info->debuglink[0] = '\0';
}

bool answer_rows_are_sound(const void *bytes, size_t size)
{
	struct cursor c = cursor_over(bytes, size);
	struct packed_rows head;

	cursor_copy(&c, &head, sizeof(head));
	cursor_bytes(&c, head.rule_count * sizeof(struct rule));
	if (c.failed || head.rule_count > MAX_CHUNK_RULES || !head.row_count ||
	    cursor_left(&c) != head.row_count * sizeof(uint32_t))
		return false;

	for (uint32_t i = 0, last = 0; i < head.row_count; i++) {
		uint32_t row = cursor_u32(&c), offset = row >> RULE_INDEX_BITS;

		if ((row & (MAX_CHUNK_RULES - 1)) >= head.rule_count ||
		    (i ? offset <= last : offset))
			return false;
		last = offset;
	}
	return true;
}

static const char *read_text(struct cursor *c)
{
	const char *text = cursor_string(c);

	if (strlen(text) > MAX_NAME_LENGTH + sizeof("@plt"))
		cursor_fail(c);
	return text;
}

bool answer_read_names(struct cursor *c, struct names *names)
{
	names->function_offset = cursor_u64(c);
	names->list.count = 0;

	uint32_t count = cursor_u32(c);

	if (!count || count > MAX_INLINE_DEPTH)
		return false;
	while (count-- && !c->failed) {
		struct name name;

		name.function = read_text(c);
		name.full_function = read_text(c);
		name.file = read_text(c);
		name.line = cursor_u32(c);
		vec_push(&names->list, name);
	}
	names->missing.id = cursor_u64(c);
	names->missing.name = read_text(c);
	names->missing.directory = read_text(c);
	return !c->failed;
}
