/*
 * Appends an interpreter's frames to the native ones. Userspace weaves the two together.
 *
 * This is an object of its own, so that it is verified only where an interpreter runs. It shares
 * the sampler's maps, but of its globals only `config`. It reads none of the kernel's structures,
 * so it needs no relocations.
 *
 * Each function's names go through the ring buffer when it is first met, so they outlive its
 * process. `hints` only saves searching: all that is read through it is checked.
 */
#include "frames.bpf.h"
#include "ring.bpf.h"

#include "interpreted_step.h"

static long search_thread(__u32 index, void *unused)
{
	struct sample *s = current_sample();

	return !s || (s->step = interpreted_search(&s->interpreted, NULL)) != STEP_SKIP;
}

__noinline int enter_thread(struct sample *s)
{
	if (!s)
		return false;

	struct interpreted_walk *w = &s->interpreted;
	__u64 key = id_mix(w->process, w->thread_pointer);
	__u64 *known = bpf_map_lookup_elem(&hints, &key);

	if (known && interpreted_enter(w, NULL, *known))
		return true;
	interpreted_begin_search(w, NULL);
	bpf_loop(MAX_THREAD_STATES, search_thread, NULL, 0);
	if (s->step != STEP_FRAME)
		return false;

	__u64 state = w->thread_state;

	bpf_map_update_elem(&hints, &key, &state, BPF_ANY);
	return true;
}

/* False if the ring is full. */
__noinline int send_code(struct sample *s)
{
	struct code_record *record = array_at(&code_scratch, 0);

	if (!s || !record)
		return false;

	__u64 mark = id_mix(s->interpreted.next.object, s->phase.epoch);

	if (was_sent(mark))
		return true;

	__u64 size = interpreted_describe(&s->interpreted, NULL, record, config.lines);

	record->place = s->head.identity.place;
	record->pid = s->head.key.pid;
	if (size > sizeof(*record) || bpf_ringbuf_output(&ring, record, size, lazy_wakeup()))
		return false;
	mark_sent(mark);
	return true;
}

__noinline int read_name(struct sample *s, __u32 of_file)
{
	if (!s)
		return false;

	struct interpreted_walk *w = &s->interpreted;

	return interpreted_string(w, NULL, of_file ? &w->file : &w->name);
}

__noinline int step_interpreted(struct sample *s)
{
	return s ? (int)interpreted_step(&s->interpreted, NULL) : STEP_END;
}

static long walk_interpreted_frame(__u32 index, void *unused)
{
	struct sample *s = current_sample();

	if (!s)
		return 1;

	struct frame *next = &s->interpreted.next;

	s->step = step_interpreted(s);
	if (s->step == STEP_FRAME && (!read_name(s, false) || !read_name(s, true)))
		s->step = STEP_BROKEN;
	if (s->step == STEP_FRAME && !send_code(s))
		s->step = STEP_UNSENT;
	if (s->step == STEP_FRAME && !config.lines)
		next->position = FRAME_INTERPRETED_BIT;
	if (s->step == STEP_FRAME || s->step == STEP_MARK)
		add_frame(s, next->object, next->position);
	return s->step >= STEP_END;
}

/* Leaves STEP_UNSENT in s->step if the ring is full. */
static __always_inline int walk_interpreted(void)
{
	struct sample *s = current_sample();

	if (!s)
		return 0;

	struct interpreted_walk *w = &s->interpreted;
	__u64 file = s->interpreter_vma.file;
	struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &file);

	if (!interpreter)
		return 0;
	w->interpreter = *interpreter;
	w->process = s->head.process;
	w->thread_pointer = s->head.thread_pointer;
	if (!interpreted_locate(w, &s->interpreter_vma) || !enter_thread(s))
		return 0;
	bpf_loop(MAX_INTERPRETED_FRAMES - 1, walk_interpreted_frame, NULL, 0);
	if (s->step != STEP_END)
		add_frame(s, OBJECT_CUT, FRAME_INTERPRETED_BIT);
	return 0;
}

/* A tail call reaches only a program of its caller's type. */
SEC("perf_event")
int for_samples(void *context)
{
	return walk_interpreted();
}

SEC("tp_btf/sched_switch")
int for_waits(void *context)
{
	return walk_interpreted();
}
