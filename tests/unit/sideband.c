#include <linux/perf_event.h>

#include "process/address_spaces.h"
#include "unit.h"

/* Above the largest pid, so /proc has nothing to add. */
#define PARENT 5000001
#define CHILD 5000002

struct mmap2 {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, offset;
	uint8_t identity[24];
	uint32_t protection, flags;
	char path[8];
	uint64_t time;
};

TEST(mmap2_has_an_inode_or_a_build_id)
{
	struct mmap2 bytes = { { PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID, sizeof(bytes) },
			       7,
			       8,
			       0x1000,
			       0x2000,
			       0x3000,
			       { 254, 0, 0, 0, 1, 0, 0, 0, 42, [16] = 9 },
			       5,
			       2,
			       "/bin/x",
			       99 };
	struct sideband_record record;

	/* Another perf user's flag has leaked into a record that we asked for without. */
	sideband_record_parse(&bytes, sizeof(bytes), false, &record);
	assert_true(record.type == SIDEBAND_MMAP && record.pid == 7 && record.mapping.time == 99 &&
		    record.mapping.end == 0x3000);
	assert_memory_equal(&record.mapping.inode, (&(struct inode_key){ 42, 254 << 20 | 1, 9 }),
			    sizeof(struct inode_key));
	assert_int_equal(record.mapping.build_id.size, 0);
	assert_string_equal(record.mapping.path, "/bin/x");

	sideband_record_parse(&bytes, sizeof(bytes), true, &record);
	assert_int_equal(record.mapping.build_id.size, 20);
	assert_memory_equal(record.mapping.build_id.bytes, bytes.identity + 4, 20);
	assert_int_equal(record.mapping.inode.ino, 0);

	for (size_t size = 0; size < sizeof(bytes) - 1; size++) {
		scoped_free void *cut = mem_dup(&bytes, size);

		sideband_record_parse(cut, size, true, &record);
		assert_int_equal(record.type, SIDEBAND_OTHER);
	}
}

TEST(lines_of_maps)
{
	struct mapping mapping;

	assert_true(mapping_parse_line("7f00-7f80 r-xp 00002000 fe:01 77       /a b (deleted)",
				       &mapping));
	assert_true(mapping.start == 0x7f00 && mapping.end == 0x7f80 && mapping.offset == 0x2000 &&
		    mapping.inode.ino == 77);
	assert_string_equal(mapping.path, "/a b (deleted)");
	assert_true(mapping_parse_line("7f00-7f80 rwxp 00000000 00:00 0", &mapping));
	assert_string_equal(mapping.path, "");
	assert_false(mapping_parse_line("7f00-7f80 r--p 00000000 fe:01 77 /a", &mapping));
	assert_false(mapping_parse_line("", &mapping));
}

static void map_at(struct address_spaces *spaces, uint32_t pid, uint64_t time, const char *path)
{
	address_spaces_apply(
		spaces, &(struct sideband_record){
				SIDEBAND_MMAP,
				pid,
				0,
				time,
				{ .start = 0x1000, .end = 0x2000, .time = time, .path = path } });
}

static void happen(struct address_spaces *spaces, int type, uint32_t pid, uint64_t time)
{
	address_spaces_apply(spaces,
			     &(struct sideband_record){
				     .type = type, .pid = pid, .parent = PARENT, .time = time });
}

static const char *path_seen_at(struct address_spaces *spaces, uint32_t pid, uint64_t time,
				struct vma witness)
{
	struct mapping *mapping;

	address_spaces_find(spaces,
			    &(struct moment){ .pid = pid, .time = time, .witness = witness },
			    0x1800, NULL, &mapping);
	return mapping ? mapping->path : NULL;
}

static const char *path_at(struct address_spaces *spaces, uint32_t pid, uint64_t time)
{
	return path_seen_at(spaces, pid, time, (struct vma){});
}

TEST(an_address_means_what_was_mapped_at_the_time)
{
	struct address_spaces *spaces = address_spaces_create(NULL);

	map_at(spaces, PARENT, 10, "/shell");
	happen(spaces, SIDEBAND_FORK, CHILD, 20);
	map_at(spaces, PARENT, 25, "/plugin");
	happen(spaces, SIDEBAND_EXEC, CHILD, 30);
	map_at(spaces, CHILD, 35, "/job");
	happen(spaces, SIDEBAND_EXIT, CHILD, 40);
	happen(spaces, SIDEBAND_FORK, CHILD, 50);

	assert_text(path_at(spaces, PARENT, 9), NULL);
	assert_text(path_at(spaces, CHILD, 27), "/shell");
	assert_text(path_at(spaces, CHILD, 32), NULL);
	assert_text(path_at(spaces, CHILD, 37), "/job");
	assert_text(path_at(spaces, CHILD, 55), "/plugin");

	happen(spaces, SIDEBAND_EXIT, PARENT, 60);
	address_spaces_sweep(spaces, 70);
	assert_int_equal(address_spaces_count(spaces), 1);
	assert_text(path_at(spaces, CHILD, 37), NULL);
	assert_text(path_at(spaces, CHILD, 75), "/plugin");
	address_spaces_destroy(spaces);
}

TEST(lost_records_cost_only_the_mappings_that_they_may_have_changed)
{
	struct address_spaces *spaces = address_spaces_create(NULL);
	struct vma same = { .start = 0x1000, .end = 0x2000 },
		   moved = { .start = 0x5000, .end = 0x6000 };

	map_at(spaces, PARENT, 10, "/shell");
	happen(spaces, SIDEBAND_LOST, 0, 80);
	happen(spaces, SIDEBAND_LOST, 0, 90);
	assert_text(path_at(spaces, PARENT, 79), "/shell");
	/* The process is gone, so only what BPF saw can say whether an exec was missed. */
	assert_text(path_seen_at(spaces, PARENT, 95, same), "/shell");
	assert_text(path_seen_at(spaces, PARENT, 95, moved), NULL);

	map_at(spaces, PARENT, 100, "/plugin");
	assert_text(path_at(spaces, PARENT, 105), "/plugin");
	/* Its exit may have been lost too. */
	address_spaces_sweep(spaces, 200);
	assert_int_equal(address_spaces_count(spaces), 0);
	address_spaces_destroy(spaces);
}

RUN_TESTS(T(mmap2_has_an_inode_or_a_build_id), T(lines_of_maps),
	  T(lost_records_cost_only_the_mappings_that_they_may_have_changed),
	  T(an_address_means_what_was_mapped_at_the_time))
