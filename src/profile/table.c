#include "profile/table.h"

#include "base/clock.h"
#include "base/fs.h"
#include "profile/timeline.h"

/* A row while it is being built. */
struct draft {
	struct table_row row;
	bool queue_incomplete;
	uint64_t busiest;
	bool listed, unlimited;
	range_vec lives;
	memory_total_vec memory;
	VEC(const struct profile_context *) limits; /* one under each limit that counts */
};

static void keep_if_equal(const char **kept, const char *other)
{
	if (*kept != other)
		*kept = NULL;
}

static void merge_labels(struct profile_context *kept, const struct profile_context *other)
{
	if (kept->cgroup != other->cgroup) {
		bool same_container = kept->container_cgroup == other->container_cgroup;

		kept->cgroup = same_container ? kept->container_cgroup : NULL;
		kept->cgroup_id = same_container ? kept->container_cgroup_id : 0;
	}
	keep_if_equal(&kept->container_cgroup, other->container_cgroup);
	kept->pid = kept->pid == other->pid ? kept->pid : 0;
	keep_if_equal(&kept->id, other->id);
	keep_if_equal(&kept->pod, other->pod);
	keep_if_equal(&kept->kube_namespace, other->kube_namespace);
	keep_if_equal(&kept->service, other->service);
	keep_if_equal(&kept->image, other->image);
	keep_if_equal(&kept->runtime, other->runtime);
}

static void add_limit(struct draft *draft, const struct profile_context *context)
{
	const struct profile_limit *limit = &context->limit;

	if (!limit->measured)
		return;
	draft->row.limit.measured = true;
	draft->unlimited |= !limit->cgroup;
	if (!limit->cgroup)
		return;

	/* A pod's limit covers its containers' own. */
	for (size_t i = draft->limits.count; i--;) {
		if (draft->limits.items[i]->host != context->host)
			continue;
		if (fs_path_within(limit->cgroup, draft->limits.items[i]->limit.cgroup))
			return;
		if (fs_path_within(draft->limits.items[i]->limit.cgroup, limit->cgroup))
			vec_remove_unordered(&draft->limits, i);
	}
	vec_push(&draft->limits, context);
}

static void sum_limits(const struct draft *draft, struct profile_limit *sum)
{
	vec_for_each(context, &draft->limits) {
		sum->cpus += draft->unlimited ? 0 : (*context)->limit.cpus;
		sum->periods += (*context)->limit.periods;
		sum->throttled_periods += (*context)->limit.throttled_periods;
		sum->throttled_time += (*context)->limit.throttled_time;
	}
}

static void add_context(struct map *drafts, const char *name, const struct profile_context *context)
{
	struct draft *draft = map_get(drafts, map_key(name));

	if (!draft) {
		draft = mem_new(struct draft);
		draft->row = (struct table_row){ .name = name, .labels = *context };
		map_set(drafts, map_key(name), draft);
	}
	merge_labels(&draft->row.labels, context);
	/* A runtime enters the cgroup before it makes namespaces, so the later set wins a tie. */
	if (context->taken >= draft->busiest) {
		draft->busiest = context->taken;
		memcpy(draft->row.labels.namespaces, context->namespaces,
		       sizeof(context->namespaces));
	}
	draft->row.taken += context->taken;
	draft->row.queued_time += context->queued_time;
	draft->row.queue_measured |= context->queue_measured;
	draft->queue_incomplete |= context->queue_incomplete;
	draft->listed |= context->is_listed && !context->is_pause;
	vec_push(&draft->lives, context_life(context));
	add_limit(draft, context);
}

static void add_stack(struct table_row *row, const struct folded *folded,
		      const struct folded_stack *stack)
{
	const struct folded_frame *last =
		folded_at(folded, stack, folded_own_depth(folded, stack) - 1);

	if (stack->depth > 1 && folded_at(folded, stack, 1)->role == ROLE_MARK) {
		row->lost += stack->count;
		return;
	}
	row->samples += stack->count;
	row->wait_count += stack->waits;
	row->longest_wait = MAX(row->longest_wait, stack->longest);
	if (last->role == ROLE_KERNEL)
		row->kernel_samples += stack->count;
	if (last->role == ROLE_WAIT)
		row->waits[profile_wait_parse(last->name)] += stack->count;
}

static int by_group(const void *left, const void *right)
{
	const struct folded_stack *a = left, *b = right;

	return COMPARE(a->frames[0], b->frames[0]);
}

static void add_stacks(const struct map *drafts, const struct folded *folded)
{
	scoped_vec VEC(struct folded_stack) sorted = {};

	vec_append(&sorted, folded->stacks.items, folded->stacks.count);
	vec_sort(&sorted, by_group);
	for (size_t first = 0, end = 0; first < sorted.count; first = end) {
		const struct folded_stack *stacks = sorted.items + first;
		struct draft *draft = map_get(drafts, map_key(folded_at(folded, stacks, 0)->name));

		while (end < sorted.count && !by_group(stacks, &sorted.items[end]))
			add_stack(&draft->row, folded, &sorted.items[end++]);
		functions_rank(folded, stacks, end - first, &draft->row.functions);
	}
}

static void add_memory(struct table *table, const struct map *drafts, const struct profile *profile,
		       const struct grouping *grouping)
{
	scoped_vec memory_total_vec totals = {};
	scoped_buffer name = {};
	struct draft *draft;

	memory_list_totals(profile, &totals);
	vec_for_each(total, &totals) {
		group_printable_name(grouping, total->last->context, &name);
		draft = map_get(drafts, map_key(intern_string(&table->folded.pool, name.items)));
		vec_push(&draft->memory, *total);
	}
	map_for_each(draft, drafts)
		draft->row.memory = memory_use_of(&draft->memory);
}

static void finish_row(struct table *table, const struct profile *profile, struct draft *draft)
{
	struct table_row *row = &draft->row;

	row->life = profile_time_within_any(profile, &draft->lives);
	/* A sample stands for a whole period, so a shorter life would make too much of it. */
	row->life = MIN(MAX(row->life, MAX(profile->period, profile->coarsest_period)),
			table->duration);
	row->queue_measured &= !draft->queue_incomplete;
	if (table->is_of_time) {
		row->queued_time = row->waits[REASON_RUNQUEUE] * MICROSECOND;
		row->queue_measured = true;
	}
	sum_limits(draft, &row->limit);
	table->has_memory |= row->memory.is_measured || row->memory.kills;
	vec_push(&table->rows, *row);
}

static void destroy_draft(void *value)
{
	struct draft *draft = value;

	free(draft->limits.items);
	free(draft->lives.items);
	free(draft->memory.items);
	free(draft);
}

void table_init(struct table *table, const struct profile *profile, const struct fold_style *style,
		bool all)
{
	scoped_buffer name = {};
	struct fold_style with_groups = *style;
	struct map drafts = {};
	struct draft *draft;

	*table = (struct table){
		.event = profile->event,
		.duration = profile->duration,
		.rate_of_one_cpu = profile->period ? 1 / clock_seconds(profile->period) : 0,
		.is_of_time = event_is_time(profile->event),
		.is_timed = profile->duration && profile->period,
	};
	with_groups.every_group = true;
	fold_profile(&table->folded, profile, &with_groups);
	vec_for_each(context, &profile->contexts) {
		group_printable_name(&style->grouping, *context, &name);
		add_context(&drafts, intern_string(&table->folded.pool, name.items), *context);
	}
	add_stacks(&drafts, &table->folded);
	add_memory(table, &drafts, profile, &style->grouping);
	map_for_each(draft, &drafts)
		if (draft->row.samples || draft->row.lost || draft->row.queued_time ||
		    draft->row.memory.kills || draft->listed || all)
			finish_row(table, profile, draft);
	map_deinit_with(&drafts, destroy_draft);
}

void table_deinit(struct table *table)
{
	vec_for_each(row, &table->rows)
		free(row->functions.items);
	vec_free(&table->rows);
	folded_deinit(&table->folded);
}

double table_percent(const struct table_row *row, uint64_t count)
{
	return 100.0 * (double)count / (double)MAX(row->samples, 1);
}

double table_time_percent(const struct table *table, uint64_t count, uint64_t time)
{
	return 100 * (double)count / table->rate_of_one_cpu / clock_seconds(MAX(time, 1UL));
}

bool table_cpu_percent(const struct table *table, const struct table_row *row, double *percent)
{
	if (!table->is_timed || (table->event && !event_is_wall(table->event)))
		return false;
	*percent = table_time_percent(
		table, table->event ? row->waits[REASON_CPU] : row->samples + row->lost, row->life);
	return true;
}

double table_throttled_percent(const struct table_row *row)
{
	const struct profile_limit *limit = &row->limit;

	return limit->periods ? 100.0 * (double)limit->throttled_periods / (double)limit->periods
			      : 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct table_row *)a)->name, ((const struct table_row *)b)->name);
}

static int by_cpu(const void *left, const void *right)
{
	const struct table_row *a = left, *b = right;

	return COMPARE(b->waits[REASON_CPU], a->waits[REASON_CPU]) ?: COMPARE(b->samples + b->lost, a->samples + a->lost) ?: by_name(a, b);
}

static int by_throttling(const void *a, const void *b)
{
	return COMPARE(table_throttled_percent(b), table_throttled_percent(a)) ?: by_cpu(a, b);
}

static int by_wait(const void *left, const void *right)
{
	const struct table_row *a = left, *b = right;

	return COMPARE(b->queued_time, a->queued_time) ?: by_cpu(a, b);
}

static int by_memory(const void *left, const void *right)
{
	const struct table_row *a = left, *b = right;

	return COMPARE(b->memory.usage, a->memory.usage) ?: by_cpu(a, b);
}

static const struct {
	const char *name;
	int (*compare)(const void *a, const void *b);
} orders[] = {
	[ORDER_CPU] = { "cpu", by_cpu },
	[ORDER_NAME] = { "name", by_name },
	[ORDER_THROTTLED] = { "throttled", by_throttling },
	[ORDER_WAIT] = { "wait", by_wait },
	[ORDER_MEMORY] = { "memory", by_memory },
};

bool table_order_parse(enum table_order *order, const char *text)
{
	for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
		if (!strcmp(text, orders[i].name)) {
			*order = i;
			return true;
		}
	}
	return false;
}

const char *table_order_name(enum table_order order)
{
	return orders[order].name;
}

void table_sort(struct table *table, enum table_order order, size_t max_rows)
{
	vec_sort(&table->rows, orders[order].compare);
	while (max_rows && table->rows.count > max_rows)
		free(table->rows.items[--table->rows.count].functions.items);
}
