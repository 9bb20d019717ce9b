/* A walk through a runtime's list of frames in a parser, for a thread that is off the CPU. */
#pragma once

#include "base/buffer.h"
#include "bpf/abi/records.h"
#include "process/memory.h"

struct list_replay {
	struct process_memory memory;
	struct walk walk;
	struct vma vma;	       /* of the runtime */
	struct list_walk list; /* with `runtime` and `with_lines` set */
	/* What BPF would have sent. Each struct code_record ends after its last used byte. */
	VEC(struct frame) frames;
	struct buffer codes;
};
