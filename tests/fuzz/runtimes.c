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

	buffer_add(&name, bytes.base, MIN(bytes.size, MAX_CODE_NAME));
	interpreter->tidy_name(&name);
	if (interpreter->read_lines)
		interpreter->read_lines(bytes.size % 32, bytes, 0, &ranges);
	if (interpreter->read_script)
		interpreter->read_script(&memory, &(struct script_ref){ 1, BASE + 1, 1 },
					 &(uint32_t){ 0 }, &ends);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd memory = make_memory(data, size);
	const struct runtime *runtime;

	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++) {
		if (runtime->interpreter && runtime->interpreter->style == RUNTIME_ON_STACK) {
			take_turn(runtime->interpreter, cursor_over(data, size), memory);
			decode(runtime->interpreter, cursor_over(data, size), memory);
		}
	}
	return 0;
}
