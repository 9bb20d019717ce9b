#include "sandbox/release.h"

#include "sandbox/box.h"

/* Our own references to the paths go at once, so that the box has the last. */
static void prepare_release(struct job *job, struct message *request)
{
	struct releaser *releaser = container_of(job, struct releaser, job);

	for (size_t done = 0; done < releaser->paths.count; done += MAX_MESSAGE_FDS)
		vec_push(&releaser->boxes,
			 box_pack(releaser->paths.items + done,
				  MIN(releaser->paths.count - done, MAX_MESSAGE_FDS)));
	fd_vec_close(&releaser->paths);
	releaser->boxes_sent = MIN(releaser->boxes.count, MAX_MESSAGE_FDS);
	vec_append(&request->fds, releaser->boxes.items, releaser->boxes_sent);
}

static void run_release(struct job_call *call)
{
	vec_for_each(box, &call->message.fds)
		box_empty(*box);
}

/* If no helper can be had, blocking here is better than keeping the files for ever. */
static void complete_release(struct job *job, struct job_outcome *outcome)
{
	struct releaser *releaser = container_of(job, struct releaser, job);

	if (!releaser->boxes_sent) {
		fd_vec_close(&releaser->boxes);
		fd_vec_close(&releaser->paths);
	}
	for (; releaser->boxes_sent; releaser->boxes_sent--) {
		fd_close(&releaser->boxes.items[releaser->boxes_sent - 1]);
		vec_remove_unordered(&releaser->boxes, releaser->boxes_sent - 1);
	}
	releaser_flush(releaser);
}

static const struct job_type release_job = { HELPER_OPENER, prepare_release, run_release, NULL,
					     complete_release };

bool releaser_is_empty(const struct releaser *releaser)
{
	return !releaser->boxes.count && !releaser->paths.count;
}

void releaser_flush(struct releaser *releaser)
{
	if (!releaser_is_empty(releaser))
		sandbox_submit(releaser->sandbox, &releaser->job, OWNER_RELEASING);
}

void releaser_add(struct releaser *releaser, int *fd, bool is_box)
{
	if (*fd < 0)
		return;
	vec_push(is_box ? &releaser->boxes : &releaser->paths, take_fd(fd));
	if (releaser->boxes.count + releaser->paths.count >= MAX_MESSAGE_FDS)
		releaser_flush(releaser);
}

void releaser_init(struct releaser *releaser, struct sandbox *sandbox)
{
	*releaser = (struct releaser){ .sandbox = sandbox,
				       .job = { .type = &release_job, .priority = JOB_NORMAL } };
}

void releaser_deinit(struct releaser *releaser)
{
	fd_vec_close(&releaser->boxes);
	fd_vec_close(&releaser->paths);
}
