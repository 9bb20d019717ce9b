#include "binary/debug_paths.h"
#include "binary/eviction.h"
#include "elf/inspect.h"
#include "fake_kernel.h"

#define PROGRAM BUILD_DIRECTORY "/workloads/job-bfd"
#define ALICE 101
#define BOB 102

struct fixture {
	struct world world;
	struct binary_cache *cache;
	struct scratch scratch;
	struct buffer program;
	struct interner paths;
	unsigned int changes, freed, runtimes_lost;
};

static void count_change(void *fixture, const struct file *file)
{
	((struct fixture *)fixture)->changes++;
}

static void count_freed(void *fixture, const struct binary *binary)
{
	((struct fixture *)fixture)->freed++;
}

static bool detect_anything(int fd, struct runtime_file *runtime)
{
	return true;
}

static void count_lost_runtime(void *fixture, const struct file *file)
{
	((struct fixture *)fixture)->runtimes_lost += !file->runtime;
}

static void fixture_init(struct fixture *f)
{
	scoped_fd program = fs_open(O_RDONLY, PROGRAM);

	*f = (struct fixture){ .scratch = scratch_create() };
	assert_int_equal(fs_read_fd(program, MIB, &f->program), 0);
	world_init(&f->world);
	f->cache = binary_cache_create(&(struct binary_cache_options){
		.sandbox = f->world.sandbox,
		.roots = f->world.roots,
		.detect = detect_anything,
		.observer = { count_lost_runtime, count_change, count_freed, f } });
}

static void fixture_deinit(struct fixture *f)
{
	binary_cache_destroy(f->cache);
	world_deinit(&f->world);
	scratch_remove(&f->scratch);
	interner_deinit(&f->paths);
	free(f->program.items);
}

#define scoped_fixture scoped(fixture_deinit) struct fixture

/* Writes the program under a name, and returns the query that a sample in it would make. */
static struct file_query install(struct fixture *f, const char *name, uint64_t container)
{
	scoped_free char *path = mem_printf("%s/%s", f->scratch.path, name);
	scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0700);

	assert_int_equal(fs_write_all(fd, f->program.items, f->program.count), 0);
	return (struct file_query){ world_process(&f->world, container),
				    { .path = intern_string(&f->paths, path),
				      .file = probe_path(path).file },
				    f->program.items };
}

/* Its build id and its first page stay as they were. */
static void rename_a_symbol(struct fixture *f)
{
	char *name = memmem(f->program.items + 4096, f->program.count - 4096, "\0outer\0", 7);

	assert_non_null(name);
	name[1] = 'X';
}

static struct file *resolve(struct fixture *f, const struct file_query *query)
{
	struct list ready = {};
	struct waiter waiter = { .ready = &ready };
	struct file *file;

	while (binary_cache_resolve(f->cache, query, &waiter, &file) == LOOKUP_PENDING) {
		while (list_is_empty(&ready))
			sandbox_wait(f->world.sandbox);
		list_remove(&waiter.node);
	}
	return file;
}

TEST(equal_bytes_are_shared_and_an_equal_build_id_is_not_enough)
{
	scoped_fixture f;

	fixture_init(&f);

	struct file_query one = install(&f, "one", ALICE), two = install(&f, "two", BOB);

	rename_a_symbol(&f);

	struct file_query forged = install(&f, "forged", ALICE);
	const struct file *files[] = { resolve(&f, &forged), resolve(&f, &one), resolve(&f, &two) };

	assert_non_null(files[0]->binary);
	assert_true(build_id_equal(&files[0]->build_id, &files[1]->build_id));
	assert_ptr_not_equal(files[0]->binary, files[1]->binary);
	assert_ptr_not_equal(files[1], files[2]);
	assert_ptr_equal(files[1]->binary, files[2]->binary);
	assert_int_equal(binary_cache_size(f.cache).binaries, 2);
}

TEST(a_lookalike_serves_until_a_container_has_the_real_file)
{
	scoped_fixture f;

	fixture_init(&f);

	struct file_query real = install(&f, "real", BOB);

	rename_a_symbol(&f);

	struct file_query claimed = install(&f, "forged", ALICE);

	claimed.mapping.file = real.mapping.file;

	struct file *file = resolve(&f, &claimed);
	const struct binary *forged = file->binary;

	assert_non_null(forged);
	assert_int_equal(file->supplier, claimed.process.owner);
	assert_ptr_equal(resolve(&f, &real), file);
	assert_ptr_not_equal(file->binary, forged);
	assert_int_equal(file->supplier, 0);
	assert_ptr_not_equal(resolve(&f, &claimed)->binary, forged);
}

/* The file that a process's frames are named from. */
static struct file *verified(struct fixture *f, struct file *file, const struct file_query *query)
{
	struct file *chosen;

	while (chosen = file, binary_cache_verify(f->cache, &chosen, &query->process))
		sandbox_wait(f->world.sandbox);
	return chosen;
}

TEST(of_two_lookalikes_each_container_is_named_from_its_own)
{
	scoped_fixture f;

	fixture_init(&f);

	struct file_query honest = install(&f, "honest", BOB), copied_up = install(&f, "up", BOB);

	rename_a_symbol(&f);

	struct file_query forged = install(&f, "forged", ALICE);
	const struct binary *right = resolve(&f, &honest)->binary;

	forged.mapping.file = copied_up.mapping.file = id_mix(0, 1);

	struct file *file = resolve(&f, &forged);

	assert_ptr_equal(resolve(&f, &copied_up), file);
	assert_ptr_equal(verified(&f, file, &copied_up)->binary, right);
	assert_ptr_equal(verified(&f, file, &forged), file);
	assert_ptr_not_equal(file->binary, right);
}

TEST(a_file_that_is_gone_takes_another_with_its_build_id_as_the_last_resort)
{
	scoped_fixture f;

	fixture_init(&f);

	struct file_query gone = install(&f, "gone", ALICE), twin = install(&f, "twin", BOB);

	unlink(gone.mapping.path);

	struct file *file = resolve(&f, &gone);

	assert_int_equal(file->state, FILE_MISSING);
	assert_int_not_equal(file->build_id.size, 0);

	const struct binary *binary = resolve(&f, &twin)->binary;

	assert_false(binary_cache_verify(f.cache, &file, &gone.process));
	assert_ptr_equal(file->binary, binary);
	assert_int_equal(file->supplier, OWNER_SHARED);
}

TEST(an_idle_file_is_retired_and_then_freed_with_its_binary)
{
	scoped_fixture f;

	fixture_init(&f);

	struct file_query query = install(&f, "idle", ALICE);
	struct file *file = resolve(&f, &query);
	unsigned int changes = f.changes;

	binary_cache_sweep(f.cache, clock_now() + IDLE_TIME / 2);
	assert_false(file->is_retired);
	binary_cache_sweep(f.cache, clock_now() + 2 * IDLE_TIME);
	assert_true(file->is_retired);
	assert_int_equal(f.changes, changes + 1);
	assert_int_equal(f.freed, 0);
	binary_cache_sweep(f.cache, clock_now() + 2 * IDLE_TIME);
	assert_null(binary_cache_find(f.cache, query.mapping.file));
	assert_int_equal(f.freed, 1);
	assert_non_null(resolve(&f, &query)->binary);
}

TEST(a_file_keeps_its_runtime_while_it_is_read_again_and_until_it_is_freed)
{
	scoped_fixture f;

	fixture_init(&f);

	struct file_query query = install(&f, "interpreter", ALICE);
	struct file *file = resolve(&f, &query);

	query.mapping.file = file->id;
	file->binary->is_stale = true;
	binary_cache_sweep(f.cache, 0);
	assert_true(file->is_retired);
	query.process.owner = BOB;
	assert_ptr_equal(resolve(&f, &query), file);
	assert_false(file->is_retired);
	assert_non_null(file->runtime);
	assert_int_equal(f.runtimes_lost, 0);
	binary_cache_sweep(f.cache, clock_now() + 2 * IDLE_TIME);
	binary_cache_sweep(f.cache, clock_now() + 2 * IDLE_TIME);
	assert_int_equal(f.runtimes_lost, 1);
}

TEST(eviction_takes_the_least_recently_used_and_what_a_dead_container_lent)
{
	struct binary binaries[5] = {};
	struct file files[5] = {};
	scoped_vec file_vec chosen = {};
	scoped_map all = {};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		binaries[i] = (struct binary){ .memory = MAX_IDLE_MEMORY / 2, .files.count = 1 };
		files[i] = (struct file){ .state = FILE_READ,
					  .binary = &binaries[i],
					  .last_used = 100 + i };
		map_set(&all, i, &files[i]);
	}
	files[3].last_used = files[4].last_used = 1000; /* in use, so their memory does not count */
	binaries[3].lender = (__typeof__(binaries->lender)){ ALICE, getpid(), 150 };
	binaries[4].lender = (__typeof__(binaries->lender)){ BOB, INT32_MAX, 150 };
	eviction_choose(&all, 200, &chosen);
	assert_int_equal(chosen.count, 2);
	assert_ptr_equal(chosen.items[0], &files[4]);
	assert_ptr_equal(chosen.items[1], &files[0]);
}

/* The contents of each file that the host's paths open, one after another. */
static void assert_host_opens(const struct scratch *host, const char *path, const char *link,
			      const char *expected)
{
	scoped(debug_paths_deinit) debug_path_vec paths = {};
	struct debug_wanted wanted = { .link = link, .path = path };
	scoped_buffer opened = {};
	scoped_buffer text = {};

	buffer_clear(&opened);
	debug_paths_on_host(&paths, host->fd, &wanted);
	debug_paths_in_directory(&paths, host->fd, "/given", &wanted);
	vec_for_each(candidate, &paths) {
		scoped_fd fd = debug_path_open(candidate);

		if (fd >= 0 && !fs_read_fd(fd, KIB, &text))
			buffer_add_string(&opened, text.items);
	}
	assert_string_equal(opened.items, expected);
}

TEST(no_link_leads_out_of_the_hosts_debug_directories)
{
	scoped_scratch host = scratch_create();

	scratch_write(&host, "etc/shadow", "secret");
	scratch_write(&host, "usr/lib/debug/usr/bin/app.dbg", "system");
	scratch_write(&host, "usr/lib/debug/.dwz/common", "dwz");
	scratch_write(&host, "given/heap.dbg", "heap");
	assert_int_equal(symlinkat("../../../../etc", host.fd, "usr/lib/debug/.dwz/out"), 0);

	assert_host_opens(&host, "/usr/bin/app", "app.dbg", "system");
	assert_host_opens(&host, "/bin/app", "/usr/lib/debug/.dwz/common", "dwz");
	assert_host_opens(&host, "/usr/lib/debug/usr/bin/app.dbg", "../../.dwz/common", "dwz");
	assert_host_opens(&host, "/bin/app", "heap.dbg", "heap");
	assert_host_opens(&host, "/etc/app", "shadow", "");
	assert_host_opens(&host, "/etc/shadow", "", "");
	assert_host_opens(&host, "/bin/app", "/etc/shadow", "");
	assert_host_opens(&host, "/bin/app", "../../../../../etc/shadow", "");
	assert_host_opens(&host, "/bin/app", "/usr/lib/debug/../../../etc/shadow", "");
	assert_host_opens(&host, "/bin/app", "/usr/lib/debug/.dwz/out/shadow", "");
	assert_host_opens(&host, "/given/../etc/app", "shadow", "");
}

RUN_TESTS(T(equal_bytes_are_shared_and_an_equal_build_id_is_not_enough),
	  T(a_lookalike_serves_until_a_container_has_the_real_file),
	  T(of_two_lookalikes_each_container_is_named_from_its_own),
	  T(a_file_that_is_gone_takes_another_with_its_build_id_as_the_last_resort),
	  T(an_idle_file_is_retired_and_then_freed_with_its_binary),
	  T(a_file_keeps_its_runtime_while_it_is_read_again_and_until_it_is_freed),
	  T(eviction_takes_the_least_recently_used_and_what_a_dead_container_lent),
	  T(no_link_leads_out_of_the_hosts_debug_directories))
