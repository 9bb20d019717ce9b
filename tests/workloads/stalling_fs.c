/*
 * stalling_fs FILE FLAG MOUNT-POINT: serves FILE as /job. While the file FLAG exists, the requests
 * that it names get no answer: "all", or only "flush", which every close() sends.
 */
#define FUSE_USE_VERSION 31

#include <errno.h>
#include <fuse.h>
#include <string.h>
#include <unistd.h>

static const char *flag;
static int backing;

static int stalls(const char *request)
{
	char named[16] = "";
	int fd = open(flag, O_RDONLY);
	ssize_t got = read(fd, named, sizeof(named) - 1);

	close(fd);
	return got > 0 && (strstr(named, "all") || strstr(named, request));
}

static int answer(const char *request)
{
	while (stalls(request))
		usleep(50000);
	return 0;
}

static int get_attributes(const char *path, struct stat *st, struct fuse_file_info *file)
{
	answer("getattr");
	fstat(backing, st);
	if (!strcmp(path, "/"))
		st->st_mode = S_IFDIR | 0755;
	return strcmp(path, "/") != 0 && strcmp(path, "/job") != 0 ? -ENOENT : 0;
}

/* The running program keeps its pages, and so runs on while the server stalls. */
static int open_file(const char *path, struct fuse_file_info *file)
{
	file->keep_cache = 1;
	return answer("open");
}

static int read_file(const char *path, char *bytes, size_t size, off_t at,
		     struct fuse_file_info *file)
{
	answer("read");
	return (int)pread(backing, bytes, size, at);
}

static int flush_file(const char *path, struct fuse_file_info *file)
{
	return answer("flush");
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.getattr = get_attributes, .open = open_file, .read = read_file, .flush = flush_file
	};

	if (argc != 4)
		return 2;
	backing = open(argv[1], O_RDONLY);
	flag = argv[2];
	return fuse_main(
		5, ((char *[]){ argv[0], "-f", "-o", "allow_other,max_threads=64", argv[3], NULL }),
		&operations, NULL);
}
