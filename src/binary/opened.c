#include "binary/opened.h"

#include <sys/mman.h>

#include "binary/parse.h"
#include "kernel/sampler.h"
#include "sandbox/box.h"
#include "sandbox/sandbox.h"

bool opened_probe(int fd, struct file_probe *probe)
{
	void *mapping = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
	uint64_t question[] = { (uintptr_t)mapping, fd };

	if (mapping == MAP_FAILED)
		return false;

	bool answered = job_ask(question, sizeof(question), probe, sizeof(*probe));

	munmap(mapping, 1);
	return answered;
}

void opened_reply(struct sampler *sampler, pid_t helper, struct cursor question,
		  struct buffer *reply)
{
	uint64_t address = cursor_u64(&question);
	struct file_probe probe;

	if (sampler_probe_file(sampler, helper, address, (int)cursor_u64(&question), &probe))
		buffer_add(reply, &probe, sizeof(probe));
}

void opened_add_to_answer(struct message *answer, int fd, struct opened opened)
{
	if (!file_stamp_read(fd, &opened.stamp))
		return;
	message_add(answer, opened);
	message_add_fd(answer, opened.is_boxed ? box_pack(&fd, 1) : dup(fd));
}

bool opened_read(struct job_outcome *outcome, struct opened *opened)
{
	cursor_copy(&outcome->answer, opened, sizeof(*opened));
	opened->fd = message_take_fd(&outcome->message, 0);
	return opened->fd >= 0;
}

void opened_release(struct sandbox *sandbox, struct opened *opened)
{
	if (opened->is_boxed)
		sandbox_release_box(sandbox, &opened->fd);
	fd_close(&opened->fd);
}
