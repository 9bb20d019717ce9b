/*
 * make_store DIRECTORY SECONDS SAMPLES-A-SECOND BRANCHING: writes the store of a recorder on a busy
 * node. Each stack is a random walk through one call graph. At each call it leaves the usual way
 * with a chance of BRANCHING percent, so at 100 nearly all stacks are distinct.
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/hash.h"
#include "recorder/intervals.h"

#define CONTAINERS 40
#define THREADS 8
#define LEAST_DEPTH 16
#define MOST_DEPTH 40
#define FUNCTIONS_AT_A_DEPTH 64
#define CALLEES 3
#define INTERVAL (10 * SECOND)
#define BUCKET 10 /* milliseconds */

struct writer {
	struct profile *profile;
	const struct profile_location *locations[MOST_DEPTH][FUNCTIONS_AT_A_DEPTH];
	uint64_t branching, draws;
};

static uint64_t draw(struct writer *writer, uint64_t below)
{
	return hash_u64(hash_u64(0, ++writer->draws), 0) % below;
}

static const struct profile_location *location_of(struct writer *writer, size_t depth, size_t index)
{
	const struct profile_location **known = &writer->locations[depth][index];

	if (*known)
		return *known;

	uint64_t number = depth * FUNCTIONS_AT_A_DEPTH + index;
	scoped_free char *name = mem_printf("layer%zu::step_%zu", depth, index);
	struct profile_location head = {
		profile_mapping(writer->profile, (struct profile_mapping){ .path = "/bin/shop" }),
		number * 64 + 8, number * 64, CODE_NATIVE, 1
	};

	return *known = profile_location(writer->profile, &head,
					 &(struct profile_line){ .function = name });
}

static const struct profile_stack *draw_stack(struct writer *writer)
{
	const struct profile_location *locations[MOST_DEPTH];
	size_t depth = LEAST_DEPTH + draw(writer, MOST_DEPTH - LEAST_DEPTH + 1), index = 0;

	for (size_t i = 0; i < depth; i++) {
		uint64_t callee = draw(writer, 100) < writer->branching ? draw(writer, CALLEES) : 0;

		locations[depth - 1 - i] = location_of(writer, i, index);
		index = hash_u64(hash_u64(i, index), callee) % FUNCTIONS_AT_A_DEPTH;
	}
	return profile_stack(writer->profile, NULL, locations, depth);
}

static void add_container(struct profile *profile, uint64_t number)
{
	scoped_free char *pod = mem_printf("web-%lu", number);
	scoped_free char *id = mem_printf("%016lx%048lx", hash_u64(0, number), number);
	scoped_free char *cgroup = mem_printf("/kubepods/burstable/pod%lu/%s", number, id);
	struct profile_context labels = {
		.host = "node",
		.cgroup = cgroup,
		.cgroup_id = 1000 + number,
		.container_cgroup = cgroup,
		.container_cgroup_id = 1000 + number,
		.id = id,
		.name = "app",
		.pod = pod,
		.kube_namespace = "shop",
		.image = "shop:1",
		.runtime = "containerd",
	};

	for (int type = 0; type < NAMESPACE_TYPES; type++)
		labels.namespaces[type] =
			(struct namespace_id){ .dev = 4, .ino = 4026532000 + 10 * number + type };
	profile_join_context(profile, &labels);
}

static void add_sample(struct writer *writer)
{
	struct profile *profile = writer->profile;
	uint64_t container = draw(writer, 1 + draw(writer, CONTAINERS));
	struct span when = { profile->start_time / MILLISECOND +
				     BUCKET * draw(writer, INTERVAL / MILLISECOND / BUCKET),
			     1, BUCKET, 0 };

	profile->contexts.items[container]->taken++;
	profile_add_sample(profile, (struct profile_sample){
					    .context = profile->contexts.items[container],
					    .stack = draw_stack(writer),
					    .process = "shop",
					    .thread = "worker",
					    .pid = 100 * (container + 1),
					    .tid = 100 * (container + 1) + draw(writer, THREADS),
					    .count = 1,
					    .spans = { &when, 1, 1 } });
}

int main(int argc, char **argv)
{
	scoped_archive archive = {};
	uint64_t dropped = 0, draws = 0;
	struct error err;

	if (argc != 5) {
		fputs("usage: make_store DIRECTORY SECONDS SAMPLES-A-SECOND BRANCHING\n", stderr);
		return 2;
	}

	uint64_t intervals = strtoull(argv[2], NULL, 10) * SECOND / INTERVAL;
	uint64_t start = (clock_read(CLOCK_REALTIME) / INTERVAL - intervals) * INTERVAL;
	int failed = archive_create(&archive, "busy", argv[1], &err);

	for (uint64_t number = 0; number < intervals && !failed; number++) {
		scoped_profile profile = profile_create();
		struct writer writer = { profile, {}, strtoull(argv[4], NULL, 10), draws };

		profile->start_time = start + number * INTERVAL;
		profile->duration = INTERVAL;
		profile->period = SECOND / 19;
		profile->has_times = true;
		for (uint64_t container = 0; container < CONTAINERS; container++)
			add_container(profile, container);
		for (uint64_t left = strtoull(argv[3], NULL, 10) * INTERVAL / SECOND; left--;)
			add_sample(&writer);
		draws = writer.draws;
		failed = intervals_store(&archive, number + 1, profile, &dropped, &err);
	}
	if (failed)
		fprintf(stderr, "make_store: %s\n", err.text);
	return !!failed;
}
