#include "symbolize/native.h"

#include "base/text.h"
#include "runtimes/runtime.h"

bool native_view_open(struct native_view *view, const struct native_sources *sources, uint64_t id,
		      const struct process_ref *process, enum patience patience)
{
	struct file *file = binary_cache_find(sources->cache, id);

	*view = (struct native_view){ id, file, *process, patience, {}, NULL };
	/* After a recorder's daemon has died, files are yet to be seen again. */
	if (!file)
		return patience < WAIT_FOR_FILES;
	if (binary_cache_verify(sources->cache, &file, process) && patience >= WAIT_FOR_HELPERS)
		return false;
	view->file = file;
	/* A debug file alone may give no names, so the real file is waited for first. */
	if (file->state == FILE_MISSING && patience >= WAIT_FOR_FILES)
		return false;

	enum debug_state state = debug_files_lookup(sources->debug, file, process, &view->files);

	if ((state == DEBUG_SEARCHING && patience >= WAIT_FOR_HELPERS) ||
	    (state == DEBUG_DOWNLOADING && patience >= WAIT_FOR_DOWNLOADS))
		return false;
	view->table = native_names_table(sources->names, file, &view->files);
	return true;
}

static bool is_unknown_interpreter(const struct file *file)
{
	const struct runtime *runtime =
		file && file->runtime ? runtime_by_id(file->runtime->runtime) : NULL;

	return runtime && runtime->interpreter && !file->runtime->is_supported;
}

static enum problem problem_of(const struct native_view *view, const struct name_table *table,
			       const struct offset_name *name)
{
	const struct binary *own = view->files.binaries[OBJECT_MAIN];

	if ((view->file && view->file->state == FILE_BROKEN) ||
	    (table && name_table_is_broken(table)))
		return PROBLEM_UNPARSED;
	if (!table)
		return PROBLEM_UNOPENED;
	if (!name)
		return PROBLEM_LATE;
	if (is_unknown_interpreter(view->file))
		return PROBLEM_UNKNOWN_VERSION;
	if (table != view->table)
		return PROBLEM_BAD_DEBUG_FILE;
	if (!own || view->files.binaries[OBJECT_DEBUG] || (own->info.flags & OBJECT_SYMTAB))
		return PROBLEM_NO_SYMBOL;
	return PROBLEM_STRIPPED;
}

static struct name_table *own_symbols(const struct native_view *view,
				      const struct native_sources *sources)
{
	struct binary *own = view->files.binaries[OBJECT_MAIN];

	return own ? native_names_table(
			     sources->names, view->file,
			     &(struct parsed_files){ { own }, own->info.flags & OBJECT_DWARF })
		   : view->table;
}

/* `least` is the patience that waiting for this table's job takes. */
static bool is_worth_waiting(const struct native_view *view, struct name_table *table,
			     uint64_t offset, enum patience least, const struct offset_name **name)
{
	enum lookup lookup = name_table_find(table, offset, view->process.owner, name);

	if (lookup == LOOKUP_PENDING)
		return view->patience >= least;
	return lookup == LOOKUP_FAILED && !name_table_is_broken(table) &&
	       view->patience >= WAIT_FOR_FILES;
}

static void warn_of_missing(const struct native_view *view, const struct native_sources *sources,
			    const struct split_ref *unit)
{
	struct error err;

	error_format(&err, 0, "its split DWARF was not found, such as %s of this build",
		     unit->name);
	error_hint(&err, "put the .dwo files or %s.dwp beside it, or in a --debug-dir",
		   text_basename(view->file->path));
	binary_cache_warn(sources->cache, view->file->path, "lacks lines and inlined calls", &err);
}

/*
 * Replaces a name that lacks its split unit, and its table, if the container has that unit.
 * Returns false if that is worth waiting for.
 */
static bool complete_from_split(const struct native_view *view,
				const struct native_sources *sources, uint64_t offset,
				struct name_table **table, const struct offset_name **name)
{
	struct parsed_files files = view->files;
	const struct offset_name *better;

	if (debug_files_lookup_split(sources->debug, view->file, &(*name)->missing, &view->process,
				     &files.binaries[PARSED_SPLIT]) != DEBUG_SETTLED)
		return view->patience < WAIT_FOR_HELPERS;
	if (!files.binaries[PARSED_SPLIT]) {
		warn_of_missing(view, sources, &(*name)->missing);
		return true;
	}

	struct name_table *with_unit = native_names_table(sources->names, view->file, &files);

	if (is_worth_waiting(view, with_unit, offset, WAIT_FOR_HELPERS, &better))
		return false;
	if (better) {
		*table = with_unit;
		*name = better;
	}
	return true;
}

bool native_view_find(const struct native_view *view, const struct native_sources *sources,
		      uint64_t offset, struct native_name *found)
{
	struct name_table *table = view->table;

	*found = (struct native_name){};
	if (table && is_worth_waiting(view, table, offset, WAIT_FOR_HELPERS, &found->name))
		return false;
	found->is_final = table && (found->name || name_table_is_broken(table));
	if (table && !found->name) {
		table = own_symbols(view, sources);
		if (is_worth_waiting(view, table, offset, WAIT_FOR_SYMBOLS, &found->name))
			return false;
		found->is_final &= found->name || name_table_is_broken(table);
	}
	found->problem = problem_of(view, table, found->name);
	if (found->name && found->name->missing.id) {
		/* Another container may have the same view, and other .dwo files. */
		found->is_final = false;
		if (!complete_from_split(view, sources, offset, &table, &found->name))
			return false;
	}
	found->key =
		id_mix(id_mix(id_mix(view->id, name_table_key(table)), offset), found->problem);
	return true;
}

const struct profile_location *native_location(struct profile *profile, const struct file *file,
					       uint64_t offset, const struct native_name *found)
{
	const struct offset_name *name = found->name;
	char build_id[2 * MAX_BUILD_ID + 1] = "";

	if (file)
		text_hex(build_id, file->build_id.bytes, file->build_id.size);

	struct profile_location location = {
		.mapping = profile_mapping(
			profile,
			(struct profile_mapping){ file ? file->path : NULL, build_id,
						  found->problem, file ? file->code_offset : 0 }),
		.offset = offset,
		.function_offset = name ? name->function_offset : offset,
		.code = CODE_NATIVE,
		.line_count = name ? name->line_count : 0,
	};

	return profile_location(profile, &location, name ? name->lines : NULL);
}
