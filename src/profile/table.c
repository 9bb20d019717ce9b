#include "profile/table.h"

#include "base/fs.h"
#include "base/text.h"

/* A row while it is being built. */
struct draft {
	struct table_row row;
	uint64_t busiest;
	bool listed, unlimited;
	VEC(const struct profile_origin *) limits; /* one under each limit that counts */
	struct map functions;			   /* by frame */
};

struct function_draft {
	struct table_function function;
	const struct folded_stack *last_in; /* recursion counts once in a stack */
};

static void keep_if_equal(const char **kept, const char *other)
{
	if (*kept != other)
		*kept = NULL;
}

static void merge_labels(struct profile_origin *kept, const struct profile_origin *other)
{
	if (kept->cgroup != other->cgroup) {
		bool same_container = kept->container_cgroup == other->container_cgroup;

		kept->cgroup = same_container ? kept->container_cgroup : NULL;
		kept->cgroup_id = same_container ? kept->container_cgroup_id : 0;
	}
	keep_if_equal(&kept->container_cgroup, other->container_cgroup);
	keep_if_equal(&kept->id, other->id);
	keep_if_equal(&kept->pod, other->pod);
	keep_if_equal(&kept->kube_namespace, other->kube_namespace);
	keep_if_equal(&kept->image, other->image);
	keep_if_equal(&kept->runtime, other->runtime);
}

static void add_limit(struct draft *draft, const struct profile_origin *origin)
{
	const struct profile_limit *limit = &origin->limit;

	if (!limit->measured)
		return;
	draft->row.limit.measured = true;
	draft->unlimited |= !limit->cgroup;
	if (!limit->cgroup)
		return;

	/* A pod's limit covers its containers' own. */
	for (size_t i = draft->limits.count; i--;) {
		if (draft->limits.items[i]->host != origin->host)
			continue;
		if (fs_path_within(limit->cgroup, draft->limits.items[i]->limit.cgroup))
			return;
		if (fs_path_within(draft->limits.items[i]->limit.cgroup, limit->cgroup))
			vec_remove_unordered(&draft->limits, i);
	}
	vec_push(&draft->limits, origin);
}

static void sum_limits(const struct draft *draft, struct profile_limit *sum)
{
	vec_for_each(origin, &draft->limits) {
		sum->cpus += draft->unlimited ? 0 : (*origin)->limit.cpus;
		sum->periods += (*origin)->limit.periods;
		sum->throttled_periods += (*origin)->limit.throttled_periods;
		sum->throttled_time += (*origin)->limit.throttled_time;
	}
}

static void add_origin(struct map *drafts, const char *name, const struct profile_origin *origin)
{
	struct draft *draft = map_get(drafts, map_key(name));

	if (!draft) {
		draft = mem_new(struct draft);
		draft->row = (struct table_row){ .name = name, .labels = *origin };
		map_set(drafts, map_key(name), draft);
	}
	merge_labels(&draft->row.labels, origin);
	/* A runtime enters the cgroup before it makes the namespaces, so the later set wins a tie.
	 */
	if (origin->taken >= draft->busiest) {
		draft->busiest = origin->taken;
		memcpy(draft->row.labels.namespaces, origin->namespaces,
		       sizeof(origin->namespaces));
	}
	draft->row.taken += origin->taken;
	draft->listed |= origin->is_listed && !origin->is_pause;
	add_limit(draft, origin);
}

static void add_stack(struct draft *draft, const struct folded_stack *stack)
{
	const struct folded_frame *leaf = stack->frames[stack->depth - 1];

	if (stack->depth > 1 && stack->frames[1]->role == ROLE_MARK) {
		draft->row.lost += stack->count;
		return;
	}
	draft->row.samples += stack->count;
	if (leaf->role == ROLE_KERNEL)
		draft->row.kernel_samples += stack->count;

	for (size_t i = 0; i < stack->depth; i++) {
		const struct folded_frame *frame = stack->frames[i];
		struct function_draft *entry = map_get(&draft->functions, map_key(frame));

		if (frame->role < ROLE_NATIVE)
			continue;
		if (!entry) {
			entry = mem_new(struct function_draft);
			entry->function.frame = frame;
			map_set(&draft->functions, map_key(frame), entry);
		}
		if (entry->last_in != stack)
			entry->function.total += stack->count;
		if (i == stack->depth - 1)
			entry->function.self += stack->count;
		entry->last_in = stack;
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct table_function *a = left, *b = right;

	return COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total) ?:
		       strcmp(a->frame->name, b->frame->name);
}

static void finish_row(struct table *table, struct draft *draft, const struct profile *profile)
{
	struct table_row *row = &draft->row;
	struct function_draft *entry;

	map_for_each(entry, &draft->functions)
		vec_push(&row->functions, entry->function);
	vec_sort(&row->functions, compare_functions);
	row->has_cpu = profile->duration && profile->period;
	if (row->has_cpu)
		row->cpu_percent = 100.0 * (double)(row->samples + row->lost) *
				   (double)profile->period / (double)profile->duration;
	sum_limits(draft, &row->limit);
	vec_push(&table->rows, *row);
}

static void destroy_draft(void *value)
{
	struct draft *draft = value;

	free(draft->limits.items);
	map_deinit_with(&draft->functions, free);
	free(draft);
}

void table_init(struct table *table, const struct profile *profile, const struct fold_style *style,
		bool all)
{
	scoped_buffer group = {};
	scoped_buffer name = {};
	struct map drafts = {};
	struct draft *draft;

	*table = (struct table){};
	folded_init(&table->folded, profile, style);
	vec_for_each(origin, &profile->origins) {
		group_name(&style->grouping, *origin, &group);
		buffer_clear(&name);
		text_add_name(&name, group.items);
		add_origin(&drafts, intern_string(&table->folded.pool, name.items), *origin);
	}
	vec_for_each(stack, &table->folded.stacks)
		add_stack(map_get(&drafts, map_key(stack->frames[0]->name)), stack);
	map_for_each(draft, &drafts)
		if (draft->row.samples || draft->row.lost || draft->listed || all)
			finish_row(table, draft, profile);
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

	return COMPARE(b->samples + b->lost, a->samples + a->lost) ?: by_name(a, b);
}

static int by_throttling(const void *a, const void *b)
{
	return COMPARE(table_throttled_percent(b), table_throttled_percent(a)) ?: by_cpu(a, b);
}

static const struct {
	const char *name;
	int (*compare)(const void *a, const void *b);
} orders[] = {
	[ORDER_CPU] = { "cpu", by_cpu },
	[ORDER_NAME] = { "name", by_name },
	[ORDER_THROTTLED] = { "throttled", by_throttling },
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
