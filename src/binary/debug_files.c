#include "binary/debug_files.h"

#include <sys/stat.h>
#include <zlib.h>

#include "base/fs.h"
#include "base/hash.h"
#include "base/host.h"
#include "base/log.h"
#include "binary/debug_paths.h"
#include "binary/fetch.h"
#include "elf/split_unit.h"
#include "sandbox/box.h"

#define IDLE_TIME (120 * SECOND)
#define CRC_BLOCK (256 * KIB)

enum scope {
	SCOPE_CONTAINER,
	SCOPE_HOST,
	SCOPE_DOWNLOAD,
};

enum role {
	ROLE_DEBUG,
	ROLE_ALT,
	ROLE_SPLIT,
};

/* What a search is for. */
struct target {
	enum role role;
	struct split_ref unit; /* for ROLE_SPLIT. With no id, any package will do */
};

/* The search for one file in one scope. It tries each path in turn until a file there agrees. */
struct debug_search {
	struct debug_files *debug;
	enum scope scope;
	enum role role;
	struct process_ref process;
	struct debug_wanted wanted; /* its strings are owned */
	uint32_t wanted_crc;
	uint64_t wanted_unit;
	uint32_t next_path;
	struct job job;
	struct opened opened; /* while its checksum is taken, or its units are looked at */
	char *path;	      /* of that, or of the download */
	uint64_t candidate;   /* a file's id, or 0 */
	bool is_found, is_exhausted;
	struct backoff retry;
	uint64_t last_used;
};

struct debug_files {
	struct debug_files_options options;
	struct fetcher fetcher;
	struct map searches;
};

/* ---- In the helpers ---- */

static uint64_t host_file_id(int fd)
{
	struct stat st = {};

	fstat(fd, &st);
	return id_mix(id_mix(id_mix(id_mix(0, st.st_dev), st.st_ino), st.st_size),
		      st.st_mtim.tv_sec * SECOND + st.st_mtim.tv_nsec);
}

/* Answers with the first that opens, from `next` on: the index after it, its path, and the file. */
static void open_first(struct job_call *call, const debug_path_vec *paths, uint32_t next,
		       bool in_container)
{
	while (next < paths->count) {
		const struct debug_path *path = &paths->items[next++];
		scoped_fd fd = debug_path_open(path);
		struct file_probe probe = {};

		if (fd < 0 || (in_container && !opened_probe(fd, &probe)))
			continue;
		message_add(&call->answer, next);
		buffer_add_string(&call->answer.bytes, path->directory ?: "");
		message_add_string(&call->answer, path->rest);
		opened_add_to_answer(&call->answer, fd,
				     (struct opened){ .id = probe.file ?: host_file_id(fd),
						      .proof = PROOF_KERNEL,
						      .is_boxed = in_container });
		return;
	}
}

static void run_open(struct job_call *call)
{
	struct cursor *request = &call->request;
	enum scope scope = cursor_u32(request);
	uint32_t next = cursor_u32(request);
	scoped(debug_paths_deinit) debug_path_vec paths = {};
	scoped_fd root = -1;
	scoped_fd host = -1;
	struct debug_wanted wanted;

	cursor_copy(request, &wanted.build_id, sizeof(wanted.build_id));
	wanted.link = cursor_string(request);
	wanted.path = cursor_string(request);
	wanted.is_split = cursor_u8(request);
	wanted.build_directory = cursor_string(request);
	if (scope == SCOPE_CONTAINER) {
		struct root_set roots = root_set_read(call);

		root = root_set_open(&roots);
		debug_paths_in_container(&paths, root, &wanted);
	} else if (scope == SCOPE_HOST) {
		root = fs_open(O_PATH | O_DIRECTORY, "/");
		host = host_open_other_root();
		debug_paths_on_host(&paths, root, &wanted);
		debug_paths_on_host(&paths, host, &wanted);
		while (cursor_left(request))
			debug_paths_in_directory(&paths, root, cursor_string(request), &wanted);
	} else {
		root = fs_open(O_PATH | O_DIRECTORY, "/");
		vec_push(&paths,
			 (struct debug_path){ root, NULL, mem_strdup(cursor_string(request)) });
	}
	open_first(call, &paths, next, scope == SCOPE_CONTAINER);
}

static int take_checked_file(struct job_call *call)
{
	return cursor_u8(&call->request) ? box_peek(message_fd(&call->message, 0))
					 : message_take_fd(&call->message, 0);
}

/* It reads and does not map, so that a huge file takes no memory. */
static void run_checksum(struct job_call *call)
{
	scoped_fd fd = take_checked_file(call);
	scoped_free uint8_t *block = mem_resize(NULL, 1, CRC_BLOCK);
	uint32_t crc = 0;

	for (ssize_t got, at = 0; (got = pread(fd, block, CRC_BLOCK, at)) > 0; at += got)
		crc = crc32_z(crc, block, got);

	bool is_wanted = crc == cursor_u32(&call->request);

	message_add(&call->answer, is_wanted);
}

static void run_unit_check(struct job_call *call)
{
	scoped_fd fd = take_checked_file(call);
	scoped_elf_file file = {};
	bool is_wanted =
		elf_file_open(&file, fd) && split_unit_is_in(&file, cursor_u64(&call->request));

	message_add(&call->answer, is_wanted);
}

/* ---- One search ---- */

static struct debug_search *search_of(struct job *job)
{
	return container_of(job, struct debug_search, job);
}

static void prepare_open(struct job *job, struct message *request)
{
	struct debug_search *search = search_of(job);
	const struct debug_files_options *options = &search->debug->options;

	message_add(request, search->scope);
	message_add(request, search->next_path);
	message_add(request, search->wanted.build_id);
	message_add_string(request, search->wanted.link);
	message_add_string(request, search->wanted.path);
	message_add(request, search->wanted.is_split);
	message_add_string(request, search->wanted.build_directory);
	if (search->scope == SCOPE_CONTAINER)
		roots_add_to_request(options->roots, &search->process, request);
	else if (search->scope == SCOPE_DOWNLOAD)
		message_add_string(request, search->path);
	else
		vec_for_each(directory, options->directories)
			message_add_string(request, *directory);
}

static void reply_to_open(struct job *job, pid_t helper, struct cursor question,
			  struct buffer *reply)
{
	opened_reply(search_of(job)->debug->options.sampler, helper, question, reply);
}

static void prepare_check(struct job *job, struct message *request)
{
	struct debug_search *search = search_of(job);

	message_add(request, search->opened.is_boxed);
	message_add_fd(request, search->opened.fd);
	if (search->role == ROLE_SPLIT)
		message_add(request, search->wanted_unit);
	else
		message_add(request, search->wanted_crc);
}

static void complete_open(struct job *job, struct job_outcome *outcome);
static void complete_check(struct job *job, struct job_outcome *outcome);

static const struct job_type open_job = { HELPER_OPENER, prepare_open, run_open, reply_to_open,
					  complete_open };
static const struct job_type checksum_job = { HELPER_PARSER, prepare_check, run_checksum, NULL,
					      complete_check };
static const struct job_type unit_check_job = { HELPER_PARSER, prepare_check, run_unit_check, NULL,
						complete_check };

static void submit(struct debug_search *search, const struct job_type *type)
{
	search->job.type = type;
	sandbox_submit(search->debug->options.sandbox, &search->job, search->process.owner);
}

static void start_over_later(struct debug_search *search)
{
	search->candidate = search->next_path = 0;
	search->is_found = false;
	backoff_fail(&search->retry);
}

static void adopt(struct debug_search *search)
{
	search->candidate = binary_cache_adopt(search->debug->options.cache, &search->opened,
					       search->path, &search->process, search->job.priority)
				    ->id;
}

/* A download that has left the cache can be fetched again. */
static void end_search(struct debug_search *search, bool is_download_gone)
{
	search->is_exhausted = !is_download_gone;
	if (!is_download_gone)
		return;
	fetcher_report_gone(&search->debug->fetcher, &search->wanted.build_id);
	start_over_later(search);
}

static void complete_open(struct job *job, struct job_outcome *outcome)
{
	struct debug_search *search = search_of(job);
	bool was_download = search->scope == SCOPE_DOWNLOAD && !search->next_path;

	search->next_path = cursor_u32(&outcome->answer);
	free(search->path);
	search->path = mem_strdup(cursor_string(&outcome->answer));
	if (outcome->result != JOB_DONE)
		start_over_later(search);
	else if (!opened_read(outcome, &search->opened))
		end_search(search, was_download);
	else if (search->wanted.build_id.size)
		adopt(search);
	else
		submit(search, search->role == ROLE_SPLIT ? &unit_check_job : &checksum_job);
}

static void complete_check(struct job *job, struct job_outcome *outcome)
{
	struct debug_search *search = search_of(job);

	if (outcome->result == JOB_DONE && cursor_u8(&outcome->answer))
		adopt(search);
	else if (outcome->result == JOB_DONE || job_blames_input(outcome))
		submit(search, &open_job);
	else
		start_over_later(search);
	opened_release(search->debug->options.sandbox, &search->opened);
}

/* A debuglink may have the binary's own name. dwz's file may hold nothing but strings. */
static bool agrees(const struct debug_search *search, const struct binary *own,
		   const struct binary *binary)
{
	const struct object_info *info = &binary->info;
	bool is_itself =
		binary == own || (own && own->stamp.size == binary->stamp.size &&
				  own->stamp.mtime == binary->stamp.mtime && own->is_in_place);

	if (search->wanted.build_id.size &&
	    !build_id_equal(&search->wanted.build_id, &info->build_id))
		return false;
	return !is_itself &&
	       (search->role != ROLE_DEBUG || (info->flags & (OBJECT_SYMTAB | OBJECT_DWARF)));
}

static enum lookup advance(struct debug_search *search, const struct file *referrer,
			   struct file **found)
{
	struct file *file = binary_cache_find(search->debug->options.cache, search->candidate);

	if (job_is_pending(&search->job) || (file && file->inspection))
		return LOOKUP_PENDING;
	if (search->is_found && (!file || !file->binary || file->binary->is_stale)) {
		search->candidate = search->next_path = 0;
		search->is_found = false;
	} else if (search->candidate && (!file || file->state == FILE_MISSING)) {
		start_over_later(search);
	} else if (file && file->binary && agrees(search, referrer->binary, file->binary)) {
		if (!search->is_found)
			log_detail("%s: using debug file %s", referrer->path, search->path);
		search->is_found = true;
		binary_cache_touch(*found = file, &search->process);
		return LOOKUP_FOUND;
	}
	search->candidate = 0;
	if (search->is_exhausted || !backoff_is_due(&search->retry))
		return LOOKUP_FAILED;
	submit(search, &open_job);
	return LOOKUP_PENDING;
}

static void destroy_search(void *value)
{
	struct debug_search *search = value;

	sandbox_cancel(search->debug->options.sandbox, &search->job);
	opened_release(search->debug->options.sandbox, &search->opened);
	free((char *)search->wanted.link);
	free((char *)search->wanted.path);
	free((char *)search->wanted.build_directory);
	free(search->path);
	free(search);
}

/* ---- All of them ---- */

/* Its strings are borrowed. Split DWARF has no build id, so it is never downloaded. */
static struct debug_wanted wanted_for(const struct file *referrer, const struct target *target)
{
	const struct object_info *info = referrer->binary ? &referrer->binary->info : NULL;
	struct debug_wanted wanted = { .link = "", .path = referrer->path, .build_directory = "" };

	if (target->role == ROLE_SPLIT) {
		wanted.is_split = true;
		wanted.link = target->unit.name ?: "";
		wanted.build_directory = target->unit.directory ?: "";
	} else if (info && target->role == ROLE_ALT) {
		wanted.build_id = info->alt_build_id;
		wanted.link = info->alt_path;
	} else {
		wanted.build_id = referrer->build_id;
		wanted.link = info ? info->debuglink : "";
	}
	return wanted;
}

static struct debug_search *get_or_create_search(struct debug_files *debug,
						 const struct file *referrer,
						 const struct target *target, enum scope scope,
						 const struct process_ref *process)
{
	const struct object_info *info = referrer->binary ? &referrer->binary->info : NULL;
	uint64_t owner = scope == SCOPE_CONTAINER ? process->owner : OWNER_SHARED;
	/* The same bytes at the same path lead to the same debug file, whichever inode has them. */
	uint64_t file =
		info ? id_mix(hash_string(referrer->path), referrer->binary->id) : referrer->id;
	uint64_t key =
		id_mix(id_mix(id_mix(file, owner), target->role << 8 | scope), target->unit.id);
	struct debug_search *search = map_get(&debug->searches, key);

	if (!search) {
		struct debug_wanted wanted = wanted_for(referrer, target);

		wanted.link = mem_strdup(wanted.link);
		wanted.path = mem_strdup(wanted.path);
		wanted.build_directory = mem_strdup(wanted.build_directory);
		search = mem_new(struct debug_search);
		*search = (struct debug_search){
			.debug = debug,
			.scope = scope,
			.role = target->role,
			.wanted = wanted,
			.wanted_unit = target->unit.id,
			.wanted_crc = info ? info->debuglink_crc : 0,
			.job = { .priority = scope == SCOPE_CONTAINER ? JOB_OPTIONAL : JOB_NORMAL,
				 .subject = key },
			.opened.fd = -1,
		};
		map_set(&debug->searches, key, search);
	}
	search->process = *process;
	search->process.owner = owner;
	search->last_used = clock_now();
	return search;
}

static enum debug_state find(struct debug_files *debug, const struct file *referrer,
			     const struct target *target, const struct process_ref *process,
			     bool may_download, struct file **found)
{
	enum scope first = debug->options.roots && referrer->binary ? SCOPE_CONTAINER : SCOPE_HOST;
	struct build_id build_id = wanted_for(referrer, target).build_id;

	for (enum scope scope = first; scope <= SCOPE_DOWNLOAD; scope++) {
		const char *path = NULL;
		enum lookup lookup = scope != SCOPE_DOWNLOAD ? LOOKUP_FOUND
				     : may_download
					     ? fetcher_find(&debug->fetcher, &build_id, &path)
					     : LOOKUP_FAILED;

		if (lookup != LOOKUP_FOUND)
			return lookup == LOOKUP_PENDING ? DEBUG_DOWNLOADING : DEBUG_SETTLED;

		struct debug_search *search =
			get_or_create_search(debug, referrer, target, scope, process);

		if (path && (!search->path || !search->path[0])) {
			free(search->path);
			search->path = mem_strdup(path);
		}
		lookup = advance(search, referrer, found);
		if (lookup != LOOKUP_FAILED)
			return lookup == LOOKUP_PENDING ? DEBUG_SEARCHING : DEBUG_SETTLED;
	}
	return DEBUG_SETTLED;
}

enum debug_state debug_files_lookup(struct debug_files *debug, const struct file *file,
				    const struct process_ref *process, struct parsed_files *files)
{
	const struct object_info *info = file->binary ? &file->binary->info : NULL;
	bool may_download = !info || !info->go.table;
	enum debug_state state = DEBUG_SETTLED;
	struct file *separate = NULL, *alt = NULL, *package = NULL;

	if (info ? !(info->flags & OBJECT_DWARF) && (file->build_id.size || info->debuglink[0])
		 : file->build_id.size)
		state = find(debug, file, &(struct target){ .role = ROLE_DEBUG }, process,
			     may_download, &separate);

	const struct file *with_dwarf = separate ?: file;

	if (!state && with_dwarf->binary && with_dwarf->binary->info.alt_build_id.size)
		state = find(debug, with_dwarf, &(struct target){ .role = ROLE_ALT }, process,
			     may_download, &alt);
	if (!state && with_dwarf->binary && (with_dwarf->binary->info.flags & OBJECT_MAY_BE_SPLIT))
		state = find(debug, file, &(struct target){ .role = ROLE_SPLIT }, process, false,
			     &package);
	*files = (struct parsed_files){
		.binaries = { file->binary, separate ? separate->binary : NULL,
			      alt ? alt->binary : NULL, package ? package->binary : NULL }
	};
	return state;
}

enum debug_state debug_files_lookup_split(struct debug_files *debug, const struct file *file,
					  const struct split_ref *unit,
					  const struct process_ref *process, struct binary **found)
{
	struct file *split = NULL;
	enum debug_state state =
		find(debug, file, &(struct target){ ROLE_SPLIT, *unit }, process, false, &split);

	/* A job's last samples may be the first in some unit. */
	if (split && debug->options.roots)
		roots_renew(debug->options.roots, process);
	*found = split ? split->binary : NULL;
	return state;
}

static bool drop_if_older(void *search, void *time)
{
	if (((struct debug_search *)search)->last_used >= *(uint64_t *)time)
		return false;
	destroy_search(search);
	return true;
}

void debug_files_sweep(struct debug_files *debug)
{
	uint64_t now = clock_now(), time = now - MIN(now, IDLE_TIME + debug->options.fetch_time);

	map_remove_if(&debug->searches, drop_if_older, &time);
	fetcher_sweep(&debug->fetcher, time);
}

void debug_files_end_retries(struct debug_files *debug)
{
	debug->fetcher.is_ending = true;
}

struct debug_files *debug_files_create(const struct debug_files_options *options)
{
	struct debug_files *debug = mem_new(struct debug_files);

	debug->options = *options;
	debug->fetcher = (struct fetcher){ .sandbox = options->sandbox,
					   .time_limit = options->fetch_time,
					   .cache_size = options->fetch_cache_size };
	return debug;
}

void debug_files_destroy(struct debug_files *debug)
{
	if (!debug)
		return;
	map_deinit_with(&debug->searches, destroy_search);
	fetcher_deinit(&debug->fetcher);
	free(debug);
}
