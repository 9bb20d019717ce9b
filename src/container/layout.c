#include "container/layout.h"

#include "base/fs.h"
#include "base/text.h"

#define HEX_DIGITS "0123456789abcdef"
#define UUID_LENGTH 36

/* What may stand before an id. conmon's cgroups match none: "conmon-" is no part of an id. */
static const struct {
	const char *prefix, *runtime;
} id_prefixes[] = {
	{ "", NULL },
	{ "docker-", "docker" },
	{ "cri-containerd-", "containerd" },
	{ "nerdctl-", "containerd" },
	{ "crio-", "cri-o" },
	{ "libpod-", "podman" },
	{ "libpod-payload-", "podman" },
};

static bool is_id(const char *text)
{
	return text && strspn(text, HEX_DIGITS) == CONTAINER_ID_LENGTH &&
	       !text[CONTAINER_ID_LENGTH];
}

static bool parse_id(char *part, const char *parent, struct layout *layout)
{
	char *mismatch = strstr(part, ".slice:"), *colon = strrchr(part, ':');

	/* "POD.slice:cri-containerd:ID": a systemd name that a cgroupfs driver took literally. */
	if (mismatch && colon != strchr(mismatch, ':')) {
		part = strchr(mismatch, ':') + 1;
		*colon = '-';
	}
	for (size_t i = 0; i < ARRAY_SIZE(id_prefixes); i++) {
		const char *id = text_after(part, id_prefixes[i].prefix);

		if (is_id(id)) {
			memcpy(layout->id, id, sizeof(layout->id));
			layout->runtime = id_prefixes[i].runtime
						  ?: strcmp(parent, "docker") ? NULL
									      : "docker";
			return true;
		}
	}
	return false;
}

/* systemd writes a unit name's other bytes as \xNN. */
static void copy_unescaped(struct layout *layout, const char *from)
{
	for (size_t to = 0; *from && to < sizeof(layout->name) - 1; to++) {
		if (text_after(from, "\\x") && strspn(from + 2, HEX_DIGITS) >= 2) {
			layout->name[to] = (char)strtoul((char[]){ from[2], from[3], 0 }, NULL, 16);
			from += 4;
		} else {
			layout->name[to] = *from++;
		}
	}
}

static bool parse_name(char *part, const char *parent, bool is_scope, struct layout *layout)
{
	bool is_machine = !strcmp(parent, "machine.slice");
	const char *name;

	if ((name = text_after(part, "lxc.payload.")) ||
	    (!strcmp(parent, "lxc") && (name = part))) {
		layout->runtime = "lxc";
	} else if ((text_cut_suffix(part, ".service") &&
		    (name = text_after(part, "systemd-nspawn@"))) ||
		   (is_scope && is_machine && (name = text_after(part, "machine-")))) {
		layout->runtime = text_after(name, "qemu\\x2d") ? "libvirt" : "nspawn";
	} else {
		return false;
	}
	copy_unescaped(layout, name);
	return layout->name[0];
}

/* ALLOCATION.TASK, named as Nomad's own output shortens it. */
static bool parse_nomad(const char *part, struct layout *layout)
{
	if (strspn(part, HEX_DIGITS "-") != UUID_LENGTH || part[UUID_LENGTH] != '.' ||
	    !part[UUID_LENGTH + 1])
		return false;
	snprintf(layout->name, sizeof(layout->name), "%s-%.8s", part + UUID_LENGTH + 1, part);
	layout->runtime = "nomad";
	return true;
}

bool layout_parse(const char *path, struct layout *layout)
{
	scoped_free char *copy = mem_strdup(path);
	const char *parent = "";
	bool in_nomad = false;

	*layout = (struct layout){};
	for (char *rest = copy, *part; (part = strsep(&rest, "/")); parent = part) {
		struct layout found = { .length = part - copy + strlen(part) };
		bool is_scope = text_cut_suffix(part, ".scope");

		if (parse_id(part, parent, &found) || (in_nomad && parse_nomad(part, &found)) ||
		    parse_name(part, parent, is_scope, &found))
			*layout = found;
		in_nomad |= !strcmp(part, "nomad") || !strcmp(part, "nomad.slice");
	}
	return layout->length;
}

/* systemd puts every task in some unit, so a path that is no unit was somebody's choice. */
static int rank(const char *path)
{
	struct layout layout;

	if (layout_parse(path, &layout))
		return 3;
	if (text_ends_with(path, ".scope") || text_ends_with(path, ".service") ||
	    text_ends_with(path, ".slice"))
		return 1;
	return path[1] ? 2 : 0;
}

int layout_choose(const char *const *paths, int count)
{
	int best = -1;

	for (int i = 0; i < count; i++) {
		if (!paths[i] || (best >= 0 && fs_path_within(paths[best], paths[i])))
			continue;
		if (best < 0 || fs_path_within(paths[i], paths[best]) ||
		    rank(paths[i]) > rank(paths[best]))
			best = i;
	}
	return best;
}

/* A static pod's uid is a hash with no dashes. systemd's names have underscores for dashes. */
char *layout_pod_uid(const char *path)
{
	const size_t hash_length = 32;
	char *uid = NULL;

	for (const char *at = path; (at = strstr(at, "pod"));) {
		size_t length = strspn(at += strlen("pod"), HEX_DIGITS "-_");

		if (length != UUID_LENGTH && length != hash_length)
			continue;
		free(uid);
		uid = mem_strndup(at, length);
	}
	for (char *underscore = uid; underscore && (underscore = strchr(underscore, '_'));)
		*underscore = '-';
	return uid;
}

char *layout_systemd_twin(const char *path, const char **container_id)
{
	scoped_buffer twin = {};
	scoped_buffer slice = {};

	*container_id = NULL;
	if (!fs_path_within(path, "/kubepods"))
		return NULL;
	for (const char *part = path + 1; *part; part += *part == '/') {
		size_t length = strcspn(part, "/");

		if (is_id(part)) {
			*container_id = part;
			break;
		}
		/* A slice's name repeats its parents', joined by dashes; its own become
		 * underscores. */
		buffer_add(&slice, "-", slice.count > 0);
		for (; length; length--, part++)
			buffer_add(&slice, *part == '-' ? "_" : part, 1);
		buffer_printf(&twin, "/%s.slice", slice.items);
	}
	return take_ptr(twin.items);
}
