#include "profile/pprof_times.h"

#include "profile/timeline.h"
#include "profile/wire.h"

/* Users keep these: never change one. All but the first two are packed, with one number a span. */
enum {
	TIMES_UNIT = 1, /* milliseconds; times count in it, from the origin rounded down to it */
	TIMES_ARE_EVEN, /* a span's weight is to be multiplied by its length */
	TIMES_GAPS,	/* from the end of the span before, in zigzag form */
	TIMES_LENGTHS,	/* 1 each if left out */
	TIMES_WEIGHTS,	/* the same */
	TIMES_BEFORES,	/* in milliseconds; 0 each if left out */
	TIMES_FIELDS,
};

/* The weight of an average bucket of short waits. */
#define MEAN_WEIGHT 3
/* With these, no sum of weights or times can overflow. */
#define MAX_WEIGHT (1UL << 36)
#define MAX_TIME (1UL << 44)

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

static void write_column(struct buffer *out, unsigned int field, const u64_vec *numbers,
			 uint64_t usual)
{
	scoped_buffer packed = {};
	bool is_usual = true;

	vec_for_each(number, numbers) {
		wire_add_varint(&packed, *number);
		is_usual &= *number == usual;
	}
	if (!is_usual)
		wire_add_message(out, field, &packed);
}

/* What one bucket loses to rounding is carried into the next, but each keeps its place. */
static void weigh_buckets(const struct profile_sample *sample, u64_vec *weights)
{
	uint64_t total = sample->spans.count > 1 ? MEAN_WEIGHT * sample->spans.count : 1;
	uint64_t passed = 0, given = 0;

	vec_for_each(span, &sample->spans) {
		uint64_t due = share_of_amount(total, passed += span->count, sample->count);

		vec_push(weights, due > given ? due - given : 1);
		given += vec_last(weights);
	}
}

static void weigh(const struct profile_sample *sample, bool are_even, u64_vec *weights)
{
	if (sample->wait && !are_even) {
		weigh_buckets(sample, weights);
		return;
	}
	vec_for_each(span, &sample->spans) {
		uint64_t each = are_even ? span->length * 1000UL : 1 + sample->count / MAX_WEIGHT;

		vec_push(weights, MAX(share_of_amount(span->count, 1, each), 1UL));
	}
}

static void free_columns(u64_vec (*columns)[TIMES_FIELDS])
{
	for (int field = 0; field < TIMES_FIELDS; field++)
		free((*columns)[field].items);
}

void pprof_times_write(const struct profile_sample *sample, uint64_t origin, struct buffer *out)
{
	scoped(free_columns) u64_vec columns[TIMES_FIELDS] = {};
	bool are_even = sample->at_least >= SINGLE_WAIT_LENGTH;
	uint64_t unit = 0;

	vec_for_each(span, &sample->spans)
		unit = common_divisor(common_divisor(span->start, span->length), unit);
	unit = MAX(unit, 1UL);

	uint64_t at = origin / unit;

	vec_for_each(span, &sample->spans) {
		uint64_t start = span->start / unit;

		vec_push(&columns[TIMES_GAPS],
			 start >= at ? 2 * (start - at) : 2 * (at - start) - 1);
		vec_push(&columns[TIMES_LENGTHS], span->length / unit);
		vec_push(&columns[TIMES_BEFORES], span->before);
		at = span_end(span) / unit;
	}
	weigh(sample, are_even, &columns[TIMES_WEIGHTS]);
	wire_add_number(out, TIMES_UNIT, unit);
	wire_add_number(out, TIMES_ARE_EVEN, are_even);
	write_column(out, TIMES_LENGTHS, &columns[TIMES_LENGTHS], 1);
	write_column(out, TIMES_WEIGHTS, &columns[TIMES_WEIGHTS], 1);
	write_column(out, TIMES_BEFORES, &columns[TIMES_BEFORES], 0);
	write_column(out, TIMES_GAPS, &columns[TIMES_GAPS], UINT64_MAX);
}

static uint64_t number_at(const u64_vec *column, size_t index, uint64_t usual)
{
	return index < column->count ? column->items[index] : usual;
}

static size_t count_numbers(struct cursor packed)
{
	size_t count = 0;

	while (cursor_left(&packed))
		count += cursor_u8(&packed) < 0x80;
	return count;
}

bool pprof_times_read(struct cursor bytes, uint64_t origin, size_t most, span_vec *spans)
{
	scoped(free_columns) u64_vec columns[TIMES_FIELDS] = {};
	struct wire_field field;

	while (wire_next(&bytes, &field))
		if (field.number < TIMES_FIELDS &&
		    (count_numbers(field.bytes) + columns[field.number].count > most ||
		     !wire_read_numbers(&field, &columns[field.number])))
			return false;

	uint64_t unit = number_at(&columns[TIMES_UNIT], 0, 1);
	bool are_even = number_at(&columns[TIMES_ARE_EVEN], 0, 0);

	if (bytes.failed || !unit || unit > UINT32_MAX)
		return false;
	spans->count = 0;
	for (uint64_t i = 0, at = origin / unit; i < columns[TIMES_GAPS].count; i++) {
		uint64_t gap = columns[TIMES_GAPS].items[i];
		uint64_t start = gap % 2 ? at - gap / 2 - 1 : at + gap / 2;
		uint64_t length = number_at(&columns[TIMES_LENGTHS], i, 1);
		uint64_t weight = number_at(&columns[TIMES_WEIGHTS], i, 1);
		uint64_t before = number_at(&columns[TIMES_BEFORES], i, 0);

		if (start > MAX_TIME / unit || !length || length > UINT32_MAX / unit || !weight ||
		    weight > MAX_WEIGHT / (are_even ? length : 1) ||
		    before > MIN(start * unit, UINT32_MAX))
			return false;
		vec_push(spans, (struct span){ start * unit, weight * (are_even ? length : 1),
					       length * unit, before });
		at = start + length;
	}
	return true;
}
