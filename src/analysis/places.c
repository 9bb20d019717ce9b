#include "analysis/places.h"

#include "analysis/activity.h"

struct place_time {
	const struct folded_frame *frame;
	uint64_t time;
};

/* The wait for a CPU after a wake-up has the stack of the sleep before it. */
static void list_idle_paths(const struct group *group, struct map *idle)
{
	for_each_doing(doing, group) if (doing->state == STATE_IDLE)
		map_set(idle, path_user_id(doing->path), (void *)doing);
}

static void fill_row(struct table *table, struct table_row *row, const struct group *group)
{
	struct place_time *most = NULL;
	scoped_interner memory = {};
	scoped_map places = {};
	scoped_map idle = {};

	list_idle_paths(group, &idle);
	for_each_doing(doing, group)
	{
		const struct step *own = trace_own_step(trace_of(doing->path));

		if (!own || doing->state <= STATE_CPU ||
		    (doing->state >= STATE_QUEUED && map_get(&idle, path_user_id(doing->path))))
			continue;

		struct place_time *place = map_get(&places, map_key(own->frame->name))
						   ?: interner_alloc(&memory, sizeof(*place));

		map_set(&places, map_key(own->frame->name), place);
		place->frame = own->frame;
		place->time += doing->time;
		row->waited_at_work += doing->time;
		most = most && most->time >= place->time ? most : place;
	}
	if (!most)
		return;

	scoped_free char *label = folded_label(most->frame);

	row->waits_in = intern_string(&table->folded.pool, label);
	row->waited_in = most->time;
}

void places_add_to_table(struct table *table, const struct profile *profile,
			 const struct fold_style *style)
{
	if (!table->is_of_time)
		return;

	scoped_activity activity;

	activity_init(&activity, profile, style);
	vec_for_each(row, &table->rows)
		fill_row(table, row, activity_group(&activity, row->name));
}
