/*
 * A CPU sample is one record with a period of 1. For anything else the periods are the counts. So
 * a tool that sums periods gets the totals of `ctrprof folded`.
 *
 * Other importers ignore periods, and give a record the time from halfway to each of its thread's
 * neighbours. The records' times are chosen so that those get the totals too.
 */
#include "view/script.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "profile/timeline.h"

struct record {
	uint64_t time; /* in microseconds */
	uint64_t length, period;
	const struct profile_sample *sample;
	const char *frames;
	uint32_t order;
};

typedef VEC(struct record) record_vec;

/* Importers take what is in the last brackets for the file, and end a frame's name at its space. */
static void add_frame(struct buffer *text, const struct folded_frame *frame,
		      const struct profile_location *location)
{
	const char *path = location ? location->mapping->path : NULL;
	size_t at;

	buffer_printf(text, "\t%16lx %s (", location ? location->offset : 0, frame->name);
	at = text->count;
	text_add_printable(text, frame->role == ROLE_KERNEL ? "[kernel.kallsyms]" : path ?: "[ctrprof]");
	for (; at < text->count; at++)
		if (strchr("() ", text->items[at]))
			text->items[at] = '_';
	buffer_add_string(text, ")\n");
}

static void map_frames(struct folder *folder, const struct profile_stack *stack,
		       struct map *locations)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		const struct expansion *expansion = folder_expand(folder, stack->locations[i]);

		for (size_t n = 0; n < expansion->count; n++)
			map_set(locations, map_key(expansion->frames[n]),
				(void *)stack->locations[i]);
	}
}

/* The process is in the record's heading, so its frame is left out. The group's stays. */
static const char *format_frames(struct folder *folder, const struct folded *folded,
				 const struct profile_sample *sample, struct interner *memory)
{
	struct folded_stack stack = folder_fold(folder, sample);
	scoped_map locations = {};
	scoped_buffer text = {};

	map_frames(folder, sample->other ? sample->other->stack : NULL, &locations);
	map_frames(folder, sample->stack, &locations);
	for (size_t i = stack.depth; i--;) {
		const struct folded_frame *frame = folded_at(folded, &stack, i);

		if (i != 1 || frame->role != ROLE_TASK)
			add_frame(&text, frame, map_get(&locations, map_key(frame)));
	}
	return intern_string(memory, text.items);
}

static void add_span(const struct profile *profile, struct record record, const struct span *span,
		     record_vec *records)
{
	record.time = span->start * 1000;
	record.length = span->length * 1000UL;
	record.period = profile->event ? span->count : 1;
	for (uint64_t i = 0; i < span->count / record.period; i++) {
		record.order = hash_u64(span->start, records->count);
		vec_push(records, record);
	}
}

static uint64_t thread_of(const struct record *record)
{
	return record->sample->tid ?: record->sample->pid;
}

static int by_bucket(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	return COMPARE(a->time, b->time) ?: COMPARE(a->length, b->length) ?:
	       COMPARE(thread_of(a), thread_of(b));
}

static int by_bucket_and_order(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	return by_bucket(a, b) ?: COMPARE(a->order, b->order);
}

/* A thread's samples in one bucket are spread evenly over it, in an order that favours no stack. */
static void spread_records(record_vec *records)
{
	vec_sort(records, by_bucket_and_order);
	for (size_t first = 0, end = 0; first < records->count; first = end) {
		while (end < records->count &&
		       !by_bucket(&records->items[first], &records->items[end]))
			end++;
		for (size_t i = first; i < end; i++)
			records->items[i].time +=
				(i - first) * records->items[i].length / (end - first);
	}
}

static int by_thread_and_time(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	return COMPARE(thread_of(a), thread_of(b)) ?: by_bucket_and_order(a, b);
}

/* Lays a thread's spans end to end, near their own times. Each becomes a record at either end. */
static void lay_out_time(record_vec *records)
{
	size_t count = records->count;
	uint64_t end = 0;

	vec_sort(records, by_thread_and_time);
	vec_reserve(records, count);
	for (struct record *record = records->items; record < records->items + count; record++) {
		if (record == records->items || thread_of(record) != thread_of(record - 1))
			end = record->time;
		/* Threads that cannot be told apart would run on for ever. */
		if (record->sample->tid && end + SINGLE_WAIT_LENGTH >= record->time)
			record->time = end;
		end = record->time + record->period;

		struct record last = *record;

		last.time = end - 1;
		last.period /= 2;
		record->period -= last.period;
		if (last.period)
			records->items[records->count++] = last;
	}
}

static void write_record(const struct record *record, const char *event, FILE *out)
{
	const struct profile_sample *sample = record->sample;
	scoped_buffer name = {};

	/* A line that began with a space would be a frame, and one with "#" a comment. */
	text_add_name(&name, sample->process ?: "?");
	if (strchr(" #", *name.items))
		*name.items = '_';
	fprintf(out, "%s %lu/%lu %lu.%06lu: %10lu %s:\n%s\n", name.items, sample->pid,
		thread_of(record), record->time / 1000000, record->time % 1000000, record->period,
		event, record->frames);
}

static int check(const struct profile *profile, struct error *err)
{
	uint64_t records = 0;

	if (event_is_memory(profile->event))
		return error_set(
			err, "what memory is held has no samples in time: use `flame` or `folded`");
	vec_for_each(sample, &profile->samples)
		records += profile->event ? 2 * (*sample)->spans.count : (*sample)->count;
	if (profile->samples.count && !profile->start_time)
		return error_set(
			err, "the input does not say when it was taken, as folded text never does");
	if (records > MAX_SCRIPT_RECORDS)
		return error_set(err,
				 "that would be %lu records, and the limit is %d: select fewer",
				 records, MAX_SCRIPT_RECORDS);
	return 0;
}

int script_write(const struct profile *profile, const struct fold_style *style, FILE *out,
		 struct error *err)
{
	scoped_vec record_vec records = {};
	scoped_folded folded = {};

	if (check(profile, err))
		return -1;

	struct folder *folder = folder_create(&folded, style);

	vec_for_each(entry, &profile->samples) {
		const struct profile_sample *sample = *entry;
		struct record record = { .sample = sample,
					 .frames = format_frames(folder, &folded, sample,
								 &folded.pool) };
		struct span whole = profile_whole_span(profile, sample->count);

		vec_for_each(span, &sample->spans)
			add_span(profile, record, span, &records);
		if (!sample->spans.count && sample->count)
			add_span(profile, record, &whole, &records);
	}
	folder_destroy(folder);
	(event_is_time(profile->event) ? lay_out_time : spread_records)(&records);
	vec_sort(&records, vec_compare_first_u64);
	vec_for_each(record, &records)
		write_record(record, profile->event ?: EVENT_CPU, out);
	return 0;
}
