/* What every unit test includes. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

#include <cmocka.h>
#include <ftw.h>

#include "base/fs.h"
#include "base/hash.h"
#include "sandbox/helper.h"

#define TEST(name) static void name(void **state)

/* clang-format off */
#define RUN_TESTS(...)                                                                             \
	int main(int argc, char **argv)                                                            \
	{                                                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ };                                 \
		if (argc > 1 && !strcmp(argv[1], HELPER_ARGUMENT))                                 \
			return helper_main(argc, argv);                                            \
		return cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL);                   \
	}
/* clang-format on */
#define T cmocka_unit_test

/* The same numbers in every run. */
static inline uint64_t next_random(void)
{
	static uint64_t counter;

	return hash_u64(1, ++counter);
}

static inline void assert_text(const char *got, const char *expected)
{
	assert_string_equal(got ?: "(null)", expected ?: "(null)");
}

static inline int remove_entry(const char *path, const struct stat *st, int type, struct FTW *at)
{
	return remove(path);
}

/* A directory that is removed with all that it holds. */
struct scratch {
	char path[32];
	int fd;
};

static inline void scratch_remove(struct scratch *scratch)
{
	fd_close(&scratch->fd);
	nftw(scratch->path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

#define scoped_scratch scoped(scratch_remove) struct scratch

static inline struct scratch scratch_create(void)
{
	struct scratch scratch = { .path = "/tmp/ctrprof-unit-XXXXXX" };

	assert_non_null(mkdtemp(scratch.path));
	scratch.fd = fs_open(O_RDONLY | O_DIRECTORY, "%s", scratch.path);
	return scratch;
}

/* Makes the directories on the way too. With NULL for `text`, it makes only those. */
static inline void scratch_write(const struct scratch *scratch, const char *path, const char *text)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		scoped_free char *directory = mem_strndup(path, slash - path);

		mkdirat(scratch->fd, directory, 0700);
	}
	if (!text)
		return;

	scoped_fd fd = openat(scratch->fd, path, O_WRONLY | O_CREAT | O_TRUNC, 0600);

	assert_int_equal(fs_write_all(fd, text, strlen(text)), 0);
}

/* Runs a statement that writes to `out`, and gives what it wrote. */
#define written_by(statement)                                                                      \
	({                                                                                         \
		char *text_;                                                                       \
		size_t size_;                                                                      \
		FILE *out = open_memstream(&text_, &size_);                                        \
		statement;                                                                         \
		fclose(out);                                                                       \
		text_;                                                                             \
	})
