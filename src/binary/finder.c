#include "binary/finder.h"

#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/fs.h"
#include "base/hash.h"
#include "bpf/abi/records.h"
#include "elf/inspect.h"

#define MAX_VDSO_SIZE (64 * KIB)
#define SEARCHED_TAIL (4 * MIB)

/* ---- In the opener ---- */

struct attempt {
	struct mapping mapping;
	const void *first_page;
	struct opened best;
};

/* /proc gives no generation. */
static bool same_inode(const struct inode_key *wanted, const struct inode_key *key)
{
	return wanted->ino && wanted->ino == key->ino && wanted->dev == key->dev &&
	       (!wanted->generation || wanted->generation == key->generation);
}

/* patchelf, which conda and Nix use, moves a file's notes to its end. */
static bool ends_with_build_id(int fd, const struct build_id *id)
{
	off_t size = lseek(fd, 0, SEEK_END), from = MAX(size - (off_t)SEARCHED_TAIL, 0);
	scoped_free char *tail = mem_resize(NULL, 1, SEARCHED_TAIL);
	ssize_t got = pread(fd, tail, SEARCHED_TAIL, from);

	return got > 0 && memmem(tail, got, id->bytes, id->size);
}

/*
 * The kernel's id is the best proof. But a chmod copies a running program up on overlayfs, and a
 * touch changes its mtime, so the same code may have another id. Then its first page is compared.
 */
static enum proof prove(const struct attempt *attempt, int fd, const struct file_probe *probe)
{
	const struct mapping *mapping = &attempt->mapping;
	const struct build_id *id = &mapping->build_id;
	char page[COPIED_PAGE_SIZE] = {};

	if (probe->file == mapping->file ||
	    (!mapping->file && (same_inode(&mapping->inode, &probe->mapped) ||
				same_inode(&mapping->inode, &probe->opened))))
		return PROOF_KERNEL;
	if ((!id->size && !attempt->first_page) || pread(fd, page, sizeof(page), 0) <= 0)
		return PROOF_NONE;
	if (id->size)
		return memmem(page, sizeof(page), id->bytes, id->size) || ends_with_build_id(fd, id)
			       ? PROOF_BUILD_ID
			       : PROOF_NONE;
	if (memcmp(page, attempt->first_page, sizeof(page)) != 0)
		return PROOF_NONE;
	return mapping->inode.ino == probe->opened.ino ? PROOF_SAME_INODE : PROOF_FIRST_PAGE;
}

/* Keeps the file if it is the best so far. Returns whether none can be better. */
static bool try_file(struct attempt *attempt, int path_fd)
{
	scoped_fd fd = fs_reopen_regular(path_fd);
	struct file_probe probe;

	if (fd < 0 || !opened_probe(fd, &probe))
		return false;

	enum proof proof = prove(attempt, fd, &probe);

	if (proof > attempt->best.proof) {
		fd_close(&attempt->best.fd);
		attempt->best = (struct opened){ probe.file, {}, proof, true, take_fd(&fd) };
	}
	/* With no id to compare, a build id is all the proof that there can be. */
	return proof == PROOF_KERNEL || (proof && !attempt->mapping.file);
}

static bool is_mapped_inode(int path_fd, const struct inode_key *inode)
{
	struct stat st;

	return !fstat(path_fd, &st) && st.st_ino == inode->ino &&
	       (major(st.st_dev) << 20 | minor(st.st_dev)) == inode->dev;
}

/* The container chose the path, so on the host only the very inode that it mapped is opened. */
static bool try_root(int root, bool is_foreign, void *data)
{
	struct attempt *attempt = data;
	const struct mapping *mapping = &attempt->mapping;

	if (mapping->path[0] != '/' || (is_foreign && !mapping->inode.ino))
		return false;

	scoped_fd found = fs_find_in_root(root, mapping->path);

	return (!is_foreign || is_mapped_inode(found, &mapping->inode)) && try_file(attempt, found);
}

static bool try_mapping(struct attempt *attempt, uint32_t task)
{
	scoped_fd mapped = fs_open(O_PATH, "/proc/%u/map_files/%lx-%lx", task,
				   attempt->mapping.start, attempt->mapping.end);

	return try_file(attempt, mapped);
}

/* Unlike map_files, this needs no CAP_CHECKPOINT_RESTORE. */
static bool try_programs(struct attempt *attempt, const struct root_set *roots)
{
	scoped_fd program = fs_open(O_PATH, "/proc/%u/exe", roots->tid);

	if (try_file(attempt, program))
		return true;
	for (size_t i = 0; i < roots->hold_count; i++)
		if (try_file(attempt, root_set_program(roots, i)))
			return true;
	return false;
}

/* Ours is the same as every 64-bit process's. A 32-bit one has to lend its own. */
static bool copy_vdso(struct attempt *attempt, uint32_t task)
{
	const struct mapping *mapping = &attempt->mapping;
	bool is_lent = mapping->file == FILE_VDSO32;
	size_t size = MIN(mapping->end - mapping->start, MAX_VDSO_SIZE);
	scoped_free char *image = mem_zalloc(size + 1);
	scoped_fd copy = memfd_create("ctrprof-vdso", MFD_CLOEXEC);
	scoped_fd memory = is_lent ? fs_open(O_RDONLY, "/proc/%u/mem", task)
				   : fs_open(O_RDONLY, "/proc/self/mem");
	ssize_t got = pread(memory, image, size,
			    (off_t)(is_lent ? mapping->start : getauxval(AT_SYSINFO_EHDR)));

	/* A process can write to its own vDSO, so a lent one is its container's word. */
	if (got > 0 && !fs_write_all(copy, image, got))
		attempt->best = (struct opened){ mapping->file,
						 {},
						 is_lent ? PROOF_SAME_INODE : PROOF_KERNEL,
						 true,
						 take_fd(&copy) };
	return attempt->best.proof;
}

/* The thread that was sampled may have ended, and so may the process's first. */
static bool try_process(struct attempt *attempt, const struct root_set *roots,
			bool (*try_task)(struct attempt *attempt, uint32_t task))
{
	return try_task(attempt, roots->tid) ||
	       (roots->pid != roots->tid && try_task(attempt, roots->pid));
}

static void run_search(struct job_call *call)
{
	struct attempt attempt = { .best.fd = -1 };

	cursor_copy(&call->request, &attempt.mapping, sizeof(attempt.mapping));
	attempt.mapping.path = cursor_string(&call->request);
	if (cursor_u8(&call->request))
		attempt.first_page = cursor_bytes(&call->request, COPIED_PAGE_SIZE);

	struct root_set roots = root_set_read(call);

	if (attempt.mapping.file == FILE_VDSO || attempt.mapping.file == FILE_VDSO32)
		try_process(&attempt, &roots, copy_vdso);
	else if (!try_process(&attempt, &roots, try_mapping) &&
		 !root_set_visit(&roots, try_root, &attempt))
		try_programs(&attempt, &roots);
	if (attempt.best.fd >= 0)
		opened_add_to_answer(&call->answer, attempt.best.fd, attempt.best);
	fd_close(&attempt.best.fd);
}

/* ---- In the parser ---- */

static void run_first_page(struct job_call *call)
{
	struct build_id id = {};

	inspect_first_page(call->request.base, call->request.size, &id);
	message_add(&call->answer, id);
}

/* ---- In ctrprof ---- */

static struct file_search *search_of(struct job *job)
{
	return container_of(job, struct file_search, job);
}

static void prepare_search(struct job *job, struct message *request)
{
	struct file_search *search = search_of(job);
	bool has_page = search->first_page;

	message_add(request, search->mapping);
	message_add_string(request, search->mapping.path);
	message_add(request, has_page);
	buffer_add(&request->bytes, search->first_page, has_page ? COPIED_PAGE_SIZE : 0);
	(search->is_elsewhere ? roots_add_others_to_request : roots_add_to_request)(
		search->options->roots, &search->process, request);
}

static void reply_to_search(struct job *job, pid_t helper, struct cursor question,
			    struct buffer *reply)
{
	opened_reply(search_of(job)->options->sampler, helper, question, reply);
}

static void prepare_first_page(struct job *job, struct message *request)
{
	buffer_add(&request->bytes, search_of(job)->first_page, COPIED_PAGE_SIZE);
}

static void complete_search(struct job *job, struct job_outcome *outcome);
static void complete_first_page(struct job *job, struct job_outcome *outcome);

static const struct job_type search_job = { HELPER_OPENER, prepare_search, run_search,
					    reply_to_search, complete_search };
static const struct job_type first_page_job = { HELPER_PARSER, prepare_first_page, run_first_page,
						NULL, complete_first_page };

/* Another container's file system may stall, which must not count against this one. */
static void search_elsewhere(struct file_search *search)
{
	search->is_elsewhere = true;
	search->job.type = &search_job;
	search->job.subject = id_mix(hash_string(search->mapping.path), OWNER_ELSEWHERE);
	sandbox_submit(search->options->sandbox, &search->job, OWNER_ELSEWHERE);
}

static void complete_first_page(struct job *job, struct job_outcome *outcome)
{
	struct build_id *id = &search_of(job)->mapping.build_id;

	cursor_copy(&outcome->answer, id, sizeof(*id));
	id->size = MIN(id->size, MAX_BUILD_ID);
	search_elsewhere(search_of(job));
}

static void complete_search(struct job *job, struct job_outcome *outcome)
{
	struct file_search *search = search_of(job);
	struct opened opened;

	if (opened_read(outcome, &opened)) {
		search->end(search, &opened, NULL);
	} else if (search->is_elsewhere) {
		search->end(search, NULL, NULL);
	} else if (outcome->result != JOB_DONE) {
		search->end(search, NULL, &outcome->error);
	} else if (search->first_page && !search->mapping.build_id.size) {
		job->type = &first_page_job;
		sandbox_submit(search->options->sandbox, job, search->process.owner);
	} else {
		search_elsewhere(search);
	}
}

void file_search_start(struct file_search *search, const struct file_query *query)
{
	const struct mapping *mapping = &query->mapping;

	file_search_deinit(search);
	search->process = query->process;
	search->mapping = *mapping;
	search->mapping.path = mem_strdup(mapping->path);
	search->first_page =
		query->first_page ? mem_dup(query->first_page, COPIED_PAGE_SIZE) : NULL;
	search->is_elsewhere = false;
	search->job =
		(struct job){ .type = &search_job,
			      .priority = JOB_URGENT,
			      .subject = id_mix(hash_string(mapping->path), query->process.owner) };
	sandbox_submit(search->options->sandbox, &search->job, query->process.owner);
}

void file_search_deinit(struct file_search *search)
{
	sandbox_cancel(search->options->sandbox, &search->job);
	free((char *)take_ptr(search->mapping.path));
	free(take_ptr(search->first_page));
}
