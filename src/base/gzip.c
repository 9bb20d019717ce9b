#include "base/gzip.h"

#define ZLIB_CONST
#include <libdeflate.h>
#include <zlib.h>

#define GZIP_WINDOW (16 + MAX_WBITS)
#define LEVEL 5
#define STEP (256 * KIB)

static void *allocate(void *unused, uInt count, uInt size)
{
	return mem_resize(NULL, count, size);
}

static void release(void *unused, void *memory)
{
	free(memory);
}

/* libdeflate gives zlib's size in a third of the time, but cannot expand data of unknown size. */
void gzip_compress(const void *bytes, size_t size, struct buffer *out)
{
	struct libdeflate_compressor *compressor = mem_check(libdeflate_alloc_compressor(LEVEL));
	size_t most = libdeflate_gzip_compress_bound(compressor, size);

	vec_reserve(out, most + 1);
	out->count +=
		libdeflate_gzip_compress(compressor, bytes, size, out->items + out->count, most);
	out->items[out->count] = '\0';
	libdeflate_free_compressor(compressor);
}

/* One call of inflate(), with more input and more room. */
static int step(z_stream *stream, size_t *left, struct buffer *out)
{
	size_t offered = MIN(*left, STEP);

	vec_reserve(out, STEP + 1);
	stream->avail_in = offered;
	stream->next_out = (Bytef *)out->items + out->count;
	stream->avail_out = STEP;

	int status = inflate(stream, Z_NO_FLUSH);

	*left -= offered - stream->avail_in;
	out->count += STEP - stream->avail_out;
	out->items[out->count] = '\0';
	return status;
}

int gzip_expand(const void *bytes, size_t size, size_t limit, struct buffer *out, struct error *err)
{
	z_stream stream = { .next_in = bytes, .zalloc = allocate, .zfree = release };
	int status = inflateInit2(&stream, GZIP_WINDOW);

	while (status == Z_OK && out->count <= limit) {
		status = step(&stream, &size, out);
		if (status == Z_STREAM_END && size) /* files joined with cat */
			status = inflateReset(&stream);
	}
	inflateEnd(&stream);
	if (out->count > limit)
		return error_set(err, "it unpacks to more than the limit of %zu MiB", limit / MIB);
	if (status != Z_STREAM_END)
		return error_set(err, "its gzip data is %s",
				 status == Z_BUF_ERROR ? "cut short" : "damaged");
	return 0;
}
