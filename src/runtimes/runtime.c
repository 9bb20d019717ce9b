#include "runtimes/runtime.h"

#include <poll.h>

#include "base/text.h"
#include "elf/elf_file.h"
#include "profile/profile.h"

uint32_t runtime_owning(const char *path)
{
	const struct runtime *runtime;

	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++)
		if (runtime->owns_file && runtime->owns_file(text_basename(path)))
			return id;
	return 0;
}

const char *runtime_frame_type(const char *path)
{
	const struct runtime *runtime;

	for (uint32_t id = 1; path && (runtime = runtime_by_id(id)); id++)
		if (runtime->frame_type &&
		    !strcmp(path, runtime->interpreter ? runtime->interpreter->path
						       : PATH_OF_COMPILED_METHODS))
			return runtime->frame_type;
	return NULL;
}

const struct interpreter_ops *runtime_interpreter(const struct runtime_file *file)
{
	const struct runtime *runtime =
		file && file->is_supported ? runtime_by_id(file->runtime) : NULL;

	return runtime ? runtime->interpreter : NULL;
}

static void add_segments(const struct elf_file *elf, uint64_t globals, struct runtime_file *file)
{
	size_t count = 0;

	vec_for_each(segment, &elf->segments)
		if (elf_segment_is_code(segment) && count < MAX_CODE_SEGMENTS)
			file->segments[count++] = (struct code_segment){
				segment->p_offset, segment->p_offset + segment->p_filesz,
				globals - (segment->p_vaddr - segment->p_offset)
			};
}

bool runtime_detect(int fd, struct runtime_file *file)
{
	scoped_elf_file elf = {};
	const struct runtime *runtime;
	uint64_t globals = 0;

	if (!elf_file_open(&elf, fd))
		return false;
	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++) {
		if (runtime->detect && runtime->detect(&elf, file, &globals)) {
			file->runtime = id;
			file->is_supported = globals != 0;
			add_segments(&elf, globals, file);
			return true;
		}
	}
	return false;
}

struct jit_name runtime_split_jit_name(const char *symbol)
{
	const struct runtime *runtime;

	for (uint32_t id = 1; (runtime = runtime_by_id(id)); id++) {
		struct jit_name name = {};

		if (runtime->jit && runtime->jit->split_name &&
		    runtime->jit->split_name(symbol, &name))
			return name;
	}
	return (struct jit_name){ .function_length = strlen(symbol) };
}

bool jit_process_is_alive(const struct jit_process *process)
{
	return process->pidfd >= 0 && !poll(&(struct pollfd){ process->pidfd, POLLIN, 0 }, 1, 0);
}
