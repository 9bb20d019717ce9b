/* perf's records, one after another; and the same bytes as a line of maps and as a file's first
 * page. */
#include <linux/perf_event.h>

#include "base/cursor.h"
#include "process/address_spaces.h"
#include "fuzz.h"

#define NO_PROCESS (1U << 30) /* above any pid, so that /proc is never read */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped(spaces_deinit) struct spaces spaces = {};
	scoped_free char *line = as_text(data, size);
	struct sideband_record record;
	struct perf_event_header header;
	struct build_id id;

	for (struct cursor c = cursor_over(data, size), at = c;
	     cursor_copy(&at, &header, sizeof(header)) && header.size >= sizeof(header) &&
	     header.size <= cursor_left(&c);
	     at = c) {
		scoped_free void *bytes = mem_dup(cursor_bytes(&c, header.size), header.size);

		sideband_record_parse(bytes, header.size, size & 1, &record);
		record.pid |= NO_PROCESS;
		record.parent |= NO_PROCESS;
		if (record.type != SIDEBAND_KERNEL_SYMBOL)
			spaces_apply(&spaces, &record);
		spaces_find(&spaces, &(struct moment){ record.pid, record.pid, record.time },
			    record.mapping.start);
	}
	spaces_sweep(&spaces, size);
	mapping_parse_line(line, &record.mapping);
	build_id_from_page(data, size, &id);
	assert(id.size <= MAX_BUILD_ID);
	return 0;
}
