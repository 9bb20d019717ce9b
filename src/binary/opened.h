/* A file that an opener has found, on its way to a parser. */
#pragma once

#include "binary/binary.h"
#include "bpf/abi/probe.h"
#include "sandbox/job.h"

struct sampler;

/* How sure it is that this is the file that was mapped. */
enum proof {
	PROOF_NONE,
	PROOF_FIRST_PAGE, /* it begins alike, which is enough if that page has a build id */
	PROOF_BUILD_ID,	  /* it has the bytes of the wanted build id, which a parser must confirm */
	PROOF_SAME_INODE, /* it begins alike, and was only touched or copied up */
	PROOF_KERNEL,
};

struct opened {
	uint64_t id; /* its own, whatever file was wanted */
	struct file_stamp stamp;
	enum proof proof;
	bool is_boxed; /* all are but the host's debug files */
	int fd;
};

/* In the opener: has the sampler say which id the file gets. Such a job's `reply` is the second. */
bool opened_probe(int fd, struct file_probe *probe);
void opened_reply(struct sampler *sampler, pid_t helper, struct cursor question,
		  struct buffer *reply);

/* In the opener: ends the answer with a file. `fd` stays the caller's. */
void opened_add_to_answer(struct message *answer, int fd, struct opened opened);

/* False if the answer has no file. Otherwise opened->fd is the caller's. */
bool opened_read(struct job_outcome *outcome, struct opened *opened);

struct sandbox;

void opened_release(struct sandbox *sandbox, struct opened *opened);
