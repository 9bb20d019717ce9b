/*
 * make_store DIRECTORY SECONDS SAMPLES-A-SECOND BRANCHING: writes the store of a recorder on a busy
 * node. Each stack is a random walk through one call graph. At each call it leaves the usual way
 * with a chance of BRANCHING percent, so at 100 nearly all stacks are distinct.
 *
 * With a fifth argument, it writes a recording of those seconds for each of that many nodes
 * instead. Those also have readings of memory, and stacks that hold some.
 */
#include <stdio.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "profile/pprof.h"
#include "recorder/intervals.h"

#define CONTAINERS 40
#define THREADS 8
#define LEAST_DEPTH 16
#define MOST_DEPTH 40
#define FUNCTIONS_AT_A_DEPTH 64
#define CALLEES 3
#define HOLDERS 4 /* in each container */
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

static void add_container(struct profile *profile, const char *host, uint64_t number)
{
	scoped_free char *pod = mem_printf("web-%lu", number);
	scoped_free char *id = mem_printf("%016lx%048lx", hash_u64(0, number), number);
	scoped_free char *cgroup = mem_printf("/kubepods/burstable/pod%lu/%s", number, id);
	struct profile_context labels = {
		.host = host,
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
				     BUCKET *
					     draw(writer, profile->duration / MILLISECOND / BUCKET),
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

static void add_memory(struct writer *writer)
{
	struct profile *profile = writer->profile;

	profile->has_held = true;
	profile->held_at = profile->start_time + profile->duration;
	vec_for_each(context, &profile->contexts) {
		profile_add_reading(profile,
				    (struct profile_reading){ .time = profile->held_at,
							      .context = *context,
							      .is_measured = true,
							      .usage = HOLDERS * MIB,
							      .limit = GIB,
							      .limit_cgroup = (*context)->cgroup });
		for (int i = 0; i < HOLDERS; i++)
			profile_add_sample(profile,
					   (struct profile_sample){ .context = *context,
								    .stack = draw_stack(writer),
								    .process = "shop",
								    .held = HELD_AT_END,
								    .held_at = profile->held_at,
								    .kind = MEMORY_ANON,
								    .count = MIB });
	}
}

struct request {
	const char *directory;
	uint64_t duration, rate, branching;
};

static struct profile *make_profile(const struct request *request, struct writer *writer,
				    struct range time, const char *host, uint64_t first_container)
{
	struct profile *profile = profile_create();

	*writer = (struct writer){ profile, {}, request->branching, writer->draws };
	profile->start_time = time.start;
	profile->duration = time.end - time.start;
	profile->period = SECOND / 19;
	profile->has_times = true;
	for (uint64_t container = 0; container < CONTAINERS; container++)
		add_container(profile, host, first_container + container);
	for (uint64_t left = request->rate * profile->duration / SECOND; left--;)
		add_sample(writer);
	return profile;
}

static int write_store(const struct request *request, struct error *err)
{
	uint64_t intervals = request->duration / INTERVAL, dropped = 0;
	uint64_t start = (clock_read(CLOCK_REALTIME) / INTERVAL - intervals) * INTERVAL;
	scoped_archive archive = {};
	struct writer writer = {};

	if (archive_create(&archive, "busy", request->directory, err))
		return -1;
	for (uint64_t number = 1; number <= intervals; number++, start += INTERVAL) {
		scoped_profile profile = make_profile(
			request, &writer, (struct range){ start, start + INTERVAL }, "node", 0);

		if (intervals_store(&archive, number, profile, &dropped, err))
			return -1;
	}
	return 0;
}

static int write_fleet(const struct request *request, uint64_t nodes, struct error *err)
{
	uint64_t end = clock_read(CLOCK_REALTIME);
	struct writer writer = {};

	fs_make_directories(request->directory, 0755);
	for (uint64_t node = 0; node < nodes; node++) {
		scoped_free char *host = mem_printf("node-%lu", node);
		scoped_free char *path = mem_printf("%s/%s.pb.gz", request->directory, host);
		scoped_profile profile = make_profile(
			request, &writer, (struct range){ end - request->duration, end }, host,
			node * CONTAINERS);
		scoped_fd fd = open(path, O_WRONLY | O_CREAT | O_TRUNC, 0644);
		scoped_buffer bytes = {};

		add_memory(&writer);
		pprof_write(profile, &bytes);
		if (fd < 0 || fs_write_all(fd, bytes.items, bytes.count))
			return error_errno(err, "write %s", path);
	}
	return 0;
}

int main(int argc, char **argv)
{
	struct error err;

	if (argc != 5 && argc != 6) {
		fputs("usage: make_store DIRECTORY SECONDS SAMPLES-A-SECOND BRANCHING [NODES]\n",
		      stderr);
		return 2;
	}

	struct request request = { argv[1], strtoull(argv[2], NULL, 10) * SECOND,
				   strtoull(argv[3], NULL, 10), strtoull(argv[4], NULL, 10) };
	int failed = argc == 6 ? write_fleet(&request, strtoull(argv[5], NULL, 10), &err)
			       : write_store(&request, &err);

	if (failed)
		fprintf(stderr, "make_store: %s\n", err.text);
	return !!failed;
}
