#include "profile/diff.h"

#include <math.h>

#include "base/hash.h"
#include "base/near.h"
#include "base/text.h"
#include "profile/memory.h"

#define NOISE_DEVIATIONS 3
/* Waits are timed and not sampled. Their noise is taken to be that of samples of 10 ms. */
#define WAIT_GRAIN 10000
#define LEAST_MEMORY_GRAIN (32 * KIB) /* folded text does not say what it was */
/* A callee leads a change only if it changed by this much more than its callers. */
#define LEAD_FACTOR 1.2
#define SAME_TOTAL_PERCENT 3

/* What differs from build to build: offsets, the numbers of a compiler's clones, and inlining. */
static const struct folded_frame *stable_frame(struct diff *diff, const struct folded_frame *frame)
{
	static const char *const clones[] = { ".constprop.", ".isra.", ".part.", ".lto_priv.",
					      ".cold" };
	scoped_free char *name = mem_printf("%s", frame->name);
	char *offset = strstr(name, "+0x");

	if (offset && !offset[3 + strspn(offset + 3, "0123456789abcdef")])
		memcpy(offset, "+?", 3);
	for (size_t i = 0; i < ARRAY_SIZE(clones); i++) {
		char *suffix = strstr(name, clones[i]);

		if (suffix && suffix != name && strchr("0123456789.", suffix[strlen(clones[i])]))
			*suffix = '\0';
	}

	enum frame_role role =
		frame->role == ROLE_INLINED || frame->role < ROLE_MARK ? ROLE_NATIVE : frame->role;
	uint64_t key = hash_u64(map_key(intern_string(&diff->folded.pool, name)), role);

	/* A library's name may change with its version, so the first that is seen stands for all.
	 */
	if (!map_get(&diff->by_name, key))
		map_set(&diff->by_name, key,
			(void *)folded_get_or_add_frame(&diff->folded, name, role, frame->library));
	return map_get(&diff->by_name, key);
}

static void add_side(struct diff *diff, const struct profile *profile, int side, bool full_names)
{
	scoped_vec u32_vec frames = {};
	scoped_folded folded = {};
	scoped_map stable = {};

	fold_profile(&folded, profile,
		     &(struct fold_style){ .full_names = full_names, .libraries = true });
	vec_for_each(stack, &folded.stacks) {
		frames.count = 0;
		for (size_t i = 0; i < stack->depth; i++) {
			const struct folded_frame *frame = folded_at(&folded, stack, i);

			/* A stack may have nothing after its process. */
			if (frame->role < ROLE_MARK && i + 1 < stack->depth &&
			    !memory_is_remainder_mark(frame->name))
				continue;
			if (!map_get(&stable, frame->number))
				map_set(&stable, frame->number, (void *)stable_frame(diff, frame));
			frame = map_get(&stable, frame->number);
			vec_push(&frames, frame->number);
		}

		size_t index = folded_add_stack(
			&diff->folded,
			(struct folded_stack){ .frames = frames.items, .depth = frames.count });

		if (index == diff->sides.count)
			vec_push(&diff->sides, (struct diff_counts){});
		diff->sides.items[index].counts[side] += stack->count;
		diff->samples[side] += stack->count;
	}
}

static void add_counts(uint64_t sum[SIDES], const struct diff_counts *more)
{
	for (int side = 0; side < SIDES; side++)
		sum[side] += more->counts[side];
}

static void count_functions(struct diff *diff)
{
	const struct folded *folded = &diff->folded;
	/* Recursion counts once in a stack. */
	scoped_free const struct folded_stack **last_in =
		mem_zalloc((folded->frames.count + 1) * sizeof(*last_in));

	vec_for_each(frame, &folded->frames)
		vec_push(&diff->functions, (struct diff_function){ .frame = *frame });
	vec_for_each(stack, &folded->stacks) {
		const struct diff_counts *counts = &diff->sides.items[stack - folded->stacks.items];

		add_counts(diff->functions.items[folded_leaf(folded, stack)->number].self, counts);
		for (size_t i = 0; i < stack->depth; i++) {
			if (last_in[stack->frames[i]] != stack)
				add_counts(diff->functions.items[stack->frames[i]].total, counts);
			last_in[stack->frames[i]] = stack;
		}
	}
}

/* ---- Scales ---- */

static void choose_weights(struct diff *diff, const struct profile *const profiles[SIDES])
{
	diff->is_cpu = true;
	diff->grain = 1;
	for (int side = 0; side < SIDES; side++) {
		diff->is_cpu &= profiles[side]->period && profiles[side]->duration;
		if (profiles[side]->period || profiles[side]->event)
			diff->grain =
				MAX(diff->grain, (double)profiles[side]->coarsest_period /
							 (double)MAX(profiles[side]->period, 1UL));
	}
	if (event_is_time(diff->event))
		diff->grain = WAIT_GRAIN;
	for (int side = 0; side < SIDES; side++)
		diff->weights[side] = diff->is_cpu ? 100.0 * (double)profiles[side]->period /
							     (double)profiles[side]->duration
						   : 100.0 / (double)MAX(diff->samples[side], 1UL);
	if (event_is_memory(diff->event)) {
		diff->weights[BEFORE] = diff->weights[AFTER] = 1.0 / MIB;
		diff->grain =
			(double)MAX(MAX(profiles[BEFORE]->held_grain, profiles[AFTER]->held_grain),
				    LEAST_MEMORY_GRAIN);
	}
}

/* As a view shows it, or without its suffix, or also without its file. */
static bool is_named(const struct folded_frame *frame, const char *name)
{
	scoped_free char *label = folded_label(frame);
	const char *rest = text_after(frame->name, name);

	return !strcmp(label, name) || (rest && (!*rest || text_after(rest, " (")));
}

static int scale_by_function(struct diff *diff, const char *name, struct error *err)
{
	const struct diff_function *found = NULL;
	scoped_near near = { .wanted = name };

	vec_for_each(function, &diff->functions) {
		near_offer(&near, function->frame->name);
		if (is_named(function->frame, name) &&
		    (!found || function->total[BEFORE] > found->total[BEFORE]))
			found = function;
	}
	if (!found) {
		error_format(err, 0, "no function matches --relative-to %s", name);
		near_hint(&near, err);
		return -1;
	}

	double before = (double)found->total[BEFORE], after = (double)found->total[AFTER];

	if (!before || !after)
		return error_set(
			err, "--relative-to needs a function that both sides have: %s is not in %s",
			name, before ? "AFTER" : "BEFORE");
	diff->weights[AFTER] = diff->weights[BEFORE] * before / after;
	diff->scale_variance = 1 / before + 1 / after;
	buffer_printf(&diff->basis, ", with AFTER scaled to the same %s", found->frame->name);
	return 0;
}

static int scale(struct diff *diff, const struct profile *const profiles[SIDES],
		 const struct diff_options *options, struct error *err)
{
	diff->is_scaled = options->relative_to || options->requests[BEFORE] > 0;
	buffer_add_string(&diff->basis, event_is_memory(diff->event) ? "MiB held"
					: diff->is_cpu		     ? diff->event
									       ? "Percent of one thread's time"
									       : "Percent of one CPU"
					: diff->is_scaled	     ? "Percent of BEFORE's samples"
							  : "Percent of each profile's samples");
	if (options->relative_to)
		return scale_by_function(diff, options->relative_to, err);
	if (!diff->is_scaled)
		return 0;
	diff->weights[AFTER] =
		diff->weights[BEFORE] * options->requests[BEFORE] / options->requests[AFTER];
	if (profiles[BEFORE]->period && profiles[AFTER]->period)
		diff->weights[AFTER] *=
			(double)profiles[AFTER]->period / (double)profiles[BEFORE]->period;
	buffer_add_string(&diff->basis, ", with AFTER scaled to as many requests");
	return 0;
}

/* A frame is as wide as both sides together, so code that is gone still shows. */
static void set_widths(struct diff *diff)
{
	double unit = MIN(diff->weights[BEFORE], diff->weights[AFTER]);
	double most = (double)(1UL << 62) / (double)MAX(diff->sides.count, 1UL);

	for (size_t i = 0; i < diff->sides.count; i++) {
		const uint64_t *counts = diff->sides.items[i].counts;
		double both =
			diff_percent(diff, counts, BEFORE) + diff_percent(diff, counts, AFTER);

		diff->folded.stacks.items[i].count = (uint64_t)MIN(2 * both / unit + 1, most) / 2;
	}
}

/* ---- Ranking ---- */

static double real_change(const struct diff *diff, const uint64_t counts[SIDES])
{
	return diff_is_noise(diff, counts) ? 0 : diff_change(diff, counts);
}

/* From 0, to 1 for a function that is new or gone. */
static double relative_change(const struct diff *diff, const uint64_t counts[SIDES])
{
	double change = fabs(real_change(diff, counts));

	return change > 0 ? change / MAX(diff_percent(diff, counts, BEFORE),
					 diff_percent(diff, counts, AFTER))
			  : 0;
}

/* A new function may spend all its time in old ones. Its callers then grow too, but by less. */
static void find_leaders(struct diff *diff)
{
	for (size_t index = 0; index < diff->sides.count; index++) {
		const struct folded_stack *stack = &diff->folded.stacks.items[index];
		struct diff_function *leader = NULL;
		double most = 0;

		for (size_t i = 0; i < stack->depth; i++) {
			struct diff_function *function = &diff->functions.items[stack->frames[i]];
			double change = relative_change(diff, function->total);

			if (change > LEAD_FACTOR * most) {
				most = change;
				leader = function;
			}
		}
		if (leader)
			add_counts(leader->led, &diff->sides.items[index]);
	}
}

static int compare_changes(const void *left, const void *right, void *diff)
{
	const struct diff_function *a = *(void *const *)left, *b = *(void *const *)right;

	return COMPARE(fabs(b->own_change), fabs(a->own_change)) ?:
	       COMPARE(fabs(real_change(diff, b->self)), fabs(real_change(diff, a->self))) ?:
COMPARE(fabs(real_change(diff, b->total)), fabs(real_change(diff, a->total))) ?:
	       COMPARE(fabs(diff_change(diff, b->self)), fabs(diff_change(diff, a->self))) ?:
	       COMPARE(fabs(diff_change(diff, b->total)), fabs(diff_change(diff, a->total))) ?:
	       strcmp(a->frame->name, b->frame->name);
}

static void rank_functions(struct diff *diff)
{
	find_leaders(diff);
	vec_for_each(function, &diff->functions) {
		double in_self = real_change(diff, function->self);
		double led = real_change(diff, function->led);
		double total = diff_change(diff, function->total);

		/* What is left of a caller, once its callees' changes are out, can be larger. */
		led = led * total <= 0 ? 0 : fabs(led) < fabs(total) ? led : total;
		function->own_change = fabs(in_self) >= fabs(led) ? in_self : led;
		vec_push(&diff->ranking, function);
	}
	if (diff->ranking.count)
		qsort_r(diff->ranking.items, diff->ranking.count, sizeof(*diff->ranking.items),
			compare_changes, diff);
}

int diff_init(struct diff *diff, const struct profile *const profiles[SIDES],
	      const struct diff_options *options, struct error *err)
{
	*diff = (struct diff){ .event = profiles[BEFORE]->event };
	for (int side = 0; side < SIDES; side++)
		add_side(diff, profiles[side], side, options->full_names);
	count_functions(diff);
	choose_weights(diff, profiles);
	if (scale(diff, profiles, options, err))
		return -1;
	set_widths(diff);
	rank_functions(diff);
	return 0;
}

void diff_deinit(struct diff *diff)
{
	folded_deinit(&diff->folded);
	map_deinit(&diff->by_name);
	vec_free(&diff->sides);
	vec_free(&diff->functions);
	vec_free(&diff->ranking);
	vec_free(&diff->basis);
}

/* If nothing had changed, both counts would be Poisson about one rate: the change's variance
 * follows. */
bool diff_is_noise(const struct diff *diff, const uint64_t counts[SIDES])
{
	double change = diff_change(diff, counts);
	double variance = (double)(counts[BEFORE] + counts[AFTER]) * diff->weights[BEFORE] *
			  diff->weights[AFTER];

	variance += diff->scale_variance * diff_percent(diff, counts, BEFORE) *
		    diff_percent(diff, counts, AFTER);
	return change * change <= NOISE_DEVIATIONS * NOISE_DEVIATIONS * variance * diff->grain;
}

static bool has_same_total(const struct diff *diff)
{
	return diff_is_noise(diff, diff->samples) ||
	       100 * fabs(diff_change(diff, diff->samples)) <=
		       SAME_TOTAL_PERCENT * diff_percent(diff, diff->samples, BEFORE);
}

const struct diff_function *diff_squeezed_function(const struct diff *diff)
{
	const struct diff_function *shrunk = NULL;
	bool has_growth = false;

	if (diff->is_scaled || diff->event || !has_same_total(diff))
		return NULL;
	vec_for_each(function, &diff->ranking) {
		has_growth |= (*function)->own_change > 0;
		if (!shrunk && (*function)->own_change < 0 && (*function)->total[AFTER] &&
		    (*function)->frame->role >= ROLE_NATIVE)
			shrunk = *function;
	}
	return has_growth ? shrunk : NULL;
}
