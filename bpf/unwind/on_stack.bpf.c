/*
 * The program that steps through a runtime's frames on the native stack. It is compiled once for
 * each bpf/runtimes/NAME/step.h, whose name is in RUNTIME_FILE.
 */
#include "bpf/unwind/runtime_program.h"
#include "bpf/unwind/step.h"

DEFINE_MAP(stack_walks, BPF_MAP_TYPE_PERCPU_ARRAY, __u32, struct stack_walk, 1, 0);
DEFINE_MAP(memos, BPF_MAP_TYPE_ARRAY, __u32, struct memo_slot, MEMO_SLOTS, 0);

#define shared_function __noinline
#define current_stack_walk() ((struct stack_walk *)array_at(&stack_walks, 0))
#define current_code() ((struct code_record *)array_at(&code_scratch, 0))
#define memo_slot_at(index) ((struct memo_slot *)array_at(&memos, index))

static __always_inline bool note_missed_memory(void)
{
	struct stack_walk *w = current_stack_walk();

	if (w)
		w->missed_memory = true;
	return false;
}

static __always_inline bool read_memory(__u64 address, void *bytes, __u64 size)
{
	return unwind_read_bytes(NULL, address, bytes, size) || note_missed_memory();
}

static __always_inline struct walk *current_walk(void)
{
	struct sample *s = current_sample();

	return s ? &s->head.walk : NULL;
}

static __always_inline struct stack_record *current_stack(void)
{
	struct sample *s = current_sample();

	return s ? &s->head.stack : NULL;
}

static __always_inline bool read_stack(__u64 address, __u64 *word)
{
	struct sample *s = current_sample();

	return s && unwind_read(&s->head.walk, address, word);
}

static __always_inline void walk_add(__u64 object, __u64 position)
{
	struct sample *s = current_sample();

	if (s)
		add_frame(s, object, position);
}

static __always_inline bool code_is_known(__u64 id)
{
	struct sample *s = current_sample();

	return s && code_was_sent(s, id);
}

__noinline int send_code(void)
{
	struct code_record *record = current_code();
	struct sample *s = current_sample();

	return s && record && send_code_record(s, record);
}

#include RUNTIME_FILE

/* Leaves STEP_UNSENT in the sample if the ring is full. */
static __always_inline int walk_stack(void)
{
	struct stack_walk *w = current_stack_walk();
	struct sample *s = current_sample();
	struct frames_mark start = {};

	if (!s || !w)
		return 0;

	struct walk *walk = &s->head.walk;
	struct runtime_file *runtime = bpf_map_lookup_elem(&runtime_files, &s->runtime_vma.file);

	if (!runtime)
		return 0;
	if (w->file != s->runtime_vma.file)
		w->runtime = *runtime;
	w->with_lines = s->with_lines;
	frames_mark(&start);
	take_turn(w, walk, &s->runtime_vma, s->phase.epoch);
	if (w->is_unsent) {
		s->step = STEP_UNSENT;
	} else if (walk->status == TRUNCATED_RUNTIME && w->missed_memory) {
		/* Names may lie in pages of a file that the process has never touched. */
		frames_rewind(&start);
		walk->status = WALK_DEFERRED;
		walk->declined = false;
		walk->lacks_generated_rule = true;
	}
	return 0;
}

DEFINE_RUNTIME_PROGRAMS(walk_stack)
