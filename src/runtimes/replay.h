/* A runtime's turn in a deferred walk. A parser takes it, with the same code as BPF. */
#pragma once

#include "base/buffer.h"
#include "bpf/abi/records.h"
#include "process/memory.h"

struct runtime_replay {
	struct process_memory memory;
	struct process_memory stack; /* the sample's copy; or all of it, while the thread waits */
	struct walk walk;
	struct vma vma; /* of the runtime */
	struct runtime_file runtime;
	bool with_lines;
	bool is_late; /* the thread has run on */
	/* What BPF would have sent. Each struct code_record ends after its last used byte. */
	VEC(struct frame) frames;
	struct buffer codes;
};
