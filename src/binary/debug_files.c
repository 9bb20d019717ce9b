#include "binary/debug_files.h"

#include "base/fs.h"
#include "base/host.h"
#include "base/log.h"
#include "base/text.h"

#define SYSTEM_DEBUG "/usr/lib/debug"

/* One file being looked for. */
struct quest {
	const struct debug_search *search;
	struct binary *binary;
	enum object_file role;
	const struct build_id *build_id;
	char hex[2 * MAX_BUILD_ID + 1];
	const char *link; /* a file's name or path; "" for none */
	char *directory;  /* that the link is relative to */
};

static bool wants_debug_file(const struct binary *binary)
{
	return !(binary->contents[OBJECT_MAIN].info.flags & OBJECT_DWARF) &&
	       binary->contents[OBJECT_DEBUG].fd < 0;
}

static bool try_path(struct quest *quest, int root, char *owned_path)
{
	scoped_free char *path = owned_path;
	scoped_fd fd = fs_open_in_root(root, "%s", path);
	struct content *content = &quest->binary->contents[quest->role];
	bool in_container = root == quest->search->container_root;
	unsigned int flags =
		(in_container ? CONTENT_COPY : 0) | (quest->build_id->size ? 0 : CONTENT_CRC);
	struct error err;

	if (fd < 0)
		return false;
	if (content_load(content, quest->search->worker, fd, flags, &err)) {
		log_warning("debug file %s is left out: %s", path, err.text);
		return false;
	}

	const struct object_info *own = &quest->binary->contents[OBJECT_MAIN].info;
	bool agrees = quest->build_id->size
			      ? build_id_equal(quest->build_id, &content->info.build_id)
			      : content->info.crc == own->debuglink_crc;
	/* A debuglink may have the binary's own name. dwz's file may hold nothing but strings. */
	bool adds = content->info.digest != own->digest &&
		    (quest->role == OBJECT_ALT ||
		     (content->info.flags & (OBJECT_SYMTAB | OBJECT_DWARF)));

	if (!agrees || !adds) {
		content_release(content);
		return false;
	}
	if (in_container && content->is_original)
		quest->binary->lender.place = quest->search->place;
	log_detail("%s: using debug file %s", quest->search->path, path);
	return true;
}

static bool try_build_id(struct quest *quest, int root, const char *directory)
{
	return quest->hex[0] && try_path(quest, root,
					 mem_printf("%s/.build-id/%.2s/%s.debug", directory,
						    quest->hex, quest->hex + 2));
}

/* The places that gdb looks in. */
static bool try_root(struct quest *quest, int root)
{
	const char *directory = quest->directory, *link = quest->link;

	if (root < 0)
		return false;
	if (try_build_id(quest, root, SYSTEM_DEBUG))
		return true;
	if (link[0] == '/')
		return try_path(quest, root, mem_strdup(link));
	return link[0] &&
	       (try_path(quest, root, mem_printf("%s/%s", directory, link)) ||
		try_path(quest, root, mem_printf("%s/.debug/%s", directory, link)) ||
		try_path(quest, root, mem_printf(SYSTEM_DEBUG "%s/%s", directory, link)));
}

/* A tree like /usr/lib/debug, a debuginfod cache, or just a heap of unstripped files. */
static bool try_directory(struct quest *quest, int root, const char *directory)
{
	const char *name = text_basename(quest->search->path), *link = text_basename(quest->link);
	const char *in_tree = text_after(quest->link, SYSTEM_DEBUG "/");

	return try_build_id(quest, root, directory) ||
	       (quest->hex[0] &&
		try_path(quest, root, mem_printf("%s/%s/debuginfo", directory, quest->hex))) ||
	       (in_tree && try_path(quest, root, mem_printf("%s/%s", directory, in_tree))) ||
	       (link[0] && (try_path(quest, root, mem_printf("%s/%s", directory, link)) ||
			    try_path(quest, root,
				     mem_printf("%s%s/%s", directory, quest->directory, link)))) ||
	       try_path(quest, root, mem_printf("%s/%s.debug", directory, name)) ||
	       try_path(quest, root, mem_printf("%s/%s", directory, name));
}

static bool find(const struct debug_search *search, struct binary *binary, enum object_file role,
		 const struct build_id *build_id, const char *link)
{
	const char *name = text_basename(search->path);
	scoped_free char *directory =
		mem_strndup(search->path, name - search->path - (name != search->path));
	struct quest quest = { search, binary, role, build_id, "", link, directory };
	scoped_fd own_root = fs_open(O_PATH | O_DIRECTORY, "/");
	scoped_fd host_root = host_open_root();

	if (!build_id->size && !link[0])
		return false;
	text_hex(quest.hex, build_id->bytes, build_id->size);
	if (try_root(&quest, search->container_root) || try_root(&quest, own_root) ||
	    try_root(&quest, host_root))
		return true;
	vec_for_each(given, search->directories)
		if (try_directory(&quest, own_root, *given))
			return true;
	return false;
}

/* What names the file that dwz split off, if that is still to be found; else NULL. */
static const struct object_info *link_to_missing_alt(const struct binary *binary)
{
	const struct content *contents = binary->contents;
	const struct object_info *info =
		&contents[contents[OBJECT_DEBUG].fd >= 0 ? OBJECT_DEBUG : OBJECT_MAIN].info;

	return contents[OBJECT_ALT].fd < 0 && info->alt_build_id.size ? info : NULL;
}

static bool find_alt(const struct debug_search *search, struct binary *binary)
{
	const struct object_info *link = link_to_missing_alt(binary);

	return link && find(search, binary, OBJECT_ALT, &link->alt_build_id, link->alt_path);
}

bool debug_files_find(const struct debug_search *search, struct binary *binary)
{
	bool added =
		wants_debug_file(binary) && find(search, binary, OBJECT_DEBUG, search->build_id,
						 binary->contents[OBJECT_MAIN].info.debuglink);

	return find_alt(search, binary) || added;
}

/* Its build id is NULL if nothing is missing. */
static struct quest next_download(const struct debug_search *search, struct binary *binary)
{
	const struct object_info *link = link_to_missing_alt(binary);
	struct quest quest = { .search = search,
			       .binary = binary,
			       .role = OBJECT_DEBUG,
			       .build_id = search->build_id };

	if (!wants_debug_file(binary)) {
		quest.role = OBJECT_ALT;
		quest.build_id = link ? &link->alt_build_id : NULL;
	}
	return quest;
}

void debug_files_request(const struct debug_search *search, struct binary *binary)
{
	const struct build_id *missing = next_download(search, binary).build_id;

	if (missing && !binary->fetch && !binary->contents[OBJECT_MAIN].info.go.table)
		binary->fetch = fetcher_request(search->fetcher, missing);
}

bool debug_files_collect(const struct debug_search *search, struct binary *binary)
{
	struct quest quest = next_download(search, binary);
	struct fetch *fetch = take_ptr(binary->fetch);
	scoped_fd root = fs_open(O_PATH | O_DIRECTORY, "/");
	bool added = fetch->path && quest.build_id && try_path(&quest, root, take_ptr(fetch->path));

	fetcher_discard(search->fetcher, fetch);
	if (added && !find_alt(search, binary))
		debug_files_request(search, binary);
	return added;
}
