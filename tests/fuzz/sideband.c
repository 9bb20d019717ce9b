/* perf's records, one after another; and the same bytes as a line of maps and as a file's first
 * page. */
#include <linux/perf_event.h>

#include "base/cursor.h"
#include "elf/inspect.h"
#include "fuzz.h"
#include "process/address_spaces.h"

#define NO_PROCESS (1U << 30) /* above any pid, so that /proc is never read */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct address_spaces *spaces = address_spaces_create(NULL);
	scoped_free char *line = as_text(data, size);
	struct sideband_record record;
	struct perf_event_header header;
	struct mapping *found;
	struct build_id id;

	for (struct cursor c = cursor_over(data, size), at = c;
	     cursor_copy(&at, &header, sizeof(header)) && header.size >= sizeof(header) &&
	     header.size <= cursor_left(&c);
	     at = c) {
		scoped_free void *bytes = mem_dup(cursor_bytes(&c, header.size), header.size);

		sideband_record_parse(bytes, header.size, size & 1, &record);
		if (header.type == PERF_RECORD_LOST)
			record.type = SIDEBAND_LOST;
		record.pid |= NO_PROCESS;
		record.parent |= NO_PROCESS;
		if (record.type != SIDEBAND_KERNEL_SYMBOL)
			address_spaces_apply(spaces, &record);
		address_spaces_find(spaces,
				    &(struct moment){ .pid = record.pid, .time = record.time },
				    record.mapping.start, NULL, &found);
	}
	address_spaces_sweep(spaces, size);
	address_spaces_destroy(spaces);
	mapping_parse_line(line, &record.mapping);
	inspect_first_page(data, size, &id);
	assert(id.size <= MAX_BUILD_ID);
	return 0;
}
