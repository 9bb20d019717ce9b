/*
 * Passes one walk between the unwinders, in BPF and in plain C.
 *
 * The native unwinder goes first. At generated code it gives way to the process's runtime that
 * keeps frames on the stack. That one steps through the frames that it knows, adds them, and hands
 * the registers back. If it knows none, the native unwinder takes one
 * frame. Last, each runtime with a list of its own appends its frames, for userspace to merge in.
 *
 * The includer first includes native.h and defines these:
 *
 *   walk_run_native(w)             sets w->status from native_step() for as long as that is
 *                                  WALK_MORE and w->next is UNWINDER_NATIVE
 *   walk_search_runtime(w, style)  looks among all of the process's mappings, and calls
 *                                  walk_meet_runtime() if it finds one of that style
 *
 * It then runs the unwinder of each runtime that dispatch() names, until that names none.
 */
#pragma once

#define NO_RUNTIME MAX_WALK_RUNTIMES

/* A runtime's turn is a tail call, and the kernel allows 33 of them in a sample. */
#define MAX_STACK_TURNS 20
#define MAX_TURNS (MAX_STACK_TURNS + MAX_WALK_RUNTIMES)

/* The first in w->runtimes that has this style and no bit in `skipped`; or NO_RUNTIME. */
shared_inline __u32 runtime_of_style(const struct walk *w, enum runtime_style style, __u32 skipped)
{
#pragma GCC unroll 4
	for (__u32 i = 0; i < MAX_WALK_RUNTIMES; i++)
		if (i < w->runtime_count && (w->runtimes[i].style & style) && !(skipped & 1U << i))
			return i;
	return NO_RUNTIME;
}

shared_inline __u32 dispatch_on_stack(struct walk *w)
{
	w->next = UNWINDER_NATIVE;
	walk_run_native(w);
	if (w->status != WALK_MORE)
		return NO_RUNTIME;
	if (runtime_of_style(w, RUNTIME_ON_STACK, 0) == NO_RUNTIME)
		walk_search_runtime(w, RUNTIME_ON_STACK);

	__u32 runtime = runtime_of_style(w, RUNTIME_ON_STACK, 0);

	if (runtime == NO_RUNTIME) {
		w->styles &= ~RUNTIME_ON_STACK;
		w->next = UNWINDER_NATIVE;
		walk_run_native(w);
	} else if (w->turns++ == MAX_STACK_TURNS) {
		w->status = TRUNCATED_DEPTH;
		return NO_RUNTIME;
	} else {
		w->declined = true; /* until it has taken a step */
	}
	return runtime;
}

shared_inline __u32 dispatch_on_lists(struct walk *w)
{
	if (!(w->styles & RUNTIME_HAS_LIST) || w->stop_with == TRUNCATED_32_BIT || w->state.narrow)
		return NO_RUNTIME;
	/* The walk may have stopped short of the runtime. */
	if (w->status != WALK_COMPLETE && runtime_of_style(w, RUNTIME_HAS_LIST, 0) == NO_RUNTIME) {
		walk_search_runtime(w, RUNTIME_HAS_LIST);
		w->has_searched_lists = runtime_of_style(w, RUNTIME_HAS_LIST, 0) != NO_RUNTIME;
	}

	__u32 runtime = runtime_of_style(w, RUNTIME_HAS_LIST, w->walked_lists);

	w->walked_lists |= 1U << runtime;
	return runtime;
}

/* Walks until it is a runtime's turn, and returns its index in w->runtimes; or NO_RUNTIME. */
shared_inline __u32 dispatch(struct walk *w)
{
	__u32 runtime = w->status == WALK_MORE ? dispatch_on_stack(w) : NO_RUNTIME;

	return runtime == NO_RUNTIME ? dispatch_on_lists(w) : runtime;
}
