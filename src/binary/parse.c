#include "binary/parse.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/hash.h"
#include "bpf/abi/records.h"
#include "elf/inspect.h"
#include "elf/object.h"
#include "sandbox/box.h"

struct request_head {
	uint64_t subject, split_key;
	struct go_location go;
	bool without_dwarf;
	struct {
		bool is_in_place, is_boxed;
		struct file_stamp stamp;
		struct build_id build_id;
	} files[PARSED_FILES];
};

uint64_t parse_key(const struct parsed_files *files)
{
	uint64_t key = files->without_dwarf;

	for (int i = 0; i < PARSED_FILES; i++)
		key = id_mix(id_mix(key, i + 2), files->binaries[i] ? files->binaries[i]->id : 0);
	return key;
}

/*
 * A binary is parsed once for all of its .dwo files. But a container's file that is read in place
 * may stall, which fails all jobs on its subject, and those must not be other containers'.
 */
uint64_t parse_subject(const struct parsed_files *files)
{
	const struct binary *split = files->binaries[PARSED_SPLIT];
	struct parsed_files kept = *files;

	if (split && !split->is_boxed)
		kept.binaries[PARSED_SPLIT] = NULL;
	return parse_key(&kept);
}

void parse_add_to_request(const struct parsed_files *files, struct message *request)
{
	struct request_head head;

	memset(&head, 0, sizeof(head));
	head.subject = parse_subject(files);
	head.without_dwarf = files->without_dwarf;
	for (int i = 0; i < PARSED_FILES; i++) {
		const struct binary *binary = files->binaries[i];

		message_add_fd(request, binary ? binary->fd : -1);
		if (!binary)
			continue;
		if (i == OBJECT_MAIN)
			head.go = binary->info.go;
		if (i == PARSED_SPLIT)
			head.split_key = binary->id;
		head.files[i].is_in_place = binary->is_in_place;
		head.files[i].is_boxed = binary->is_boxed;
		head.files[i].stamp = binary->stamp;
		head.files[i].build_id = binary->info.build_id;
	}
	message_add(request, head);
}

bool file_stamp_read(int fd, struct file_stamp *stamp)
{
	struct stat st;

	if (fstat(fd, &st))
		return false;
	*stamp = (struct file_stamp){ st.st_size, st.st_mtim.tv_sec * SECOND + st.st_mtim.tv_nsec };
	return true;
}

bool file_is_intact(int fd, struct file_stamp stamp, const struct build_id *build_id)
{
	char page[COPIED_PAGE_SIZE];
	struct build_id found;
	struct file_stamp now;

	if (!file_stamp_read(fd, &now) || now.size != stamp.size)
		return false;
	if (now.mtime == stamp.mtime)
		return true;

	/* It may only have been touched. */
	ssize_t size = pread(fd, page, sizeof(page), 0);

	inspect_first_page(page, MAX(size, 0), &found);
	return build_id_equal(&found, build_id);
}

static void destroy_object(void *object)
{
	object_destroy(object);
}

static int take_file(const struct request_head *head, struct message *request, int index)
{
	return head->files[index].is_boxed ? box_peek(message_fd(request, index))
					   : message_take_fd(request, index);
}

static struct object *open_object(const struct request_head *head, struct message *request)
{
	int fds[OBJECT_FILES];

	for (int i = 0; i < OBJECT_FILES; i++)
		fds[i] = take_file(head, request, i);

	struct object *object = object_create(fds, &head->go);

	object->has_debug_info = head->without_dwarf;
	job_keep(head->subject, object, destroy_object);
	return object;
}

void parse_run(struct job_call *call, void (*work)(struct object *object, struct job_call *call))
{
	struct request_head head;
	uint8_t rewritten = 0;

	cursor_copy(&call->request, &head, sizeof(head));

	struct object *object = job_kept(head.subject) ?: open_object(&head, &call->message);

	if (object->split_key != head.split_key)
		object_set_split(object, take_file(&head, &call->message, PARSED_SPLIT),
				 head.split_key);
	message_add(&call->answer, rewritten);
	work(object, call);
	for (int i = 0; i < PARSED_FILES; i++)
		if (head.files[i].is_in_place &&
		    !file_is_intact(i == PARSED_SPLIT ? object->split.fd : object->fds[i],
				    head.files[i].stamp, &head.files[i].build_id))
			rewritten |= 1 << i;
	call->answer.bytes.items[0] = (char)rewritten;
}

bool parse_check_answer(const struct parsed_files *files, struct job_outcome *outcome)
{
	uint8_t rewritten = cursor_u8(&outcome->answer);

	for (int i = 0; i < PARSED_FILES; i++) {
		if (files->binaries[i] && rewritten >> i & 1) {
			files->binaries[i]->is_stale = true;
			outcome->result = JOB_INTERRUPTED;
			error_format(&outcome->error, 0, "it was rewritten while it was in use");
		}
	}
	return outcome->result == JOB_DONE;
}
