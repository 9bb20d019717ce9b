/* The same bytes as a layout, as the memory that a runtime's turn reads, and as names and lines. */
#include <sys/mman.h>

#include "base/cleanup.h"
#include "fuzz.h"
#include "runtimes/replay.h"
#include "runtimes/runtime.h"

#define BASE 0x10000
#define SIZE 0x10000

/* Each word that is a small number becomes an address in the memory, so that pointers lead on. */
static int make_memory(const uint8_t *data, size_t size)
{
	static uint64_t words[SIZE / 8];
	int fd = memfd_create("memory", 0);

	memset(words, 0, sizeof(words));
	memcpy(words, data, MIN(size, sizeof(words)));
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] += words[i] < SIZE ? BASE : 0;
	assert(pwrite(fd, words, SIZE, BASE) == SIZE);
	return fd;
}

static void take_turn(const struct interpreter_ops *interpreter, struct cursor bytes, int memory)
{
	struct runtime_replay replay = { .memory.fd = memory,
					 .stack.fd = memory,
					 .with_lines = true };
	struct unwind_state *state = &replay.walk.state;

	state->pc = BASE + cursor_u16(&bytes);
	for (size_t r = 0; r < REGS; r++)
		state->regs[r] = BASE + cursor_u16(&bytes);
	state->known = UINT32_MAX;
	state->interrupted = cursor_u8(&bytes) & 1;
	replay.is_late = cursor_u8(&bytes) & 1;
	replay.walk.thread_pointer = BASE + cursor_u16(&bytes);
	replay.vma = (struct vma){ .start = BASE, .end = BASE + SIZE };
	replay.runtime.segments[0].end = SIZE;
	cursor_copy(&bytes, replay.runtime.layout,
		    MIN(cursor_left(&bytes), sizeof(replay.runtime.layout)));
	interpreter->replay(&replay);
	assert(replay.frames.count <= MAX_STACK_FRAMES);
	if (interpreter->read_layout)
		interpreter->read_layout(&replay.memory, BASE, &replay.runtime);
	process_memory_deinit(&replay.memory);
	process_memory_deinit(&replay.stack);
	free(replay.frames.items);
	free(replay.codes.items);
}

static void decode(const struct interpreter_ops *interpreter, struct cursor bytes, int fd)
{
	scoped_memory memory = { .fd = fd };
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

/* The memory is the file of lines too. */
static void look_up(const struct jit_ops *jit, struct cursor bytes, int fd)
{
	scoped_memory memory = { .fd = fd };
	struct code_query query = { &memory, 8 + bytes.size % 3, true, .companion = fd };

	query.address = BASE + cursor_u16(&bytes);
	for (size_t i = 0; i < 3; i++) {
		struct code_answer answer = {};

		query.file_start = i == 2 ? BASE : 0;
		jit->look_up(&query, &answer);
		query.companion_of = answer.wants_companion_of;
		free(answer.name.items);
		free(answer.file.items);
	}
	if (query.kept)
		jit->forget(query.kept);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd memory = make_memory(data, size);
	const struct runtime *runtime;

	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++) {
		if (runtime->jit && runtime->jit->look_up)
			look_up(runtime->jit, cursor_over(data, size), memory);
		if (runtime->interpreter) {
			take_turn(runtime->interpreter, cursor_over(data, size), memory);
			decode(runtime->interpreter, cursor_over(data, size), memory);
		}
	}
	return 0;
}
