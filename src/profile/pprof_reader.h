/* What pprof_read.c, which reads a file's tables, shares with pprof_read_samples.c. */
#pragma once

#include "profile/profile.h"
#include "profile/wire.h"

#define MAX_FLAT_FIELD 7 /* no higher field of a flat message is read */

struct reader {
	struct profile *profile;
	const char *name, *program;
	const char *damage; /* the first thing found wrong */
	struct interner memory;
	string_vec strings;
	struct map mappings, functions, locations; /* by id */
	VEC(const struct profile_location *)
	first_locations;     /* in place of the map, while ids count up from 1 */
	struct map problems; /* labels, by the number of a mapping's range */
	string_vec types, units;
	const char *default_type, *period_unit;
	size_t value_index;
	size_t waited_index, wall_index, waits_index; /* 0 for none */
	size_t memory_index;			      /* if the profile `has_held` */
	uint64_t value_of_one;			      /* what one count is, in the chosen value */
	uint64_t version, total, carried;
	u64_vec ids, values;
	span_vec spans;
	size_t span_count, frame_count, most_frames;
	range_vec parts;
	VEC(const struct profile_location *) stack;
};

static inline void *damaged(struct reader *reader, const char *what)
{
	reader->damage = reader->damage ?: what;
	return NULL;
}

static inline const char *string_at(struct reader *reader, uint64_t index)
{
	return index < reader->strings.count ? reader->strings.items[index]
					     : damaged(reader, "a string is missing");
}

static inline void *entry_of(struct reader *reader, const struct map *table, uint64_t id)
{
	return map_get(table, id) ?: damaged(reader, "a location, mapping or function is missing");
}

static inline bool next_field(struct reader *reader, struct cursor *c, struct wire_field *field)
{
	if (wire_next(c, field))
		return !reader->damage;
	if (c->failed)
		damaged(reader, "a field is cut short or malformed");
	return false;
}

/* A message of numbers, by field. */
struct flat {
	uint64_t at[MAX_FLAT_FIELD + 1];
};

static inline struct flat read_flat(struct reader *reader, struct cursor c)
{
	struct wire_field field;
	struct flat flat = {};

	while (next_field(reader, &c, &field))
		if (field.number <= MAX_FLAT_FIELD)
			flat.at[field.number] = field.value;
	return flat;
}

/* Needs all the tables. */
void pprof_read_samples(struct reader *reader, struct cursor file);
