#include "process/memory.h"

#include <sys/uio.h>

#include "base/fs.h"
#include "bpf/abi/records.h"

#define MAX_PAGES 4096

void process_memory_run_open(struct job_call *call)
{
	int fd = fs_open(O_RDONLY, "/proc/%u/mem", cursor_u32(&call->request)), error = errno;

	message_add_fd(&call->answer, fd);
	message_add(&call->answer, error);
}

/* Returns how many bytes it read. */
static size_t read_task(pid_t task, uint64_t address, void *bytes, size_t size)
{
	struct iovec ours = { bytes, size }, theirs = { (void *)address, size };

	return MAX(process_vm_readv(task, &ours, 1, &theirs, 1, 0), 0);
}

void process_memory_run_read(struct job_call *call)
{
	pid_t task = (pid_t)cursor_u32(&call->request);
	struct buffer *pages = &call->answer.bytes;
	size_t size = MEMORY_READ_AHEAD * COPIED_PAGE_SIZE;

	vec_reserve(pages, size);
	pages->count = read_task(task, cursor_u64(&call->request), pages->items, size);
}

void process_memory_run_read_code(struct job_call *call)
{
	pid_t task = (pid_t)cursor_u32(&call->request);
	uint64_t address = cursor_u64(&call->request);

	for (uint64_t at = address - 8, word; at != address + 8; at += 8) {
		if (read_task(task, at, &word, sizeof(word)) != sizeof(word))
			word = 0;
		message_add(&call->answer, word);
	}
}

void process_memory_add_page(struct process_memory *memory, uint64_t address, const void *bytes)
{
	free(map_set(&memory->pages, address, mem_dup(bytes, COPIED_PAGE_SIZE)));
}

void process_memory_deinit(struct process_memory *memory)
{
	map_deinit_with(&memory->pages, free);
}

static const uint8_t *page_at(struct process_memory *memory, uint64_t address)
{
	const uint8_t *known = map_get(&memory->pages, address);

	if (known || memory->pages.count >= MAX_PAGES)
		return known;

	scoped_free uint8_t *page = mem_resize(NULL, 1, COPIED_PAGE_SIZE);
	ssize_t size = pread(memory->fd, page, COPIED_PAGE_SIZE, (off_t)address);

	memory->has_ended |= !size; /* an address that is not mapped gives an error instead */
	if (size != COPIED_PAGE_SIZE)
		return NULL;
	map_set(&memory->pages, address, page);
	return take_ptr(page);
}

bool process_memory_read(struct process_memory *memory, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t into = (address + done) % COPIED_PAGE_SIZE;
		const uint8_t *page = page_at(memory, address + done - into);

		if (!page)
			return false;
		part = MIN(size - done, COPIED_PAGE_SIZE - into);
		memcpy((char *)bytes + done, page + into, part);
	}
	return true;
}
