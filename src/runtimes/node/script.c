/* Where a script's lines end. V8 works that out only when it is asked for a line itself. */
#include "bpf/runtimes/node/layout.h"
#include "process/memory.h"
#include "runtimes/node/node.h"

#define MAX_STRING_LINKS 4
#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

static uint64_t field(struct process_memory *memory, uint64_t object, uint64_t offset)
{
	uint64_t word;

	return object & 1 && process_memory_read(memory, object - 1 + offset, &word, sizeof(word))
		       ? word
		       : 0;
}

/* V8 flattens a source before it parses it, so a cons string has all in its first part. */
static bool find_characters(struct process_memory *memory, uint64_t string,
			    struct remote_text *text)
{
	uint64_t length = (uint32_t)field(memory, string, STRING_LENGTH), skipped = 0;

	for (int i = 0; i < MAX_STRING_LINKS; i++) {
		uint16_t type = field(memory, field(memory, string, 0), MAP_TYPE);
		enum string_form form = type & STRING_FORM;

		if (type >= FIRST_NON_STRING ||
		    (uint32_t)field(memory, string, STRING_LENGTH) < length)
			return false;
		if (form == STRING_FLAT || form == STRING_EXTERNAL) {
			text->width = type & STRING_ONE_BYTE ? 1 : 2;
			text->size = length * text->width;
			text->address =
				skipped * text->width +
				(form == STRING_FLAT ? string - 1 + STRING_DATA
						     : field(memory, string, STRING_SECOND));
			return form == STRING_FLAT || !(type & STRING_UNCACHED);
		}
		if (form == STRING_SLICE)
			skipped += field(memory, string, STRING_SECOND) >> 32;
		string = field(memory, string, STRING_DATA);
	}
	return false;
}

static void find_line_ends(struct cursor source, size_t width, u32_vec *ends)
{
	uint32_t previous = 0;

	for (uint32_t at = 0; cursor_left(&source) && ends->count < MAX_SCRIPT_LINES; at++) {
		uint32_t character = cursor_uint(&source, width);

		if (character == '\n' && previous == '\r')
			vec_last(ends) = at;
		else if (character == '\n' || character == '\r' || character == LINE_SEPARATOR ||
			 character == PARAGRAPH_SEPARATOR)
			vec_push(ends, at);
		previous = character;
	}
	if (ends->count < MAX_SCRIPT_LINES)
		vec_push(ends, source.size / width);
}

bool node_read_script(struct process_memory *memory, const struct script_ref *script,
		      uint32_t *first_line, u32_vec *line_ends)
{
	uint64_t string = field(memory, script->address, SCRIPT_SOURCE),
		 map = field(memory, string, 0);
	struct remote_text text;

	if (field(memory, script->address, SCRIPT_ID) != script->number << 32 ||
	    !find_characters(memory, string, &text) || text.size > MAX_SCRIPT_SIZE)
		return false;

	scoped_free void *source = mem_resize(NULL, 1, text.size + 1);
	uint64_t map_after = 0;

	/* If the collector has moved it meanwhile, its map is gone. */
	if (pread(memory->fd, source, text.size, (off_t)text.address) != (ssize_t)text.size ||
	    pread(memory->fd, &map_after, sizeof(map_after), (off_t)string - 1) < 0 ||
	    map_after != map)
		return false;
	*first_line = 1 + (field(memory, script->address, SCRIPT_LINE_OFFSET) >> 32);
	find_line_ends(cursor_over(source, text.size), text.width, line_ends);
	return true;
}
