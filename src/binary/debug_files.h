/* Finds separate debug files: in the container, then on the host, then in --debug-dir. */
#pragma once

#include "binary/binary.h"
#include "binary/fetch.h"

struct debug_search {
	struct worker *worker;
	struct fetcher *fetcher;
	int container_root; /* or -1 */
	uint64_t place;
	const string_vec *directories;
	const char *path; /* of the binary, in its container */
	const struct build_id *build_id;
};

/* Fills in the binary's debug file and the one that dwz split off that. True if it added any. */
bool debug_files_find(const struct debug_search *search, struct binary *binary);

/* Asks debuginfod for the next of those two that is missing, and sets binary->fetch if it did. */
void debug_files_request(const struct debug_search *search, struct binary *binary);

/* Ends binary->fetch, which is done, and may request the next. True if it added a file. */
bool debug_files_collect(const struct debug_search *search, struct binary *binary);
