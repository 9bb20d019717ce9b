/* The records in the ring buffer. */
#pragma once

#include "bpf/abi/counts.h"
#include "bpf/abi/generated.h"
#include "bpf/abi/memory.h"
#include "bpf/abi/runtime.h"
#include "bpf/abi/wait.h"

enum record_type {
	RECORD_STACK,
	RECORD_PAGE,
	RECORD_DEFERRED,
	RECORD_EXEC,
	RECORD_MKDIR,
	RECORD_RMDIR,
	RECORD_CODE,
	RECORD_JIT,
	RECORD_OTHER,
	RECORD_KILL,
	RECORD_HOTPLUG, /* only its type */
};

/* Followed by its frames, innermost first. */
struct stack_record {
	__u32 type;
	__u32 epoch;
	__u64 id;
	__u32 frame_count;
	__u32 status;
};

#define COPIED_PAGE_SIZE 4096
#define MAX_STACK_PAGES 32

/* Part of the next RECORD_DEFERRED from the same CPU. */
struct page_record {
	__u32 type;
	__u32 cpu;
	__u64 time;
	__u64 address;
	__u8 bytes[COPIED_PAGE_SIZE];
};

/* A mapping whose file's first page, with its build id, was sent along with the stack's pages. */
struct file_header {
	struct vma vma;
	__u64 page; /* its address; 0 if it was not found */
};

struct birth {
	__u64 time;    /* since boot */
	__u32 own_pid; /* in its own PID namespace */
	__u32 unused;
};

/*
 * A walk that met a file with no table, or that a sweep left to userspace. Followed by the frames
 * so far. A wait has no weight yet: it is counted later, under the id that its key has for a stack.
 */
struct deferred_record {
	__u32 type;
	__u32 cpu;
	__u64 time;
	struct code_words code; /* around walk.state.pc */
	struct birth birth;
	__u64 weight;
	__u64 cpu_time;		 /* that a tick stands for */
	struct waiter_id waiter; /* zero unless it is a wait's, or its waker's */
	__u32 generation;
	__u32 tid;
	struct file_header headers[2]; /* of the file in walk.vma, and of the program */
	struct vma text;	       /* all of the program's code, at OFFSET_OF_MOVED_TEXT */
	struct count_key key;
	struct task_context context;
	struct walk walk;
	struct stack_record stack;
};

struct exec_record {
	__u32 type;
	__u32 pid;
	struct task_context context;
};

#define MAX_CODE_NAME 1024
#define MAX_CODE_LINES 16384

/* A width: the text is in pieces. Each has 16 bits of twice its size, plus 1 if it is UTF-16. */
#define TEXT_IN_PIECES 3

/* A source in a process's memory. With one, a function's positions are offsets in it, from 1. */
struct script_ref {
	__u64 key; /* 0 for none */
	__u64 address, number;
};

/* An interpreted function. It ends after its name, its source's name and its table of lines. */
struct code_record {
	__u32 type;
	__u32 pid;
	__u64 id;
	struct task_context context;
	__u64 file; /* the runtime's */
	struct script_ref script;
	__u32 first_line;
	__u16 name_size, source_size, lines_size;
	__u16 scope_size; /* the name begins with that of its class or package */
	__u8 scope_width, name_width, source_width; /* of a character; 0 for UTF-8 */
	__u8 joint;				    /* an index in interpreter_ops.joints */
	__u8 runtime, version;
	__u8 bytes[2 * MAX_CODE_NAME + MAX_CODE_LINES];
};

shared_inline __u64 code_record_bytes(const struct code_record *record)
{
	return (__u64)record->name_size + record->source_size + record->lines_size;
}

shared_inline __u64 code_record_size(const struct code_record *record)
{
	return __builtin_offsetof(struct code_record, bytes) + code_record_bytes(record);
}

/* A process was seen in generated code. */
struct jit_record {
	__u32 type;
	__u32 pid;
	__u64 process;
	struct task_context context;
	struct birth birth;
};

/*
 * The other side of a wait: the task that woke it, or with no stack, the one that had the CPU. Also
 * the task that first touched a sampled page.
 */
struct other_record {
	__u32 type;
	__u32 epoch;
	__u64 id, stack;
	__u32 pid, tid;
	char process[COMM_SIZE], thread[COMM_SIZE];
	struct task_context context;
};

/* It ends after the path's NUL. */
struct cgroup_record {
	__u32 type;
	__u32 slot;
	__u64 id;
	__u64 time;
	char path[MAX_CGROUP_PATH];
};
