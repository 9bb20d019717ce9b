#include "capture/parts.h"

#define KEEP_SPACES (2 * SECOND)
#define KEEP_CONTEXTS (30 * SECOND)

static void link_runtime(void *parts, const struct file *file)
{
	if (file->runtime)
		unwind_tables_link_runtime(((struct parts *)parts)->tables, file);
	else
		unwind_tables_unlink_runtime(((struct parts *)parts)->tables, file);
}

static void unlink_file(void *parts, const struct file *file)
{
	unwind_tables_unlink(((struct parts *)parts)->tables, file);
}

static void drop_binary(void *parts, const struct binary *binary)
{
	unwind_tables_drop(((struct parts *)parts)->tables, binary);
	native_names_drop(((struct parts *)parts)->native.names, binary);
}

static void create_binaries(struct parts *parts, const struct capture_options *options)
{
	struct native_sources *native = &parts->native;

	native->cache = binary_cache_create(&(struct binary_cache_options){
		.sandbox = parts->sandbox,
		.sampler = parts->sampler,
		.roots = parts->roots,
		.detect = runtime_detect,
		.observer = { link_runtime, unlink_file, drop_binary, parts },
	});
	native->debug = debug_files_create(&(struct debug_files_options){
		.sandbox = parts->sandbox,
		.cache = native->cache,
		.sampler = parts->sampler,
		.roots = parts->roots,
		.directories = options->debug_directories,
		.fetch_time = options->tuning.fetch_seconds * SECOND,
		.fetch_cache_size = options->tuning.fetch_cache_mib * MIB,
	});
	native->names = native_names_create(parts->sandbox, native->cache);
}

static void create_unwinding(struct parts *parts, const struct capture_options *options,
			     struct deferred_observer observer)
{
	parts->tables = unwind_tables_create(&(struct unwind_tables_options){
		.sandbox = parts->sandbox,
		.sampler = parts->sampler,
		.cache = parts->native.cache,
		.pool_size = options->tuning.pool_kib * KIB,
		.native_only = options->tuning.native_only,
	});
	parts->sites = code_sites_create(parts->sandbox, parts->sampler);
	parts->deferred = deferred_create(&(struct deferred_options){
		.sandbox = parts->sandbox,
		.sampler = parts->sampler,
		.spaces = parts->spaces,
		.roots = parts->roots,
		.cache = parts->native.cache,
		.tables = parts->tables,
		.sites = parts->sites,
		.observer = observer,
	});
}

static void create_symbolizing(struct parts *parts, const struct capture_options *options)
{
	parts->codes = codes_create(parts->sandbox, parts->roots);
	parts->jits = jits_create(&(struct jits_options){
		.sandbox = parts->sandbox,
		.spaces = parts->spaces,
		.contexts = parts->contexts,
		.roots = parts->roots,
		.cache = parts->native.cache,
		.attaching = options->attaching,
		.with_lines = options->lines,
		.native_only = options->tuning.native_only,
	});
	parts->symbolizer = symbolizer_create(&(struct symbolizer_options){
		.native = parts->native,
		.codes = parts->codes,
		.jits = parts->jits,
		.kernel = &parts->kernel_symbols,
	});
}

int parts_init(struct parts *parts, const struct capture_options *options,
	       const struct sampler_options *sampling, struct deferred_observer observer,
	       struct error *err)
{
	struct sandbox_limits limits = { options->tuning.parse_seconds * SECOND,
					 options->tuning.fetch_seconds * SECOND, 0 };

	/* Loading takes the most memory of a small run, so the helpers start after it. */
	if (!(parts->sandbox = sandbox_create(limits, err)) ||
	    !(parts->sampler = sampler_create(sampling, err)) ||
	    sandbox_warm_up(parts->sandbox, err))
		return -1;
	parts->kernel_symbols.sampler = parts->sampler;
	parts->commands.sandbox = parts->sandbox;
	parts->spaces = address_spaces_create(parts->sandbox);
	parts->contexts = task_contexts_create(options->hierarchies, options->selector,
					       options->list_all, parts->sandbox);
	parts->roots = roots_create(parts->sandbox, parts->contexts);
	create_binaries(parts, options);
	create_unwinding(parts, options, observer);
	create_symbolizing(parts, options);
	return 0;
}

/* The sandbox goes last: letting go of containers' files may block, and BPF must be gone by then.
 */
void parts_deinit(struct parts *parts)
{
	symbolizer_destroy(parts->symbolizer);
	jits_destroy(parts->jits);
	codes_destroy(parts->codes);
	map_deinit_with(&parts->others, free);
	map_deinit_with(&parts->stacks, free);
	deferred_destroy(parts->deferred);
	code_sites_destroy(parts->sites);
	unwind_tables_destroy(parts->tables);
	native_names_destroy(parts->native.names);
	debug_files_destroy(parts->native.debug);
	binary_cache_destroy(parts->native.cache);
	roots_destroy(parts->roots);
	task_contexts_destroy(parts->contexts);
	commands_deinit(&parts->commands);
	address_spaces_destroy(parts->spaces);
	kernel_symbols_deinit(&parts->kernel_symbols);
	sideband_destroy(parts->sideband);
	sampler_destroy(parts->sampler);
	sandbox_destroy(parts->sandbox);
}

static bool drop_other_if_older(void *other, void *epoch)
{
	if (((struct other_record *)other)->epoch >= *(uint32_t *)epoch)
		return false;
	free(other);
	return true;
}

void parts_sweep_epoch(struct parts *parts, uint32_t epoch)
{
	stacks_sweep(&parts->stacks, epoch);
	map_remove_if(&parts->others, drop_other_if_older, &epoch);
}

void parts_sweep(struct parts *parts, struct profile *profile, uint64_t time)
{
	uint64_t now = clock_now(), backlog = now - MIN(deferred_oldest(parts->deferred), now);

	address_spaces_sweep(parts->spaces,
			     sampler_kernel_time(parts->sampler) - backlog - KEEP_SPACES);
	if (time > KEEP_CONTEXTS) {
		task_contexts_sweep(parts->contexts, profile, time - KEEP_CONTEXTS);
		commands_sweep(&parts->commands, time - KEEP_CONTEXTS);
	}
	binary_cache_sweep(parts->native.cache, MIN(time, deferred_oldest(parts->deferred)));
	debug_files_sweep(parts->native.debug);
	unwind_tables_sweep(parts->tables);
}
