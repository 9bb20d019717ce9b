/* The same bytes as a layout, as the memory that a runtime's turn reads, and as names and lines. */
#include "process.h"
#include "runtimes/hotspot/hotspot.h"
#include "runtimes/replay.h"
#include "symbolize/codes.h"

#define RECORD_HEAD offsetof(struct code_record, bytes)

static bool is_raw(const uint8_t *data, size_t size)
{
	return size && (data[size - 1] & RAW_INPUT);
}

/*
 * Each word that is a small number becomes an address in the memory, so that pointers lead on.
 * That leaves no nulls and no counts, so it is not done for a raw input.
 */
static void make_pointers(void)
{
	for (size_t at = 0; at < SIZE; at += 8) {
		uint64_t word;

		memcpy(&word, process_bytes + at, 8);
		word += word < SIZE ? BASE : 0;
		memcpy(process_bytes + at, &word, 8);
	}
}

static void decode_records(uint32_t runtime, struct cursor records)
{
	static struct code_record head;
	scoped(message_deinit) struct message answer = {};

	while (cursor_copy(&records, &head, RECORD_HEAD)) {
		head.runtime = runtime;
		codes_decode(&head, &records, &answer);
	}
}

/* `is_flipped` starts the same frames in the other way, so that one seed serves for both. */
static void take_turn(uint32_t runtime, struct cursor bytes, bool is_flipped)
{
	const struct interpreter_ops *interpreter = runtime_by_id(runtime)->interpreter;
	struct runtime_replay replay = { .memory.fd = process_fd,
					 .stack.fd = process_fd,
					 .with_lines = true };
	struct unwind_state *state = &replay.walk.state;
	struct turn_start start;

	cursor_copy(&bytes, &start, sizeof(start));
	state->pc = BASE + start.pc;
	for (size_t r = 0; r < REGS; r++)
		state->regs[r] = BASE + start.regs[r];
	state->known = UINT32_MAX;
	state->interrupted = start.is_interrupted != is_flipped;
	replay.is_late = start.is_late;
	replay.walk.process = 1;
	replay.walk.thread_pointer = BASE + start.thread_pointer;
	replay.walk.vma = replay.vma = (struct vma){ .start = BASE, .end = BASE + SIZE, .file = 1 };
	replay.walk.vma.file = start.is_in_file || is_flipped;
	replay.runtime = (struct runtime_file){ runtime, .version = start.version,
						.segments[0].end = SIZE, .own_end = PAGE };
	cursor_copy(&bytes, replay.runtime.layout,
		    MIN(cursor_left(&bytes), sizeof(replay.runtime.layout)));
	interpreter->replay(&replay);
	assert(replay.frames.count <= MAX_STACK_FRAMES);
	decode_records(runtime, cursor_over(replay.codes.items, replay.codes.count));
	process_memory_deinit(&replay.memory);
	process_memory_deinit(&replay.stack);
	free(replay.frames.items);
	free(replay.codes.items);
}

static void decode(const struct interpreter_ops *interpreter, struct cursor bytes)
{
	scoped_memory memory = { .fd = process_fd };
	scoped_vec line_range_vec ranges = {};
	scoped_vec u32_vec ends = {};
	scoped_buffer name = {};
	scoped_buffer qualified = {};

	buffer_add(&name, bytes.base, MIN(bytes.size, MAX_CODE_NAME));
	if (interpreter->qualify)
		interpreter->qualify(name.items, "f", bytes.size % 4, &qualified);
	if (interpreter->tidy_source)
		interpreter->tidy_source(&name);
	if (interpreter->tidy_name)
		interpreter->tidy_name(&name);
	if (interpreter->read_lines)
		interpreter->read_lines(bytes.size % 32, bytes, 0, &ranges);
	if (interpreter->read_script)
		interpreter->read_script(&memory, &(struct script_ref){ 1, BASE + 1, 1 },
					 &(uint32_t){ 0 }, &ends);
}

static void read_jvm_tables(void)
{
	scoped_memory memory = { .fd = process_fd };

	hotspot_read_layout(&memory, BASE, &(struct runtime_file){});
	hotspot_read_flags(&memory, BASE, BASE + 8, &(struct hotspot_flags){});
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct runtime *runtime;

	process_load(data, size);
	if (!is_raw(data, size))
		make_pointers();
	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++) {
		if (!runtime->interpreter)
			continue;
		for (int is_flipped = 0; is_flipped <= 1; is_flipped++) {
			process_start(data, size);
			take_turn(id, cursor_over(data, size), is_flipped);
		}
		process_start(data, size);
		decode(runtime->interpreter, cursor_over(data, size));
		decode_records(id, cursor_over(data, size));
	}
	process_start(data, size);
	if (is_raw(data, size)) /* only a null ends a table */
		read_jvm_tables();
	return 0;
}
