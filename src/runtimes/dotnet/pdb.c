#include "runtimes/dotnet/pdb.h"

#include <sys/stat.h>

#include "bpf/abi/records.h"

#define MAX_PATH_SIZE 512

enum {
	DOCUMENT_NAME = 0,
	LINES_DOCUMENT = 0,
	LINES_POINTS = 1,
};

void pdb_read(struct pdb *pdb, int fd, const struct image *image)
{
	uint8_t page[COPIED_PAGE_SIZE] = {}, ours[PDB_GUID_SIZE], theirs[PDB_GUID_SIZE];
	struct stat st;

	*pdb = (struct pdb){ .bytes.fd = -1 };
	if (fd < 0 || fstat(fd, &st) || (uint64_t)st.st_size > MAX_PDB_SIZE)
		return;
	for (off_t at = 0; at < st.st_size && pread(fd, page, sizeof(page), at) > 0;
	     at += sizeof(page))
		process_memory_add_page(&pdb->bytes, at, page);
	if (!metadata_open(&pdb->metadata, &pdb->bytes, 0) || !image_pdb_guid(image, ours) ||
	    !process_memory_read(&pdb->bytes, pdb->metadata.pdb, theirs, sizeof(theirs)) ||
	    memcmp(ours, theirs, sizeof(ours)) != 0)
		pdb_deinit(pdb);
}

void pdb_deinit(struct pdb *pdb)
{
	process_memory_deinit(&pdb->bytes);
	*pdb = (struct pdb){ .bytes.fd = -1 };
}

/* Returns where the blob ends, and leaves its start in *at. One that overruns the PDB is empty. */
static uint64_t open_blob(const struct metadata *metadata, uint32_t index, uint64_t *at)
{
	*at = metadata->blobs + index;

	uint32_t size = metadata_number(metadata->memory, at);
	uint8_t last;

	return process_memory_read(metadata->memory, *at + size - 1, &last, 1) ? *at + size : *at;
}

/* The sign is in the lowest bit, and extends from the highest that its size has. */
static int32_t read_signed(struct process_memory *memory, uint64_t *at)
{
	uint64_t start = *at;
	uint32_t number = metadata_number(memory, at);
	int bits = *at - start == 1 ? 6 : *at - start == 2 ? 13 : 28;

	return (int32_t)(number >> 1) - (number & 1 ? 1 << bits : 0);
}

/* A separator, and the blob of each part. A path of Windows gets slashes too. */
static void add_document_name(const struct metadata *metadata, uint32_t document,
			      struct buffer *file)
{
	uint64_t at, end = open_blob(
			     metadata,
			     metadata_cell(metadata, TABLE_DOCUMENT, document, DOCUMENT_NAME), &at);
	bool has_separator = memory_number(metadata->memory, at++, 1);
	size_t most = file->count + MAX_PATH_SIZE;

	for (size_t i = 0; at < end && i < MAX_PATH_SIZE && file->count < most; i++) {
		uint64_t part, part_end = open_blob(metadata,
						    metadata_number(metadata->memory, &at), &part);

		buffer_add_string(file, i && has_separator ? "/" : "");
		memory_add_string(metadata->memory, part, MIN(part_end - part, MAX_PATH_SIZE),
				  file);
	}
}

uint32_t pdb_find_line(const struct pdb *pdb, uint32_t method, uint32_t il_offset,
		       struct buffer *file)
{
	const struct metadata *metadata = &pdb->metadata;
	struct process_memory *memory = metadata->memory;
	uint32_t blob = metadata_cell(metadata, TABLE_METHOD_LINES, method, LINES_POINTS);
	uint32_t document = metadata_cell(metadata, TABLE_METHOD_LINES, method, LINES_DOCUMENT);
	uint32_t offset = 0, line = 0, line_document = 0;

	if (!blob)
		return 0;

	uint64_t at, end = open_blob(metadata, blob, &at);

	metadata_number(memory, &at); /* its local variables */
	document = document ?: metadata_number(memory, &at);
	for (bool is_first = true; at < end; is_first = false) {
		uint32_t step = metadata_number(memory, &at);

		if (!step && !is_first) {
			document = metadata_number(memory, &at);
			continue;
		}
		offset += step;
		if (offset > il_offset && line)
			break;

		uint32_t lines = metadata_number(memory, &at),
			 columns = metadata_number(memory, &at);

		/* With neither, it is code that the compiler has added, and counts for the line
		 * before. */
		if (!lines && !columns)
			continue;
		line += line ? (uint32_t)read_signed(memory, &at) : metadata_number(memory, &at);
		line_document = document;
		metadata_number(memory, &at); /* its column */
	}
	if (line)
		add_document_name(metadata, line_document, file);
	return line;
}
