#include "cli/output.h"

#include <sys/stat.h>

#include "base/fs.h"
#include "base/text.h"

/* With no name until it is complete, not even kill -9 leaves half a file. */
static int open_temporary(struct output *output, const struct stat *old)
{
	int length = (int)(text_basename(output->path) - output->path);
	int fd = open(length ? strndupa(output->path, length) : ".",
		      O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

	output->temporary = mem_printf("%.*s.ctrprof-%d.tmp", length, output->path, getpid());
	if (fd < 0 && errno == EOPNOTSUPP) {
		fd = open(output->temporary, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
		output->is_linked = fd >= 0;
	}
	/* Only root can give the new file to the old one's owner; anyone can keep its mode. */
	if (fd >= 0 && old && (!fchown(fd, old->st_uid, old->st_gid) || errno == EPERM))
		fchmod(fd, old->st_mode & 0777);
	return fd;
}

int output_open(struct output *output, const char *path, struct error *err)
{
	struct statx more;
	struct stat st;

	*output = (struct output){ .stream = stdout };
	if (!path || !strcmp(path, "-"))
		return 0;

	bool exists = !stat(path, &st);
	bool in_place = exists ? !S_ISREG(st.st_mode) || text_after(path, "/dev/std") ||
					 text_after(path, "/dev/fd/")
			       : errno != ENOENT;

	/* A file that is itself a mount point cannot be replaced, and half of one is not wanted. */
	if (exists && !in_place && !statx(AT_FDCWD, path, 0, 0, &more) &&
	    (more.stx_attributes & STATX_ATTR_MOUNT_ROOT)) {
		error_format(err, 0, "cannot replace %s, which is a mount point", path);
		error_hint(err, "mount its directory instead, or redirect stdout to it");
		return -1;
	}
	/* A symlink is followed, not replaced. */
	output->path = (in_place ? NULL : realpath(path, NULL)) ?: mem_strdup(path);

	int fd = in_place ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
			  : open_temporary(output, exists ? &st : NULL);

	output->stream = fd >= 0 ? fdopen(fd, "w") : NULL;
	return output->stream ? 0 : error_errno(err, "cannot write to %s", path);
}

static int put_in_place(struct output *output)
{
	int fd = fileno(output->stream);
	scoped_free char *self = mem_printf("/proc/self/fd/%d", fd);

	if (fsync(fd))
		return -1;
	if (!output->is_linked &&
	    linkat(AT_FDCWD, self, AT_FDCWD, output->temporary, AT_SYMLINK_FOLLOW))
		return -1;
	output->is_linked = rename(output->temporary, output->path) != 0;
	return output->is_linked ? -1 : 0;
}

int output_commit(struct output *output, struct error *err)
{
	/* If the last write was not the one that failed, errno may be anything: write again. */
	if (ferror(output->stream))
		fputc('\n', output->stream);

	bool failed = fflush(output->stream) || ferror(output->stream);

	if (failed && errno == EPIPE)
		return 0;
	if (failed || (output->temporary && put_in_place(output)))
		return error_errno(err, "cannot write to %s", output->path ?: "standard output");
	return 0;
}

int output_make_safe(struct output *output, struct error *err)
{
	scoped_free char *directory =
		output->temporary
			? mem_printf("%.*s.", (int)(text_basename(output->path) - output->path),
				     output->path)
			: NULL;
	scoped_fd renamed_in = directory ? fs_open(O_RDONLY, "%s", directory) : -1;

	if (ferror(output->stream))
		return error_set(err, "the output was not read to its end, so nothing is drained");
	/* A pipe or a terminal cannot be synced, and has taken the data. */
	if (fsync(directory ? renamed_in : fileno(output->stream)) && errno != EINVAL &&
	    errno != EROFS)
		return error_errno(err, "the output could not be synced, so nothing is drained");
	return 0;
}

void output_discard(struct output *output)
{
	if (output->path && output->stream)
		fclose(output->stream);
	if (output->is_linked)
		unlink(output->temporary);
	free(output->temporary);
	free(output->path);
	*output = (struct output){};
}

int output_check_binary(const char *path, struct error *err)
{
	if ((!path || !strcmp(path, "-")) && isatty(STDOUT_FILENO))
		return error_set(
			err, "a recording is not text: give a file with -o, such as -o node.pb.gz");
	return 0;
}
