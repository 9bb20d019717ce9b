#include "view/listing.h"

#include "analysis/notes.h"
#include "base/clock.h"
#include "base/text.h"
#include "view/columns.h"
#include "view/json_values.h"

#define MAX_JSON_FUNCTIONS 100

enum {
	NAME,
	ID,
	RUNTIME,
	IMAGE,
	PID_NS,
	NET_NS,
	SERVICE,
	MEMORY,
	MEMORY_LIMIT,
	KILLS,
	CGROUP,
	COLUMNS
};

struct cells {
	struct buffer text[COLUMNS];
};

static void add_size(struct buffer *cell, bool is_known, uint64_t bytes)
{
	if (is_known)
		columns_add_bytes(cell, bytes);
	else
		buffer_add_string(cell, "-");
}

static struct cells cells_of(const struct table_row *row)
{
	const struct profile_context *labels = &row->labels;
	scoped_free char *id = mem_strndup(labels->id ?: "-", SHORT_ID_LENGTH);
	struct cells cells = {};

	text_add_printable(&cells.text[NAME], row->name);
	text_add_printable(&cells.text[ID], id);
	text_add_printable(&cells.text[RUNTIME], labels->runtime ?: "-");
	text_add_printable(&cells.text[IMAGE], labels->image ?: "-");
	text_add_printable(&cells.text[SERVICE], labels->service ?: "-");
	text_add_printable(&cells.text[CGROUP], labels->container_cgroup ?: "-");
	for (int column = PID_NS; column <= NET_NS; column++) {
		uint32_t ino =
			labels->namespaces[column == PID_NS ? NAMESPACE_PID : NAMESPACE_NET].ino;

		buffer_printf(&cells.text[column], ino ? "%u" : "-", ino);
	}
	add_size(&cells.text[MEMORY], row->memory.is_measured, row->memory.usage);
	add_size(&cells.text[MEMORY_LIMIT], row->memory.limit, row->memory.limit);
	buffer_printf(&cells.text[KILLS], row->memory.is_watched ? "%lu" : "-", row->memory.kills);
	return cells;
}

void listing_print(const struct table *table, FILE *out)
{
	static const char *const headings[COLUMNS] = { "NAME",	    "ID",	 "RUNTIME", "IMAGE",
						       "PID-NS",    "NET-NS",	 "SERVICE", "MEM",
						       "MEM-LIMIT", "OOM-KILLS", "CGROUP" };
	scoped_vec VEC(struct cells) rows = {};
	scoped_buffer line = {};
	size_t widths[COLUMNS] = {};
	bool has_services = false;

	vec_push(&rows, (struct cells){});
	for (int column = 0; column < COLUMNS; column++)
		buffer_add_string(&rows.items[0].text[column], headings[column]);
	vec_for_each(row, &table->rows) {
		vec_push(&rows, cells_of(row));
		has_services |= row->labels.service != NULL;
	}
	vec_for_each(cells, &rows)
		for (int column = 0; column < COLUMNS; column++)
			widths[column] =
				MAX(widths[column], columns_width(cells->text[column].items));

	vec_for_each(cells, &rows) {
		buffer_clear(&line);
		for (int column = 0; column < CGROUP; column++)
			if (column < SERVICE ||
			    (column == SERVICE ? has_services : table->has_memory))
				columns_add(&line, cells->text[column].items, widths[column] + 2);
		fprintf(out, "%s%s\n", line.items, cells->text[CGROUP].items);
		for (int column = 0; column < COLUMNS; column++)
			free(cells->text[column].items);
	}
}

static struct json_object *namespaces_of(const struct profile_context *labels)
{
	struct json_object *all = json_object_new_object();

	for (int type = 0; type < NAMESPACE_TYPES; type++) {
		const struct namespace_id *ns = &labels->namespaces[type];
		struct json_object *one = ns->ino ? json_object_new_object() : NULL;

		if (one) {
			json_object_object_add(one, "dev", json_object_new_uint64(ns->dev));
			json_object_object_add(one, "ino", json_object_new_uint64(ns->ino));
		}
		json_object_object_add(all, namespace_type_name(type), one);
	}
	return all;
}

static struct json_object *identity_of(const struct table_row *row)
{
	const struct profile_context *labels = &row->labels;
	struct json_object *object = json_object_new_object();

	json_object_object_add(object, "name", json_text(row->name));
	json_object_object_add(object, "id", json_text(labels->id));
	json_object_object_add(object, "runtime", json_text(labels->runtime));
	json_object_object_add(object, "image", json_text(labels->image));
	json_object_object_add(object, "pod", json_text(labels->pod));
	json_object_object_add(object, "namespace", json_text(labels->kube_namespace));
	json_object_object_add(object, "service", json_text(labels->service));
	json_object_object_add(object, "cgroup", json_text(labels->cgroup));
	json_object_object_add(object, "cgroup_id",
			       labels->cgroup_id ? json_object_new_uint64(labels->cgroup_id)
						 : NULL);
	json_object_object_add(object, "namespaces", namespaces_of(labels));
	if (labels->pid) {
		json_object_object_add(object, "pid", json_object_new_uint64(labels->pid));
		json_object_object_add(object, "tid",
				       labels->tid ? json_object_new_uint64(labels->tid) : NULL);
		json_object_object_add(object, "thread", json_text(labels->thread));
		json_object_object_add(object, "command", json_text(labels->command));
	}
	return object;
}

static struct json_object *count_if(bool known, uint64_t count)
{
	return known ? json_object_new_uint64(count) : NULL;
}

static void add_memory(struct json_object *object, const struct memory_use *memory)
{
	struct json_object *split = memory->is_measured ? json_object_new_object() : NULL;

	for (int kind = MEMORY_ANON; split && kind < MEMORY_KINDS; kind++) {
		const char *mark = memory_kind_mark(kind);
		scoped_free char *key = mem_strndup(mark + 1, strlen(mark) - 2);

		json_object_object_add(split, key, json_object_new_uint64(memory->split[kind]));
	}
	json_object_object_add(object, "memory_bytes",
			       count_if(memory->is_measured, memory->usage));
	json_object_object_add(object, "memory_limit", count_if(memory->limit, memory->limit));
	json_object_object_add(object, "memory_split", split);
	json_object_object_add(object, "oom_kills", count_if(memory->is_watched, memory->kills));
}

static void add_waits(struct json_object *object, uint64_t count, uint64_t longest)
{
	scoped_free char *text = mem_printf("%.6f", clock_seconds(longest * MICROSECOND));

	json_object_object_add(object, "waits", longest ? json_object_new_uint64(count) : NULL);
	json_object_object_add(
		object, "longest_wait_seconds",
		longest ? json_object_new_double_s(clock_seconds(longest * MICROSECOND), text)
			: NULL);
}

static struct json_object *functions_of(const struct table_row *row)
{
	struct json_object *list = json_object_new_array();

	for (size_t i = 0; i < MIN(row->functions.count, MAX_JSON_FUNCTIONS); i++) {
		const struct function_time *function = &row->functions.items[i];
		struct json_object *object = json_object_new_object();

		json_object_object_add(object, "name", json_frame_name(function->frame));
		json_object_object_add(object, "self_percent",
				       json_number_if(true, table_percent(row, function->self)));
		json_object_object_add(object, "total_percent",
				       json_number_if(true, table_percent(row, function->total)));
		if (function->longest)
			add_waits(object, function->waits, function->longest);
		json_object_array_add(list, object);
	}
	return list;
}

static struct json_object *waits_of(const struct table_row *row)
{
	struct json_object *object = json_object_new_object();

	for (int wait = REASON_SLEEP; wait < REASONS; wait++) {
		const char *mark = profile_wait_mark(wait);
		scoped_free char *key = mem_strndup(mark + 1, strlen(mark) - 2);

		json_object_object_add(
			object, key,
			json_number_if(true, clock_seconds(row->waits[wait] * MICROSECOND)));
	}
	return object;
}

static void add_usage(struct json_object *object, const struct table *table,
		      const struct table_row *row)
{
	const struct profile_limit *limit = &row->limit;
	double cpu = 0;
	bool has_cpu = table_cpu_percent(table, row, &cpu);

	json_object_object_add(object, "event", json_text(table->event ?: "cpu-clock"));
	json_object_object_add(object, "cpu_percent", json_number_if(has_cpu, cpu));
	json_object_object_add(object, "life_seconds",
			       json_number_if(table->duration, clock_seconds(row->life)));
	json_object_object_add(object, "cpu_limit", json_number_if(limit->cpus > 0, limit->cpus));
	json_object_object_add(object, "throttled_percent",
			       json_number_if(limit->measured, table_throttled_percent(row)));
	json_object_object_add(
		object, "throttled_seconds",
		json_number_if(limit->measured, clock_seconds(limit->throttled_time)));
	json_object_object_add(
		object, "runqueue_seconds",
		json_number_if(row->queue_measured, clock_seconds(row->queued_time)));
	json_object_object_add(object, "off_cpu_seconds", table->is_of_time ? waits_of(row) : NULL);
	json_object_object_add(object, "waits_in",
			       json_text(table->is_of_time ? row->place : NULL));
	json_object_object_add(object, "touched_in",
			       json_text(table->is_of_time ? NULL : row->place));
	json_object_object_add(
		object, "reclaim_seconds",
		json_number_if(row->memory.is_watched, clock_seconds(row->memory.reclaim_time)));
	add_waits(object, row->wait_count, row->longest_wait);
	json_object_object_add(
		object, "kernel_percent",
		json_number_if(row->samples && !table->is_of_time && !event_is_memory(table->event),
			       table_percent(row, row->kernel_samples)));
	json_object_object_add(object, "samples", json_object_new_uint64(row->samples));
	json_object_object_add(object, "lost", json_object_new_uint64(row->lost));
	json_object_object_add(object, "taken", json_object_new_uint64(row->taken));
	json_object_object_add(object, "functions", functions_of(row));
}

static void add_quality(struct json_object *object, const struct quality *quality,
			const struct table_row *row)
{
	static const struct tally idle;
	const struct tally *tally = quality_of_group(quality, row->name) ?: &idle;
	struct json_object *list = json_object_new_array();
	scoped_notes notes = {};

	notes_init(&notes, quality, tally);
	vec_for_each(note, &notes)
		json_object_array_add(list, json_text(note->text));
	json_object_object_add(
		object, "complete_percent",
		json_number_if(tally->totals.samples, tally_complete_percent(tally)));
	json_object_object_add(object, "named_percent",
			       json_number_if(tally->totals.samples, tally_named_percent(tally)));
	json_object_object_add(object, "notes", list);
}

void listing_print_json(const struct table *table, const struct quality *quality, FILE *out)
{
	struct json_object *list = json_object_new_array();

	vec_for_each(row, &table->rows) {
		struct json_object *object = identity_of(row);

		add_memory(object, &row->memory);
		if (quality) {
			add_usage(object, table, row);
			add_quality(object, quality, row);
		}
		json_object_array_add(list, object);
	}
	json_print_array(list, out);
}
