#include "base/cursor.h"
#include "base/intern.h"
#include "base/near.h"
#include "base/sort.h"
#include "base/text.h"
#include "bpf/abi/stack.h"
#include "bpf/abi/table.h"
#include "unit.h"

static bool is_odd(void *value, void *unused)
{
	return *(int *)value % 2;
}

TEST(map_agrees_with_an_array)
{
	static int values[500];
	int *expected[ARRAY_SIZE(values)] = {};
	scoped_map map = {};

	for (int round = 1; round <= 100000; round++) {
		size_t key = next_random() % ARRAY_SIZE(values);
		int *value = next_random() % 3 ? &values[key] : NULL;

		values[key] = (int)key;
		assert_ptr_equal(value ? map_set(&map, key, value) : map_remove(&map, key),
				 expected[key]);
		expected[key] = value;
		if (round % 5000)
			continue;

		size_t count = 0;

		map_remove_if(&map, is_odd, NULL);
		for (key = 0; key < ARRAY_SIZE(values); key++) {
			expected[key] = key % 2 ? NULL : expected[key];
			count += expected[key] != NULL;
			assert_ptr_equal(map_get(&map, key), expected[key]);
		}
		assert_int_equal(map.count, count);
	}
}

struct placed {
	uint64_t address, place;
};

TEST(sorting_by_address_keeps_every_item_and_the_order_of_equal_ones)
{
	static const uint64_t masks[] = { 0, 0xf0, 0x3ffffff0, 0x8000000000000401, UINT64_MAX };

	for (size_t round = 0; round < 100; round++) {
		scoped_vec VEC(struct placed) items = {};
		scoped_vec u64_vec addresses = {};

		for (uint64_t place = 0; place < round * round; place++) {
			uint64_t address = next_random() & masks[round % ARRAY_SIZE(masks)];

			vec_push(&items, { address, place });
			vec_push(&addresses, address);
		}
		vec_sort_by_address(&items);
		vec_for_each(item, &items) {
			assert_int_equal(item->address, addresses.items[item->place]);
			assert_true(item == items.items ||
				    (COMPARE(item[-1].address, item->address)
					     ?: COMPARE(item[-1].place, item->place)) < 0);
		}
	}
}

TEST(interned_values_are_equal_pointers_and_stay_put)
{
	scoped_interner pool = {};
	const char *first = intern_string(&pool, "first");

	for (uint64_t i = 0; i < 50000; i++)
		assert_int_equal(*(const uint64_t *)intern_bytes(&pool, &i, sizeof(i)), i);
	assert_ptr_equal(intern_string(&pool, "first"), first);
	assert_ptr_not_equal(intern_bytes(&pool, "first", 6), first);
	assert_string_equal(first, "first");
}

TEST(a_cursor_never_leaves_its_bytes)
{
	static const uint8_t bytes[] = { 0xe5, 0x8e, 0x26, 0x7f, 'h', 'i', 0, 'x', 0x80 };
	struct cursor c = cursor_over(bytes, sizeof(bytes));

	assert_int_equal(cursor_uleb(&c), 624485);
	assert_int_equal(cursor_sleb(&c), -1);
	assert_string_equal(cursor_string(&c), "hi");
	assert_false(c.failed);

	struct cursor unended = c, too_long = c;

	assert_string_equal(cursor_string(&unended), "");
	assert_true(unended.failed);
	assert_true(cursor_take(&too_long, UINT64_MAX).failed);
	assert_true(cursor_at(&c, sizeof(bytes) + 1).failed);
	assert_int_equal(cursor_u32(&c), 0);
	assert_int_equal(cursor_u8(&c), 0);
	assert_true(c.failed);
}

TEST(names_become_printable)
{
	static const char *const cases[][2] = {
		{ "a;b", "a:b" },
		{ "\033[2J\t\n\x7f", "?[2J???" },
		{ "日本語 \xf0\x9f\x94\xa5", "日本語 \xf0\x9f\x94\xa5" },
		{ "\xc2\x9b.", "?." },		      /* CSI as one C1 control */
		{ "\xc0\xaf", "??" },		      /* too long a form */
		{ "\xed\xa0\x80", "???" },	      /* a surrogate */
		{ "\xf4\x90\x80\x80", "????" },	      /* past Unicode's end */
		{ "cut \xe6\x97", "cut ??" },	      /* as the kernel cuts a thread's name */
		{ "\xef\xbf\xbf\xe2\x80\xa8", "??" }, /* no XML character; a line separator */
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		scoped_buffer out = {};

		text_add_name(&out, cases[i][0]);
		assert_string_equal(out.items, cases[i][1]);
	}
}

TEST(opening_in_a_root_takes_only_regular_files_inside_it)
{
	scoped_scratch scratch = scratch_create();

	scratch_write(&scratch, "root/inside", "in");
	scratch_write(&scratch, "outside", "out");
	assert_int_equal(symlinkat("/inside", scratch.fd, "root/absolute"), 0);
	assert_int_equal(symlinkat("../outside", scratch.fd, "root/escape"), 0);
	assert_int_equal(mkfifoat(scratch.fd, "root/fifo", 0600), 0);

	scoped_fd root = openat(scratch.fd, "root", O_PATH);
	scoped_fd fd = fs_open_in_root(root, "/absolute");
	scoped_buffer text = {};

	assert_int_equal(fs_read_fd(fd, 2, &text), 0);
	assert_string_equal(text.items, "in");
	assert_int_equal(fs_open_in_root(root, "/escape"), -1);
	assert_int_equal(fs_open_in_root(root, "/../outside"), -1);
	assert_int_equal(fs_open_in_root(root, "/fifo"), -1);
	lseek(fd, 0, SEEK_SET);
	assert_int_equal(fs_read_fd(fd, 1, &text), -1);
}

TEST(paths_nest_by_whole_components)
{
	assert_true(fs_path_within("/a/b", "/a"));
	assert_true(fs_path_within("/a", "/a"));
	assert_true(fs_path_within("/a", "/"));
	assert_false(fs_path_within("/ab", "/a"));
	assert_false(fs_path_within("/", "/a"));
}

TEST(near_matches_are_few_and_best_first)
{
	static const char *const names[] = { "bank/ledger", "shop/web-2", "shop/web-1x",
					     "shop/web-2" };
	scoped_near near = { .wanted = "shop/web-2y" };
	struct error err = {};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		near_offer(&near, names[i]);
	near_hint(&near, &err);
	assert_string_equal(err.text, "\n  near match: shop/web-2\n  near match: shop/web-1x");
}

TEST(a_cached_rule_never_passes_for_one_of_another_offset_or_version)
{
	const uint64_t files[] = { FILE_VDSO, FILE_VDSO32, next_random() };
	scoped_map tags = {};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		for (uint64_t n = 0, version = 0; n < 200; n++, version = id_mix(version, 1))
			for (uint64_t offset = 0x1000; offset < 0x1200; offset++)
				assert_null(
					map_set(&tags, rule_tag(files[i], version, offset), &tags));
}

RUN_TESTS(T(a_cached_rule_never_passes_for_one_of_another_offset_or_version),
	  T(map_agrees_with_an_array),
	  T(sorting_by_address_keeps_every_item_and_the_order_of_equal_ones),
	  T(interned_values_are_equal_pointers_and_stay_put), T(a_cursor_never_leaves_its_bytes),
	  T(names_become_printable), T(opening_in_a_root_takes_only_regular_files_inside_it),
	  T(paths_nest_by_whole_components), T(near_matches_are_few_and_best_first))
