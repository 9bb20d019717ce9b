#include "process/memory.h"

#include <string.h>
#include <sys/uio.h>

#include "base/mem.h"
#include "shared.h"

#define MAX_REMOTE_PAGES 4096

void remote_deinit(struct remote *remote)
{
	map_deinit_with(&remote->pages, free);
}

static const uint8_t *remote_page(struct remote *remote, uint64_t address)
{
	const uint8_t *known = map_get(&remote->pages, address);

	if (known || !remote->task || remote->pages.count >= MAX_REMOTE_PAGES)
		return known;

	scoped_free uint8_t *page = mem_resize(NULL, 1, COPIED_PAGE_SIZE);
	struct iovec ours = { page, COPIED_PAGE_SIZE },
		     theirs = { (void *)address, COPIED_PAGE_SIZE };

	if (process_vm_readv(remote->task, &ours, 1, &theirs, 1, 0) != COPIED_PAGE_SIZE)
		return NULL;
	map_set(&remote->pages, address, page);
	return take_ptr(page);
}

bool remote_read(struct remote *remote, uint64_t address, void *bytes, size_t size)
{
	for (size_t done = 0, part; done < size; done += part) {
		size_t into = (address + done) % COPIED_PAGE_SIZE;
		const uint8_t *page = remote_page(remote, address + done - into);

		if (!page)
			return false;
		part = MIN(size - done, COPIED_PAGE_SIZE - into);
		memcpy((char *)bytes + done, page + into, part);
	}
	return true;
}
