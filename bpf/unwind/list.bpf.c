/*
 * The program that appends a runtime's own frames to the native ones. It is compiled once for each
 * bpf/runtimes/NAME.h, whose name is in RUNTIME_FILE.
 */
#include "bpf/unwind/runtime_program.h"

#include RUNTIME_FILE

#include "bpf/unwind/list.h"

__noinline int search_thread(void)
{
	struct sample *s = current_sample();

	return s && (s->step = runtime_search(&s->list, NULL)) == STEP_SKIP;
}

DEFINE_LOOP(search_thread)

__noinline int enter_thread(void)
{
	struct sample *s = current_sample();

	if (!s)
		return false;

	struct list_walk *w = &s->list;
	__u64 key = id_mix(id_mix(w->process, w->file), w->thread_pointer);
	__u64 *known = bpf_map_lookup_elem(&hints, &key);

	if (known && runtime_enter(w, NULL, *known))
		return true;
	runtime_begin_search(w, NULL);
	repeat(MAX_THREAD_STATES, search_thread);
	if (s->step != STEP_FRAME)
		return false;

	__u64 state = w->thread_state;

	bpf_map_update_elem(&hints, &key, &state, BPF_ANY);
	return true;
}

/* False if the ring is full. */
__noinline int send_code(void)
{
	struct code_record *record = array_at(&code_scratch, 0);
	struct sample *s = current_sample();

	if (!s || !record)
		return false;

	if (code_was_sent(s, s->list.next.object))
		return true;
	list_describe(&s->list, NULL, record);
	return send_code_record(s, record);
}

__noinline int take_step(void)
{
	struct sample *s = current_sample();

	return s ? (int)runtime_step(&s->list, NULL) : STEP_END;
}

__noinline int name_frame(__u32 step)
{
	struct sample *s = current_sample();

	return s ? (int)list_name_frame(&s->list, NULL, step) : STEP_END;
}

__noinline int walk_list_frame(void)
{
	struct sample *s = current_sample();

	/* Several runtimes share the room for interpreted frames. */
	if (!s || s->head.stack.frame_count >= FRAME_SLOTS - 3 * MAX_WALK_RUNTIMES)
		return false;
	s->step = name_frame(take_step());
	if (s->step == STEP_FRAME && !send_code())
		s->step = STEP_UNSENT;
	if (s->step == STEP_FRAME || s->step == STEP_MARK)
		add_frame(s, s->list.next.object, s->list.next.position);
	return s->step < STEP_END;
}

DEFINE_LOOP(walk_list_frame)

/* Leaves STEP_UNSENT in the sample if the ring is full. */
static __always_inline int walk_list(void)
{
	struct sample *s = current_sample();

	if (!s || s->step == STEP_UNSENT)
		return 0;

	__u64 file = s->runtime_vma.file;
	struct runtime_file *runtime = bpf_map_lookup_elem(&runtime_files, &file);

	if (!runtime)
		return 0;
	s->list.runtime = *runtime;
	s->list.with_lines = s->with_lines;
	if (!list_begin(&s->list, &s->head.walk, &s->runtime_vma) || !enter_thread())
		return 0;
	s->step = STEP_SKIP;
	add_frame(s, OBJECT_LIST, FRAME_INTERPRETED_BIT | s->runtime_vma.runtime);
	repeat(MAX_LIST_STEPS, walk_list_frame);
	if (s->step != STEP_END)
		add_frame(s, OBJECT_TRUNCATED, FRAME_INTERPRETED_BIT);
	/* Userspace will append the rest of the stack. */
	if (s->head.walk.status == WALK_DEFERRED)
		add_frame(s, OBJECT_LIST, FRAME_INTERPRETED_BIT);
	return 0;
}

DEFINE_RUNTIME_PROGRAMS(walk_list)
