/* The names of offsets in binaries. A parser is asked about each offset once, in batches. */
#pragma once

#include "binary/cache.h"
#include "binary/parse.h"
#include "profile/profile.h"

struct offset_name {
	uint64_t function_offset;
	struct split_ref missing; /* a split unit that would give a better name */
	uint32_t line_count;
	struct profile_line lines[];
};

struct native_names;

/* What one binary with one set of debug files calls its code. */
struct name_table;

struct native_names *native_names_create(struct sandbox *sandbox, struct binary_cache *cache);
void native_names_destroy(struct native_names *names);

/* Borrowed until one of the binaries is dropped. NULL if `files` has none that could give names. */
struct name_table *native_names_table(struct native_names *names, const struct file *file,
				      const struct parsed_files *files);

void native_names_drop(struct native_names *names, const struct binary *binary);

/*
 * If the name is pending, ask again when a job has completed. A look-up fails for good if the table
 * is broken, and otherwise only until it is time for another try.
 */
enum lookup name_table_find(struct name_table *table, uint64_t offset, uint64_t owner,
			    const struct offset_name **name);
bool name_table_is_broken(const struct name_table *table);

/* Equal for tables that give the same names. 0 for NULL. */
uint64_t name_table_key(const struct name_table *table);
