#include "export/series.h"

#include "base/hash.h"
#include "base/text.h"
#include "export/workload.h"

/* Upper bounds on what each takes in either protocol, apart from its strings. */
#define SERIES_OVERHEAD 1024
#define SAMPLE_OVERHEAD 96
#define LOCATION_OVERHEAD 48
#define LINE_OVERHEAD 64
#define FRAME_OVERHEAD 3

struct splitter {
	struct series_list *list;
	const struct grouping *grouping;
	struct map groups;  /* by context: a struct group */
	struct map by_name; /* the same, by the hash of what tells groups apart */
	struct map
		ordinals;   /* by the hash of a group's name: how many series of each kind it has */
	struct map counted; /* the locations that each series has paid for */
};

struct group {
	struct series_labels labels;
	unsigned int *ordinals;
	size_t open[SERIES_KINDS]; /* the series that takes its next sample, from 1 */
};

int series_check_profile(const struct profile *profile, struct error *err)
{
	if (!profile->start_time || (!profile->event && !profile->period) ||
	    event_is_wall(profile->event))
		return error_set(
			err,
			"it does not say when it was taken, or at what rate: give a file from `ctrprof record`");
	return 0;
}

static const char *label_of(struct interner *memory, const char *text)
{
	scoped_free char *start = mem_strndup(text ?: "", strnlen(text ?: "", MAX_LABEL_VALUE));
	scoped_buffer printable = {};

	text_add_printable(&printable, start);
	return printable.count ? intern_string(memory, printable.items) : NULL;
}

static struct series_labels labels_of(struct splitter *splitter,
				      const struct profile_context *context, const char *name)
{
	struct interner *memory = &splitter->list->memory;
	int by = splitter->grouping->by;
	bool is_container = by == BY_CONTAINER || (by == BY_POD && !context->pod);
	struct series_labels labels = { .host = label_of(memory, context->host) };
	scoped_buffer workload = {};

	workload_name(context, &workload);
	labels.service = label_of(memory, is_container || by == BY_POD ? workload.items : name);
	if (is_container || by == BY_POD || by == BY_KUBE_NAMESPACE)
		labels.kube_namespace = label_of(memory, context->kube_namespace);
	if (is_container || by == BY_POD)
		labels.pod = label_of(memory, context->pod);
	if (is_container) {
		labels.container = label_of(memory, context->name);
		labels.id = label_of(memory, context->id);
		labels.image = label_of(memory, context->image);
		labels.runtime = label_of(memory, context->runtime);
		labels.cgroup =
			context->id || context->name ? NULL : label_of(memory, context->cgroup);
	}
	return labels;
}

static void *get_or_add(struct splitter *splitter, struct map *map, uint64_t key, size_t size)
{
	if (!map_get(map, key))
		map_set(map, key, interner_alloc(&splitter->list->memory, size));
	return map_get(map, key);
}

/* A container that has restarted has the same name and another id, and so another group. */
static struct group *group_of(struct splitter *splitter, const struct profile_context *context)
{
	struct group *group = map_get(&splitter->groups, map_key(context));
	scoped_buffer name = {};

	if (group)
		return group;
	group_name(splitter->grouping, context, &name);

	struct series_labels labels = labels_of(splitter, context, name.items);
	uint64_t key = hash_u64(hash_string(name.items), map_key(context->host));

	group = get_or_add(splitter, &splitter->by_name, hash_bytes(key, &labels, sizeof(labels)),
			   sizeof(*group));
	group->labels = labels;
	group->ordinals =
		get_or_add(splitter, &splitter->ordinals, key, sizeof(unsigned int[SERIES_KINDS]));
	map_set(&splitter->groups, map_key(context), group);
	return group;
}

static size_t length_of(const char *text)
{
	return text ? strlen(text) : 0;
}

/* A name may repeat its file's, and a frame with no name repeats its mapping's. */
static size_t size_of_location(const struct profile_location *location)
{
	size_t size = LOCATION_OVERHEAD + LINE_OVERHEAD + 2 * length_of(location->mapping->path) +
		      length_of(location->mapping->build_id);

	for (size_t i = 0; i < location->line_count; i++)
		size += LINE_OVERHEAD + length_of(location->lines[i].function) +
			length_of(location->lines[i].full_function) +
			2 * length_of(location->lines[i].file);
	return size;
}

static size_t size_of_sample(struct splitter *splitter, size_t series,
			     const struct profile_sample *sample)
{
	size_t size = SAMPLE_OVERHEAD + length_of(sample->process) + length_of(sample->thread);

	for (size_t i = 0; sample->stack && i < sample->stack->depth; i++) {
		const struct profile_location *location = sample->stack->locations[i];
		uint64_t key = hash_u64(hash_u64(0, series), map_key(location));

		size += FRAME_OVERHEAD;
		if (!map_set(&splitter->counted, key, (void *)location))
			size += size_of_location(location);
	}
	return size;
}

static void add_sample(struct splitter *splitter, struct profile_sample *sample,
		       enum series_kind kind)
{
	struct series_list *list = splitter->list;
	struct group *group = group_of(splitter, sample->context);
	struct series *series = group->open[kind] ? &list->all.items[group->open[kind] - 1] : NULL;
	size_t size = series ? size_of_sample(splitter, group->open[kind], sample) : 0;

	if (!series || series->samples.count == MAX_SERIES_SAMPLES ||
	    series->size + size > MAX_SERIES_SIZE) {
		vec_push(&list->all, (struct series){ .kind = kind,
						      .labels = group->labels,
						      .ordinal = group->ordinals[kind]++,
						      .size = SERIES_OVERHEAD });
		group->open[kind] = list->all.count;
		series = &vec_last(&list->all);
		size = size_of_sample(splitter, group->open[kind], sample);
	}
	series->size += size;
	vec_push(&series->samples, sample);
}

static enum series_kind kind_of(const struct profile *profile, const struct profile_sample *sample)
{
	if (event_is_time(profile->event) || profile_is_side_wait(profile, sample))
		return SERIES_WAITS;
	return profile->event ? SERIES_EVENTS : SERIES_CPU;
}

void series_list_init(struct series_list *list, const struct profile *profile,
		      const struct grouping *grouping)
{
	struct splitter splitter = { .list = list, .grouping = grouping };
	scoped_free char *event = mem_strdup(profile->event ?: "");
	scoped_vec sample_vec held = {};

	*list = (struct series_list){ .profile = profile };
	for (char *hyphen = event; (hyphen = strchr(hyphen, '-'));)
		*hyphen = '_';
	list->event = label_of(&list->memory, event);

	vec_for_each(sample, &profile->samples)
		if ((*sample)->count && !(*sample)->held)
			add_sample(&splitter, *sample, kind_of(profile, *sample));
	memory_list_shown(profile, &held);
	vec_for_each(sample, &held)
		if ((*sample)->count)
			add_sample(&splitter, *sample, SERIES_MEMORY);

	map_deinit(&splitter.groups);
	map_deinit(&splitter.by_name);
	map_deinit(&splitter.ordinals);
	map_deinit(&splitter.counted);
}

void series_list_deinit(struct series_list *list)
{
	vec_for_each(series, &list->all)
		vec_free(&series->samples);
	vec_free(&list->all);
	interner_deinit(&list->memory);
}

struct series_range series_fit_request(const struct series_list *list, struct series_range range)
{
	size_t to = range.from, size = 0;

	while (to < range.to &&
	       ((size += list->all.items[to].size) <= MAX_REQUEST_SIZE || to == range.from))
		to++;
	return (struct series_range){ range.from, to };
}
