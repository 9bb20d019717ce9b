/*
 * Appends an interpreter's frames to the native ones. Userspace weaves the two together.
 *
 * Each function's names go through the ring buffer when it is first met, so they outlive its
 * process. `hints` only saves searching: all that is read through it is checked.
 */
#pragma once

#include "count.bpf.h"
#include "walk.bpf.h"

#include "interpreted_step.h"

/* The libraries that a program is linked with are mapped first, and so highest. */
#define MAX_SEARCHED_MAPPINGS 256

#define current_sample() ((struct sample *)array_at(&samples, SCRATCH_CURRENT))

__noinline int is_interpreter_at(struct sample *s, __u64 address)
{
	return s && read_code_vma(s->mm, address, &s->interpreter_vma) &&
	       s->interpreter_vma.is_interpreter;
}

static long search_mapping(__u32 index, __u64 *address)
{
	struct sample *s = current_sample();
	__u64 first = 0;

	if (!s)
		return 1;
	if (find_entry((void *)s->mm, *address, &first) && is_interpreter_at(s, *address)) {
		s->interpreter_at = *address;
		return 1;
	}
	*address = first - 1;
	return !first;
}

/* For a walk that was cut before it met one, as in musl, which has no unwind data. */
__noinline int search_interpreter(struct sample *s)
{
	if (!s)
		return 0;

	struct mm_struct *mm = (void *)s->mm;
	__u64 key = id_mix(s->head.process, BPF_CORE_READ(mm, exec_vm));
	__u64 *known = bpf_map_lookup_elem(&hints, &key), address = 0;

	if (known) {
		s->interpreter_at = *known;
		return 0;
	}
	/* With no room for the answer, it would be searched for at every sample. */
	if (bpf_map_update_elem(&hints, &key, &address, BPF_NOEXIST))
		return 0;
	address = BPF_CORE_READ(mm, start_code);
	if (is_interpreter_at(s, address)) {
		s->interpreter_at = address;
	} else {
		address = s->head.state.first_sp;
		bpf_loop(MAX_SEARCHED_MAPPINGS, search_mapping, &address, 0);
	}
	address = s->interpreter_at;
	bpf_map_update_elem(&hints, &key, &address, BPF_ANY);
	return 0;
}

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
	__u64 key = id_mix(w->process + 1, w->thread_pointer);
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

/* After the native walk. False if the ring is full. */
__noinline int walk_interpreted(struct sample *s)
{
	if (!s)
		return true;
	if (!s->interpreter_at && s->head.stack.status != WALK_WHOLE)
		search_interpreter(s);
	if (!s->interpreter_at || !is_interpreter_at(s, s->interpreter_at))
		return true;

	struct interpreted_walk *w = &s->interpreted;
	__u64 file = s->interpreter_vma.file;
	struct interpreter *interpreter = bpf_map_lookup_elem(&interpreters, &file);

	if (!interpreter)
		return true;
	w->interpreter = *interpreter;
	w->process = s->head.process;
	w->thread_pointer = s->head.thread_pointer;
	if (!interpreted_locate(w, &s->interpreter_vma) || !enter_thread(s))
		return true;
	bpf_loop(MAX_INTERPRETED_FRAMES - 1, walk_interpreted_frame, NULL, 0);
	if (s->step != STEP_END)
		add_frame(s, OBJECT_CUT, FRAME_INTERPRETED_BIT);
	return s->step != STEP_UNSENT;
}

/* Userspace must open a JIT's symbol files while its process lives. */
__noinline int announce_jit(struct sample *s)
{
	if (!s)
		return 0;

	__u64 mark = id_mix(s->head.process, s->phase.epoch);
	struct jit_record record = {
		RECORD_JIT, s->head.key.pid, s->head.process, s->head.identity.id, {}
	};

	if (was_sent(mark))
		return 0;
	read_birth((void *)bpf_get_current_task(), &record.birth);
	if (!bpf_ringbuf_output(&ring, &record, sizeof(record), BPF_RB_FORCE_WAKEUP))
		mark_sent(mark);
	return 0;
}
