/* The same bytes as every file in /proc, and as the name of a pod's log directory. */
#include <limits.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/text.h"
#include "container/process.h"
#include "container/stores.h"
#include "fuzz.h"
#include "kernel/privilege.h"
#include "kernel/tuning.h"
#include "sandbox/memory_budget.h"

#define ROOT BUILD_DIRECTORY "/fuzz/host"
#define POD_LOGS ROOT "/var/log/pods"
#define UID "0123456789abcdef0123456789abcdef"

static struct cursor input;

/* Replaces libc's. Every file has the input and every directory is ROOT, so nothing else is read.
 */
int open(const char *path, int flags, ...)
{
	if (!input.base || text_after(path, "/proc/self/fd/"))
		return openat(AT_FDCWD, path, flags);
	return flags & (O_DIRECTORY | O_PATH) ? openat(AT_FDCWD, ROOT, flags)
					      : as_file(input.base, input.size);
}

static void read_process(const char *text)
{
	char name[PROCESS_NAME_SIZE] = "";

	process_name_and_parent(1, name);
	assert(strstr(text, name) && process_of_thread(1) >= 0);
	process_status_number(text, "\nUid:", 1, 10);
	process_add_usage(1, &(struct process_usage){});
	process_age(1);
}

static void read_machine(void)
{
	scoped(hierarchies_deinit) struct hierarchies hierarchies = {};
	struct error err;

	hierarchies_init(&hierarchies, &err);
	tuning_complete(&(struct tuning){}, 1, 1);
	kernel_setting("any", 0);
	assert(memory_available() <= (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize());
}

static void name_container(const char *text)
{
	scoped_free char *directory =
		mem_printf(POD_LOGS "/%.*s", (int)MIN(strcspn(text, "/\n"), NAME_MAX), text);
	scoped(metadata_deinit) struct metadata metadata = {};
	scoped(stores_deinit) struct stores stores = {};
	bool is_made = !mkdir(directory, 0700);

	stores_read(&stores, "/kubepods/pod" UID "/c", "c", 1, &metadata);
	assert(!metadata.pod || strstr(text, "_" UID));
	free(stores_find_task(&stores, "/a/c", 1, &(size_t){ 0 }));
	if (is_made)
		rmdir(directory);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *text = as_text(data, size);

	fs_make_directories(POD_LOGS, 0700);
	input = cursor_over(data, size);
	read_process(text);
	read_machine();
	name_container(text);
	input = (struct cursor){};
	return 0;
}
