#include "profile/input.h"

#include <iconv.h>
#include <sys/stat.h>

#include "base/fs.h"
#include "base/gzip.h"
#include "base/log.h"
#include "base/text.h"
#include "profile/pprof.h"

static void replace(struct buffer *bytes, struct buffer *with)
{
	free(bytes->items);
	*bytes = *with;
	*with = (struct buffer){};
}

/* What PowerShell's ">" and Notepad's "Unicode" write. */
static int convert_utf16(struct buffer *bytes, struct error *err)
{
	iconv_t converter = iconv_open("UTF-8", "UTF-16");
	scoped_buffer text = {};

	if (converter == (iconv_t)-1)
		return error_set(err, "it is UTF-16: save it as UTF-8");
	vec_reserve(&text, 2 * bytes->count);

	char *from = bytes->items, *to = text.items;
	size_t left = bytes->count, room = text.capacity - 1;
	size_t failed = iconv(converter, &from, &left, &to, &room);

	iconv_close(converter);
	if (failed)
		return error_set(err, "it is damaged UTF-16 text");
	*to = '\0';
	text.count = to - text.items;
	replace(bytes, &text);
	return 0;
}

static int read_bytes(int fd, struct buffer *bytes, struct error *err)
{
	scoped_buffer unpacked = {};
	struct stat st;

	errno = EFBIG;
	if ((!fstat(fd, &st) && (uint64_t)st.st_size > MAX_INPUT_SIZE) ||
	    fs_read_fd(fd, MAX_INPUT_SIZE, bytes))
		return errno == EFBIG ? error_set(err, "it is larger than the limit of %lu MiB",
						  MAX_INPUT_SIZE / MIB)
				      : error_set(err, "%s", strerror(errno));
	/* Twice is what `gzip recording.pb.gz` makes. */
	for (int layers = 0; layers < 2 && text_after(bytes->items, GZIP_MAGIC); layers++) {
		if (gzip_expand(bytes->items, bytes->count, MAX_INPUT_SIZE, &unpacked, err))
			return -1;
		replace(bytes, &unpacked);
	}
	if (text_after(bytes->items, "\xff\xfe") || text_after(bytes->items, "\xfe\xff"))
		return convert_utf16(bytes, err);
	return 0;
}

struct profile *input_read(int fd, const char *name, struct error *err)
{
	scoped_buffer bytes = {};

	if (read_bytes(fd, &bytes, err))
		return NULL;
	if (!bytes.count)
		log_warning("%s is empty", name);
	/* Every pprof file has a zero byte, the length of its first string, and no text has. */
	if (memchr(bytes.items, 0, bytes.count))
		return pprof_read(bytes.items, bytes.count, name, err);

	struct profile *profile =
		folded_read((char *)text_after(bytes.items, "\xef\xbb\xbf") ?: bytes.items, err);

	if (profile && profile->layout == TEXT_BARE)
		log_note("%s is taken to be another tool's: all its frames are functions", name);
	if (profile && profile->decimals)
		log_note("%s has counts with fractions: all counts are multiplied by 1%0*d", name,
			 (int)profile->decimals, 0);
	return profile;
}
