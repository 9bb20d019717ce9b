#include "profile/pprof_readings.h"

#include "profile/input.h"
#include "profile/wire.h"

#define AT(member) offsetof(struct stored_reading, member)

/* In the order of their field numbers, from 1. Users keep these: only add to the end. */
static const size_t fields[] = {
	AT(reading.time),
	AT(reading.is_measured),
	AT(reading.usage),
	AT(reading.split[MEMORY_ANON]),
	AT(reading.split[MEMORY_FILE]),
	AT(reading.split[MEMORY_SHMEM]),
	AT(reading.split[MEMORY_KERNEL]),
	AT(reading.limit),
	AT(reading.limit_usage),
	AT(limit_cgroup),
	AT(reading.reclaim_time),
	AT(reading.kills),
	AT(victim),
	AT(reading.victim_pid),
};

void pprof_reading_write(const struct stored_reading *stored, struct buffer *out)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(fields); i++)
		wire_add_number(out, i + 1, *(const uint64_t *)((const char *)stored + fields[i]));
}

bool pprof_reading_read(struct cursor bytes, struct stored_reading *stored)
{
	struct wire_field field;

	*stored = (struct stored_reading){};
	while (wire_next(&bytes, &field)) {
		if (field.number - 1 >= ARRAY_SIZE(fields))
			continue;
		if (field.value > (field.number == 1 ? (uint64_t)INT64_MAX : MAX_INPUT_TOTAL))
			return false;
		*(uint64_t *)((char *)stored + fields[field.number - 1]) = field.value;
	}
	return !bytes.failed;
}
