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
		row->in_all_places += doing->time;
		most = most && most->time >= place->time ? most : place;
	}
	if (!most)
		return;

	scoped_free char *label = folded_label(most->frame);

	row->place = intern_string(&table->folded.pool, label);
	row->in_place = most->time;
}

static void fill_memory_row(struct table *table, struct table_row *row, struct activity *activity,
			    const struct map *samples)
{
	scoped_vec weighted_path_vec paths = {};
	scoped_vec weighted_path_vec all = {};

	vec_for_each(context, &activity_group(activity, row->name)->contexts) {
		const sample_vec *own = map_get(samples, map_key(*context)) ?: &(sample_vec){};

		vec_for_each(sample, own)
			vec_push(&paths, (struct weighted_path){
						 paths_get(&activity->paths, (*sample)->stack),
						 (*sample)->count });
	}
	vec_append(&all, paths.items, paths.count);

	struct trace trace = paths_heaviest(&paths);
	const struct step *own = trace_own_step(trace);

	if (!own)
		return;

	scoped_free char *label = folded_label(own->frame);

	row->place = intern_string(&table->folded.pool, label);
	row->in_place = paths_weight_below(&all, trace_to_own_step(trace));
	row->in_all_places = row->samples;
}

static void destroy_samples(void *samples)
{
	free(((sample_vec *)samples)->items);
	free(samples);
}

static void add_memory_places(struct table *table, struct activity *activity)
{
	struct map by_context = {};

	vec_for_each(sample, &activity->profile->samples) {
		sample_vec *own =
			map_get(&by_context, map_key((*sample)->context)) ?: mem_new(sample_vec);

		vec_push(own, *sample);
		map_set(&by_context, map_key((*sample)->context), own);
	}
	vec_for_each(row, &table->rows)
		fill_memory_row(table, row, activity, &by_context);
	map_deinit_with(&by_context, destroy_samples);
}

void places_add_to_table(struct table *table, const struct profile *profile,
			 const struct fold_style *style)
{
	if (!table->is_of_time && !event_is_memory(table->event))
		return;

	scoped_activity activity;

	activity_init(&activity, profile, style);
	if (!table->is_of_time) {
		add_memory_places(table, &activity);
		return;
	}
	vec_for_each(row, &table->rows)
		fill_row(table, row, activity_group(&activity, row->name));
}
