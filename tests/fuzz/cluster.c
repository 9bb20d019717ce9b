/* The same bytes as kubectl's output, and as a node's files about a container and its cgroup. */
#include "kubectl/cluster.h"
#include "container/cpu_limit.h"
#include "container/memory_use.h"
#include "container/pod_logs.h"
#include "fuzz.h"
#include "kubectl/label_selector.h"

#define ROOT BUILD_DIRECTORY "/fuzz/node"

/* Each is a link to the first. "c" is both the cgroup and the container's id. */
static const char *const files[] = {
	"c/memory.stat",	   "c/memory.current",	      "c/memory.max",  "c/memory.events",
	"c/memory.usage_in_bytes", "c/memory.limit_in_bytes", "c/cpu.max",     "c/cpu.stat",
	"c/config.v2.json",	   "c/userdata/config.json",  "c/config.json", "containers.json",
};

static int root, file;

static void set_up(void)
{
	fs_make_directories(ROOT "/c/userdata", 0700);
	root = fs_open(O_RDONLY | O_DIRECTORY, ROOT);
	file = openat(root, files[0], O_WRONLY | O_CREAT, 0600);
	for (size_t i = 1; i < ARRAY_SIZE(files); i++)
		assert(!linkat(root, files[0], root, files[i], 0) || errno == EEXIST);
}

static void read_cgroup(uint32_t hierarchy)
{
	struct hierarchies hierarchies = { .slots[SLOT_V2] = { ROOT, root, hierarchy,
							       .root = "/" } };
	scoped(settings_deinit) struct settings settings = {};
	scoped_buffer limit_cgroup = {};
	struct profile_reading reading =
		memory_use_read(&hierarchies, &settings, "/c", NULL, &limit_cgroup);
	struct cpu_limit limit = {};
	uint64_t sum = 0;

	for (size_t i = 0; i < ARRAY_SIZE(reading.split); i++)
		sum += reading.split[i];
	assert(sum == reading.usage);
	cpu_limit_read(&hierarchies, &settings, "/c", &limit);
	free(limit.cgroup);
}

static void read_container(const char *text)
{
	for (enum store_kind kind = 0; kind < STORE_KUBELET; kind++) {
		scoped(metadata_deinit) struct metadata metadata = {};

		metadata_read(kind, root, "/", "c", &metadata);
	}
	metadata_task_cgroup(root, "/", "c", "/a/c/b");
	free(pod_container_in_mounts(text, "1"));
}

static void read_kubectl(char *text, int fd)
{
	scoped_buffer selector = {};
	scoped_buffer messages = {};
	const char *row[4];

	label_selector_add(&selector, text);
	call_read_messages(&(struct call){ .messages = fd }, &messages);
	assert(!strchr(messages.items, '\n'));
	while (next_row(&text, row, ARRAY_SIZE(row)))
		assert(!strchr(row[0], '\t'));
	assert(!text); /* no row is left */
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_free char *text = as_text(data, size);
	scoped_fd messages = as_file(data, size);

	if (!root)
		set_up();
	assert(pwrite(file, data, size, 0) == (ssize_t)size && !ftruncate(file, (off_t)size));
	read_cgroup(size % 2);
	read_container(text);
	read_kubectl(text, messages);
	return 0;
}
