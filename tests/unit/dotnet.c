/* .NET's readers, given memory that is garbage or that goes away. */
#include <sys/mman.h>

#include "runtimes/dotnet/dotnet.h"
#include "runtimes/dotnet/jitted.h"
#include "runtimes/dotnet/pdb.h"
#include "unit.h"

#define BASE 0x10000
#define PAGE 4096

static void put(int fd, off_t address, uint64_t word)
{
	assert_int_equal(pwrite(fd, &word, sizeof(word), address), sizeof(word));
}

static char *name_at(int fd, uint64_t address)
{
	scoped_memory memory = { .fd = fd };
	struct code_query query = { &memory, 9, .address = address };
	struct code_answer answer = {};

	if (!dotnet_look_up(&query, &answer))
		vec_free(&answer.name);
	return answer.name.items;
}

/* Past its end a file reads as nothing, as the memory of a process that has ended does. */
TEST(a_process_that_ends_in_the_middle_of_a_name_gives_none)
{
	const off_t header = BASE, method = BASE + 0x100, code = BASE + 0x200;
	const off_t name = BASE + PAGE - 4;
	scoped_fd fd = memfd_create("memory", 0);

	put(fd, code - 8, header);
	put(fd, header + 24, method);
	put(fd, header + 32, 1 | 0x200ULL << 32); /* one part, and its start */
	put(fd, header + 40, 0x240 | 0x240ULL << 32);
	put(fd, method, 7ULL << 48); /* it was emitted at run time */
	put(fd, method + 32, name);
	assert_int_equal(pwrite(fd, "lambda_method", 13, name), 13);
	assert_int_equal(ftruncate(fd, BASE + 2 * PAGE), 0);

	scoped_free char *complete = name_at(fd, code);

	assert_text(complete, "lambda_method");
	assert_int_equal(ftruncate(fd, BASE + PAGE), 0);
	assert_text(name_at(fd, code), NULL);
}

TEST(bounds_that_cannot_be_read_give_no_offset)
{
	scoped_fd fd = memfd_create("memory", 0);
	scoped_memory memory = { .fd = fd };
	struct jitted_method method = { BASE, BASE + 64, .debug_info = BASE + PAGE - 16 };
	uint32_t il_offset;

	put(fd, BASE + PAGE - 16, 0x7fffff0100); /* it has 262,143 of them */
	put(fd, BASE + PAGE - 8, 0);
	assert_false(jitted_find_il(&memory, 9, BASE, &method, &il_offset));
}

TEST(a_blob_that_is_longer_than_its_pdb_gives_no_line)
{
	/* One row, and at 5 its blob: a size of 16 MiB, and a point on line 10. */
	static const uint8_t page[PAGE] = { 1, 0, 5, 0, 0, 0xc1, 0, 0, 0, 0, 0, 1, 1, 10, 1 };
	scoped(pdb_deinit) struct pdb pdb = { .bytes.fd = -1,
					      .metadata.rows[TABLE_METHOD_LINES] = 1 };
	scoped_buffer file = {};

	pdb.metadata.memory = &pdb.bytes;
	process_memory_add_page(&pdb.bytes, 0, page);
	assert_int_equal(pdb_find_line(&pdb, 1, 0, &file), 0);
}

RUN_TESTS(T(a_process_that_ends_in_the_middle_of_a_name_gives_none),
	  T(bounds_that_cannot_be_read_give_no_offset),
	  T(a_blob_that_is_longer_than_its_pdb_gives_no_line))
