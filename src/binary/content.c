#include "binary/content.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "process/sideband_record.h"

/* It cannot grow, so the worker can fill no more memory than the file's size. */
static int create_snapshot(off_t size)
{
	scoped_fd fd = memfd_create("ctrprof-snapshot", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, size) || fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK))
		return -1;
	return take_fd(&fd);
}

static bool seal_snapshot(int fd, size_t *memory)
{
	struct stat st;

	if (fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | F_SEAL_SEAL) || fstat(fd, &st))
		return false;
	*memory = st.st_blocks * 512;
	return true;
}

bool content_is_intact(struct content *content)
{
	char page[COPIED_PAGE_SIZE];
	struct build_id build_id;
	struct stat now;

	if (!content->is_original)
		return true;
	if (fstat(content->fd, &now) || now.st_size != content->stamp.st_size)
		return false;
	if (!memcmp(&now.st_mtim, &content->stamp.st_mtim, sizeof(now.st_mtim)))
		return true;

	/* It may only have been touched. */
	ssize_t size = pread(content->fd, page, sizeof(page), 0);

	build_id_from_page(page, MAX(size, 0), &build_id);
	return build_id_equal(&build_id, &content->info.build_id);
}

int content_load(struct content *content, struct worker *worker, int fd, unsigned int flags,
		 struct error *err)
{
	struct content loaded = { .fd = fd, .is_original = true };

	*content = NO_CONTENT;
	if (fstat(fd, &loaded.stamp))
		return error_errno(err, "read its size");

	scoped_fd snapshot = flags & CONTENT_COPY ? create_snapshot(loaded.stamp.st_size) : -1;

	if (worker_inspect(worker, fd, snapshot, flags & CONTENT_CRC, &loaded.info, err))
		return -1;
	if (!(loaded.info.flags & OBJECT_ELF))
		return 0;
	if (!content_is_intact(&loaded)) {
		errno = ESTALE;
		return error_errno(err, "it was rewritten while it was read");
	}

	if ((loaded.info.flags & OBJECT_COPIED) && seal_snapshot(snapshot, &loaded.memory)) {
		loaded.fd = take_fd(&snapshot);
		loaded.is_original = false;
	} else if ((loaded.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0) {
		return error_errno(err, "keep it open");
	}
	*content = loaded;
	return 0;
}

void content_release(struct content *content)
{
	fd_close(&content->fd);
	*content = NO_CONTENT;
}
