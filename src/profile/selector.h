/* What the user asked to see. Values of one option widen it; different options narrow it. */
#pragma once

#include "profile/group.h"

struct ns_selector {
	enum namespace_type type;
	uint64_t dev; /* 0 for any */
	uint32_t ino;
};

/* The options that take names. */
enum name_option {
	SELECT_CONTAINER,
	SELECT_POD,
	SELECT_KUBE_NAMESPACE,
	NAME_OPTIONS,
};

struct selector {
	string_vec cgroups; /* normalised paths */
	string_vec names[NAME_OPTIONS];
	string_vec excludes;
	VEC(struct ns_selector) namespaces;
	u64_vec pids;
	struct grouping grouping; /* which names --exclude means */
};

void selector_deinit(struct selector *selector);

/* Parses TYPE:[DEV:]INODE, or TYPE:[INODE] in brackets as readlink prints it. */
bool ns_selector_parse(struct ns_selector *ns, const char *text);

/* As on the command line, without the dashes. */
const char *selector_option_name(enum name_option option);

/* Appends it in words, each followed by a space. */
void selector_describe(const struct selector *selector, struct buffer *text);

bool selector_has_names(const struct selector *selector);
bool selector_is_empty(const struct selector *selector);

/* Whether one value of a name option, which may be a glob, matches. */
bool selector_name_matches(enum name_option option, const char *pattern,
			   const struct profile_context *context);

/* Replaces `name` with what a value of that option would be compared to; "" if nothing. */
void selector_name_of(enum name_option option, const struct profile_context *context,
		      struct buffer *name);

/* Judges by names and --exclude: the part that the kernel cannot. */
bool selector_accepts_names(const struct selector *selector, const struct profile_context *context);

/* True too if no --ns was given. */
bool selector_has_namespace(const struct selector *selector, const struct profile_context *context);

/* Whether the path lies in a cgroup that --cgroup gave. */
bool selector_has_cgroup(const struct selector *selector, const char *path);

/* True too if no --pid was given. */
bool selector_has_pid(const struct selector *selector, uint64_t pid);
