#include "server/metrics.h"

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/text.h"
#include "container/process.h"
#include "profile/group.h"
#include "profile/memory.h"

/* A series that is not a container's, or was not scraped, is kept this long after its samples. */
#define UNLISTED_TIME (300 * SECOND)

enum figure {
	CPU,
	EVENTS,
	QUEUED,
	LIMIT,
	PERIODS,
	THROTTLED_PERIODS,
	THROTTLED,
	MEMORY,
	MEMORY_LIMIT,
	ANON, /* and the other kinds, in their order */
	CACHE,
	SHMEM,
	KERNEL,
	RECLAIM,
	KILLS,
	SAMPLES,
	LOST,
	TRUNCATED,
	FRAMES,
	UNNAMED,
	WAITS, /* one for each reason */
	FIGURES = WAITS + ALL_REASONS,
};

static const struct {
	const char *name, *help;
} families[] = {
	[CPU] = { "cpu_seconds_total", "CPU time, from samples." },
	[EVENTS] = { "events_total", "The events that -e chose." },
	[QUEUED] = { "runqueue_seconds_total",
		     "Time that threads waited for a CPU, throttling apart." },
	[LIMIT] = { "cpu_limit", "The tightest CPU limit over it, in CPUs." },
	[PERIODS] = { "cpu_periods_total", "That limit's enforcement periods." },
	[THROTTLED_PERIODS] = { "throttled_periods_total",
				"The periods in which it was throttled." },
	[THROTTLED] = { "throttled_seconds_total", "Time throttled, summed over CPUs." },
	[MEMORY] = { "memory_bytes", "The memory that its cgroup is charged for." },
	[MEMORY_LIMIT] = { "memory_limit_bytes", "The tightest memory limit over it." },
	[ANON] = { "memory_anon_bytes", "The part that is anonymous." },
	[CACHE] = { "memory_file_bytes", "The part that is page cache." },
	[SHMEM] = { "memory_shmem_bytes", "The part that is shared memory or tmpfs." },
	[KERNEL] = { "memory_kernel_bytes", "The part that is the kernel's." },
	[RECLAIM] = { "reclaim_seconds_total", "Time that threads spent reclaiming memory." },
	[KILLS] = { "oom_kills_total", "Processes killed for memory." },
	[SAMPLES] = { "samples_total", "Samples with a stack." },
	[LOST] = { "lost_samples_total", "Samples that could not be kept." },
	[TRUNCATED] = { "truncated_samples_total", "Samples whose stack is truncated." },
	[FRAMES] = { "frames_total", "Frames in all samples." },
	[UNNAMED] = { "unnamed_frames_total", "Frames with no name." },
	[WAITS] = { "off_cpu_seconds_total", "Time that threads were off the CPU." },
};

struct series {
	struct buffer labels;
	double figures[FIGURES];
	struct profile_limit limit; /* for one interval; repeated on each context */
	memory_total_vec totals;    /* for one interval */
	struct memory_use memory;
	struct map kills; /* the last count of each cgroup that has had its name */
	uint64_t last_seen;
	bool end_is_told; /* it will be known when its container has ended */
	bool is_present, is_scraped, queue_is_unknown;
};

static void destroy_series(void *series)
{
	map_deinit_with(&((struct series *)series)->kills, free);
	free(((struct series *)series)->labels.items);
	free(series);
}

void metrics_deinit(struct metrics *metrics)
{
	map_deinit_with(&metrics->series, destroy_series);
	free(metrics->event);
}

void metrics_add_label(struct buffer *labels, const char *key, const char *value)
{
	scoped_buffer printable = {};

	if (!value)
		return;
	text_add_printable(&printable, value);
	buffer_printf(labels, "%s%s=\"", labels->count ? "," : "", key);
	for (const char *at = printable.items; at && *at; at++)
		buffer_printf(labels, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
	buffer_add_string(labels, "\"");
}

static struct series *series_for(struct metrics *metrics, const struct profile_context *context)
{
	scoped_buffer name = {};
	uint64_t key = hash_string(group_printable_name(&(struct grouping){}, context, &name));
	struct series *series = map_get(&metrics->series, key);

	if (!series) {
		series = mem_new(struct series);
		metrics_add_label(&series->labels, "name", name.items);
		metrics_add_label(&series->labels, "namespace", context->kube_namespace);
		metrics_add_label(&series->labels, "pod", context->pod);
		metrics_add_label(&series->labels, "container", context->name);
		map_set(&metrics->series, key, series);
	}
	return series;
}

static void add_sample(struct series *series, const struct profile_sample *sample,
		       bool is_side_wait)
{
	const struct profile_stack *stack = sample->stack;
	double count = (double)sample->count;

	series->figures[WAITS + sample->wait] += count * clock_seconds(MICROSECOND);
	if (is_side_wait)
		return;
	series->figures[stack ? SAMPLES : LOST] += count;
	if (stack && stack->truncation)
		series->figures[TRUNCATED] += count;
	for (size_t i = 0; stack && i < stack->depth; i++) {
		series->figures[FRAMES] += count;
		series->figures[UNNAMED] += profile_function_at(stack->locations[i]) ? 0 : count;
	}
}

static void add_kills(struct series *series, const struct memory_total *total)
{
	uint64_t key = total->last->context->container_cgroup_id;
	uint64_t *known = map_get(&series->kills, key);

	if (total->kills <= (known ? *known : 0))
		return;
	series->figures[KILLS] += (double)(total->kills - (known ? *known : 0));
	free(map_set(&series->kills, key, mem_dup(&total->kills, sizeof(total->kills))));
}

static void settle_memory(struct series *series)
{
	const struct memory_use *memory = &series->memory;

	series->memory = memory_use_of(&series->totals);
	series->figures[MEMORY] = (double)memory->usage;
	series->figures[MEMORY_LIMIT] = (double)memory->limit;
	for (int kind = MEMORY_ANON; kind < MEMORY_KINDS; kind++)
		series->figures[ANON + kind - MEMORY_ANON] = (double)memory->split[kind];
	series->figures[RECLAIM] += clock_seconds(memory->reclaim_time);
	vec_for_each(total, &series->totals)
		add_kills(series, total);
	vec_free(&series->totals);
}

/* Adds the interval's throttling and memory to the totals. Frees an ended series, and returns true.
 */
static bool settle_series(void *value, void *unused)
{
	struct series *series = value;

	if (!series->is_present && ((series->end_is_told && series->is_scraped) ||
				    clock_now() - series->last_seen > UNLISTED_TIME)) {
		destroy_series(series);
		return true;
	}
	settle_memory(series);
	if (series->limit.measured)
		series->figures[LIMIT] = series->limit.cpus;
	series->figures[PERIODS] += (double)series->limit.periods;
	series->figures[THROTTLED_PERIODS] += (double)series->limit.throttled_periods;
	series->figures[THROTTLED] += clock_seconds(series->limit.throttled_time);
	series->limit = (struct profile_limit){};
	series->is_present = false;
	return false;
}

static void mark_present(struct series *series, const struct profile_context *context)
{
	series->end_is_told |= (context->is_listed || context->removed) && !context->is_pause;
	series->is_present = true;
	series->is_scraped = false;
	series->last_seen = clock_now();
}

/* A container that was killed keeps its series for as long as it has readings. */
static void add_memory(struct metrics *metrics, const memory_total_vec *totals,
		       const struct map *by_context)
{
	vec_for_each(total, totals) {
		const struct profile_context *context = total->last->context;

		if (!total->kills && !map_get(by_context, map_key(context)))
			continue;

		struct series *series = series_for(metrics, context);

		mark_present(series, context);
		vec_push(&series->totals, *total);
	}
}

void metrics_add(struct metrics *metrics, const struct profile *profile)
{
	scoped_vec memory_total_vec totals = {};
	scoped_map by_context = {};
	bool has_samples = !event_is_memory(profile->event);

	if (!profile->duration)
		return; /* the recorder daemon is down, so no container is known to have ended */
	free(metrics->event);
	metrics->event = mem_strdup(profile->event);
	metrics->has_waits = profile->has_waits;
	vec_for_each(entry, &profile->contexts) {
		const struct profile_context *context = *entry;

		if ((context->is_pause || context->removed) && !context->taken &&
		    !context->waits_taken)
			continue;

		struct series *series = series_for(metrics, context);

		map_set(&by_context, map_key(context), series);
		metrics->taken += has_samples ? context->taken : 0;
		series->figures[CPU] += (double)context->taken * clock_seconds(profile->period);
		series->figures[EVENTS] += (double)context->taken;
		series->figures[QUEUED] += clock_seconds(context->queued_time);
		if (context->limit.measured && context->limit.periods >= series->limit.periods)
			series->limit = context->limit;
		series->queue_is_unknown |= !context->queue_measured || context->queue_incomplete;
		mark_present(series, context);
	}
	vec_for_each(sample, &profile->samples) {
		struct series *series = map_get(&by_context, map_key((*sample)->context));
		bool is_side_wait = profile_is_side_wait(profile, *sample);

		if (series)
			add_sample(series, *sample, is_side_wait);
		metrics->lost += (*sample)->stack || is_side_wait ? 0 : (*sample)->count;
	}
	memory_list_totals(profile, &totals);
	add_memory(metrics, &totals, &by_context);
	map_remove_if(&metrics->series, settle_series, NULL);
}

void metrics_add_family(struct buffer *text, const char *name, const char *help)
{
	buffer_printf(text, "# HELP ctrprof_%s %s\n# TYPE ctrprof_%s %s\n", name, help, name,
		      text_ends_with(name, "_total") ? "counter" : "gauge");
}

static void write_family(const char *name, const char *help, FILE *out)
{
	scoped_buffer text = {};

	metrics_add_family(&text, name, help);
	fputs(text.items, out);
}

static bool is_measured(const struct metrics *metrics, enum figure figure)
{
	bool is_off_cpu = event_is_time(metrics->event);

	if (event_is_memory(metrics->event))
		return figure >= LIMIT && figure <= KILLS;
	return figure == CPU || figure == QUEUED ? !metrics->event
	       : figure == EVENTS		 ? metrics->event && !is_off_cpu
				  : figure != WAITS || is_off_cpu || metrics->has_waits;
}

static bool is_known(const struct series *series, enum figure figure)
{
	if (figure >= LIMIT && figure <= THROTTLED)
		return series->figures[LIMIT] > 0;
	if (figure == MEMORY_LIMIT)
		return series->memory.limit;
	if (figure >= MEMORY && figure <= KERNEL)
		return series->memory.is_measured;
	if (figure == RECLAIM || figure == KILLS)
		return series->memory.is_watched || series->figures[figure] > 0;
	return figure != QUEUED || !series->queue_is_unknown;
}

static void write_series(const char *name, const struct series *series, enum figure figure,
			 FILE *out)
{
	for (int wait = REASON_SLEEP; figure == WAITS && wait < REASONS; wait++) {
		const char *mark = profile_wait_mark(wait);

		fprintf(out, "ctrprof_%s{%s,reason=\"%.*s\"} %.15g\n", name, series->labels.items,
			(int)strlen(mark) - 2, mark + 1, series->figures[WAITS + wait]);
	}
	if (figure != WAITS && is_known(series, figure))
		fprintf(out, "ctrprof_%s{%s} %.15g\n", name, series->labels.items,
			series->figures[figure]);
}

static void write_own(const char *name, const char *help, double value, FILE *out)
{
	write_family(name, help, out);
	fprintf(out, "ctrprof_%s %.15g\n", name, value);
}

/* The server and the helpers are children of the process that samples. */
static void write_usage(FILE *out)
{
	struct process_usage usage = {};
	scoped_buffer children = {};

	process_add_usage(getppid(), &usage);
	if (fs_read(&children, "/proc/%d/task/%d/children", getppid(), getppid()))
		process_add_usage(getpid(), &usage);
	for (char *rest = children.items, *pid; (pid = strsep(&rest, " ")) && *pid;)
		process_add_usage((pid_t)strtol(pid, NULL, 10), &usage);
	write_own("cpu_seconds_total", "The CPU time of ctrprof's own processes.",
		  clock_seconds(usage.cpu_time), out);
	write_own("resident_memory_bytes", "Their resident memory, summed.", (double)usage.resident,
		  out);
}

void metrics_write(const struct metrics *metrics, FILE *out)
{
	struct series *series;

	map_for_each(series, &metrics->series)
		series->is_scraped = true;
	for (size_t figure = 0; figure < ARRAY_SIZE(families); figure++) {
		scoped_free char *name = mem_printf("container_%s", families[figure].name);

		if (!is_measured(metrics, figure))
			continue;
		write_family(name, families[figure].help, out);
		map_for_each(series, &metrics->series)
			write_series(name, series, figure, out);
	}
	write_own("samples_total", "All samples taken.", (double)metrics->taken, out);
	write_own("lost_samples_total", "Those that could not be kept.", (double)metrics->lost,
		  out);
	write_usage(out);
}
