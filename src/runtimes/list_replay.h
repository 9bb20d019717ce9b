/*
 * Defines list_replay(), the counterpart of bpf/unwind/list.bpf.c. A runtime's folder includes
 * memory_source.h, its file from bpf/runtimes, and then this.
 */
#pragma once

#include "bpf/unwind/list.h"
#include "runtimes/replay.h"

static inline void list_replay(struct runtime_replay *replay)
{
	scoped_free struct code_record *code = mem_new(struct code_record);
	struct list_walk list = { .runtime = replay->runtime, .with_lines = replay->with_lines };
	struct list_walk *w = &list;
	const void *source = &replay->memory;
	enum step_result step = STEP_SKIP;

	if (!list_begin(w, &replay->walk, &replay->vma))
		return;
	runtime_begin_search(w, source);
	for (int i = 0; i < MAX_THREAD_STATES && step == STEP_SKIP; i++)
		step = runtime_search(w, source);
	if (step != STEP_FRAME)
		return;
	vec_push(&replay->frames, list_mark(OBJECT_LIST, replay->vma.runtime));
	for (int i = 0; i < MAX_LIST_STEPS && step < STEP_END; i++) {
		step = list_name_frame(w, source, runtime_step(w, source));
		if (step == STEP_FRAME) {
			list_describe(w, source, code);
			buffer_add(&replay->codes, code, code_record_size(code));
		}
		if (step == STEP_FRAME || step == STEP_MARK)
			vec_push(&replay->frames, w->next);
	}
	if (step != STEP_END)
		vec_push(&replay->frames, list_mark(OBJECT_TRUNCATED, 0));
}
