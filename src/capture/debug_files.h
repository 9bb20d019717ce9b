/* Finds separate debug files: in the container, then on the host, then in --debug-dir. */
#pragma once

#include "capture/binary.h"

struct debug_search {
	struct worker *worker;
	int container_root; /* or -1 */
	uint64_t place;
	const string_vec *directories;
	const char *path; /* of the binary, in its container */
	const struct build_id *build_id;
};

/* Whether a debug file could add anything. */
bool binary_wants_debug_file(const struct binary *binary);

/* Fills in the binary's debug file and the one that dwz split off that. True if it added any. */
bool debug_files_find(const struct debug_search *search, struct binary *binary);

/* Takes a file on the host as the binary's debug file, if its build id agrees. */
bool debug_files_adopt(const struct debug_search *search, struct binary *binary, const char *path);
