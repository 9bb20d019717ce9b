#include "profile/diff.h"

#include "base/text.h"
#include "profile/memory.h"

#define NOISE_DEVIATIONS 3
/* Waits are timed and not sampled. Their noise is taken to be that of samples of 10 ms. */
#define WAIT_GRAIN 10000
#define LEAST_MEMORY_GRAIN (32 * KIB) /* folded text does not say what it was */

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

	struct folded_frame stable = {
		intern_string(&diff->pool, name),
		frame->role == ROLE_INLINED || frame->role < ROLE_MARK ? ROLE_NATIVE : frame->role,
	};

	return intern_bytes(&diff->pool, &stable, sizeof(stable));
}

static void add_side(struct diff *diff, const struct profile *profile, int side, bool full_names)
{
	scoped_vec VEC(const struct folded_frame *) frames = {};
	scoped_folded folded = {};
	scoped_map stable = {};

	folded_init(&folded, profile, &(struct fold_style){ .full_names = full_names });
	vec_for_each(stack, &folded.stacks) {
		frames.count = 0;
		for (size_t i = 0; i < stack->depth; i++) {
			const struct folded_frame *frame = stack->frames[i];

			/* Other tools' folded text may have nothing after what we take for a
			 * process. */
			if (frame->role < ROLE_MARK && i + 1 < stack->depth &&
			    !memory_is_remainder_mark(frame->name))
				continue;
			if (!map_get(&stable, map_key(frame)))
				map_set(&stable, map_key(frame), (void *)stable_frame(diff, frame));
			vec_push(&frames, map_get(&stable, map_key(frame)));
		}

		struct diff_stack added = { intern_bytes(&diff->pool, frames.items,
							 frames.count * sizeof(void *)),
					    frames.count,
					    {} };

		added.counts[side] = stack->count;
		diff->samples[side] += stack->count;
		vec_push(&diff->stacks, added);
	}
}

static int compare_stacks(const void *left, const void *right)
{
	const struct diff_stack *a = left, *b = right;

	return folded_compare(a->frames, a->depth, b->frames, b->depth);
}

static void join_stacks(struct diff *diff)
{
	size_t kept = 0;

	vec_sort(&diff->stacks, compare_stacks);
	vec_for_each(stack, &diff->stacks) {
		if (!kept || diff->stacks.items[kept - 1].frames != stack->frames) {
			diff->stacks.items[kept++] = *stack;
			continue;
		}
		for (int side = 0; side < SIDES; side++)
			diff->stacks.items[kept - 1].counts[side] += stack->counts[side];
	}
	diff->stacks.count = kept;
}

struct function_sums {
	struct diff_function function;
	const struct diff_stack *last_in; /* recursion counts once in a stack */
};

static void count_functions(struct diff *diff)
{
	scoped_map by_frame = {};
	struct function_sums *sums;

	vec_for_each(stack, &diff->stacks) {
		const struct folded_frame *leaf = folded_leaf(stack->frames, stack->depth);

		for (size_t i = 0; i < stack->depth; i++) {
			if (!(sums = map_get(&by_frame, map_key(stack->frames[i])))) {
				sums = interner_alloc(&diff->pool, sizeof(*sums));
				sums->function.frame = stack->frames[i];
				map_set(&by_frame, map_key(stack->frames[i]), sums);
			}
			for (int side = 0; side < SIDES && sums->last_in != stack; side++) {
				sums->function.total[side] += stack->counts[side];
				sums->function.self[side] +=
					stack->frames[i] == leaf ? stack->counts[side] : 0;
			}
			sums->last_in = stack;
		}
	}
	map_for_each(sums, &by_frame)
		vec_push(&diff->functions, sums->function);
}

static int compare_changes(const void *left, const void *right, void *diff)
{
	const struct diff_function *a = left, *b = right;

	return COMPARE(__builtin_fabs(diff_change(diff, b->self)), __builtin_fabs(diff_change(diff, a->self))) ?:
	       COMPARE(__builtin_fabs(diff_change(diff, b->total)), __builtin_fabs(diff_change(diff, a->total))) ?:
	       strcmp(a->frame->name, b->frame->name);
}

void diff_init(struct diff *diff, const struct profile *const profiles[SIDES], bool full_names)
{
	*diff = (struct diff){ .is_cpu = true, .grain = 1 };
	for (int side = 0; side < SIDES; side++) {
		add_side(diff, profiles[side], side, full_names);
		diff->is_cpu &= profiles[side]->period && profiles[side]->duration;
		if (profiles[side]->period || profiles[side]->event)
			diff->grain =
				MAX(diff->grain, (double)profiles[side]->coarsest_period /
							 (double)MAX(profiles[side]->period, 1UL));
	}
	diff->event = profiles[BEFORE]->event;
	if (event_is_time(profiles[BEFORE]->event))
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
	join_stacks(diff);
	count_functions(diff);
	if (diff->functions.count)
		qsort_r(diff->functions.items, diff->functions.count,
			sizeof(*diff->functions.items), compare_changes, diff);
}

void diff_deinit(struct diff *diff)
{
	interner_deinit(&diff->pool);
	vec_free(&diff->stacks);
	vec_free(&diff->functions);
}

/* If nothing had changed, both counts would be Poisson about one rate: the change's variance
 * follows. */
bool diff_is_noise(const struct diff *diff, const uint64_t counts[SIDES])
{
	double change = diff_change(diff, counts);
	double variance = (double)(counts[BEFORE] + counts[AFTER]) * diff->weights[BEFORE] *
			  diff->weights[AFTER];

	return change * change <= NOISE_DEVIATIONS * NOISE_DEVIATIONS * variance * diff->grain;
}
