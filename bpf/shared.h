/* Every struct and constant that the BPF programs share with userspace. */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "arch.h"

/*
 * One step of the hash behind every id below. Ids are never 0. It sees only `id ^ value`, so `id`
 * must be 0 or a hash: small differences on both sides would cancel out.
 */
static inline __attribute__((always_inline)) __u64 id_mix(__u64 id, __u64 value)
{
	id = (id ^ value) * 0x9e3779b97f4a7c15ULL;
	id = (id ^ id >> 32) * 0xd6e8feb86659fd93ULL;
	return id ^ id >> 29;
}

/* ---- Who was running ---- */

/* The v2 hierarchy, then the v1 hierarchies of cpu, cpuacct, memory, pids and cpuset. */
#define HIERARCHY_SLOTS 6
#define MAX_CGROUP_DEPTH 64
#define MAX_CGROUP_PATH 1024 /* the kernel's tracepoints cut paths here */

enum ns_slot {
	NS_CGROUP,
	NS_IPC,
	NS_MNT,
	NS_NET,
	NS_PID,
	NS_TIME,
	NS_USER,
	NS_UTS,
	NS_SLOTS,
};

struct identity {
	__u64 id;    /* of all that follows */
	__u64 place; /* of the cgroups alone */
	__u64 cgroups[HIERARCHY_SLOTS];
	__u64 ns_birth[NS_SLOTS]; /* differs between namespaces that had one inode number */
	__u32 ns_inode[NS_SLOTS]; /* 0 once an exiting task has let go of it */
};

/* Interrupt work on an idle CPU has no task, and so no place. */
#define IDENTITY_IDLE 1

/* ---- Selection ---- */

enum wanted_kind {
	WANTED_CGROUP,	    /* slot: hierarchy; value: cgroup id */
	WANTED_CGROUP_PATH, /* value: id_mix() of each byte of the path in turn, from 0 */
	WANTED_PID,
	WANTED_NS, /* slot: enum ns_slot; value: inode number */
};

struct wanted {
	__u32 kind, slot;
	__u64 value;
};

enum verdict {
	VERDICT_SAMPLE,
	VERDICT_SKIP,
};

/* ---- Stacks ---- */

#define MAX_KERNEL_FRAMES 127
#define MAX_USER_FRAMES 896
#define MAX_INTERPRETED_FRAMES 512
#define FRAME_SLOTS (MAX_KERNEL_FRAMES + MAX_USER_FRAMES + MAX_INTERPRETED_FRAMES)

/* Files that are not on any file system. */
#define FILE_VDSO 1
#define FILE_VDSO32 2

enum frame_kind {
	FRAME_FILE,	   /* a file id, or the vDSO's, and an offset in it */
	FRAME_JIT,	   /* one incarnation of a process, and an address in it */
	FRAME_KERNEL,	   /* an address */
	FRAME_INTERPRETED, /* the id of a code record, and a position in that code */
};

/* Interpreted frames that are none. An anchor's position is a frame_place(). */
#define OBJECT_ANCHOR 1
#define OBJECT_CUT 2

/* A caller's position is one byte before its return address, and so inside its call. */
struct frame {
	__u64 object;
	__u64 position;
};

/* The parts of a user frame's position. Only a frame in an interpreter's file has a place. */
#define FRAME_JIT_BIT (1ULL << 63)
#define FRAME_INTERPRETED_BIT (1ULL << 62)
#define FRAME_PLACE_SHIFT 36
#define FRAME_OFFSET_MASK ((1ULL << FRAME_PLACE_SHIFT) - 1)
#define FRAME_PLACE_MASK (FRAME_INTERPRETED_BIT - 1 - FRAME_OFFSET_MASK)

static inline __attribute__((always_inline)) enum frame_kind frame_kind(const struct frame *frame)
{
	if (!frame->object)
		return FRAME_KERNEL;
	if (frame->position & FRAME_JIT_BIT)
		return FRAME_JIT;
	return frame->position & FRAME_INTERPRETED_BIT ? FRAME_INTERPRETED : FRAME_FILE;
}

/* An address on the stack, cut down to what orders it among its neighbours. */
static inline __attribute__((always_inline)) __u64 frame_place(__u64 address)
{
	return address >> 3 << FRAME_PLACE_SHIFT & FRAME_PLACE_MASK;
}

static inline __attribute__((always_inline)) bool frame_place_is_below(__u64 place, __u64 other)
{
	return (__s64)((place - other) << 2) < 0;
}

/* A stack's id starts at 0, takes in each frame, and then how the walk ended. */
static inline __attribute__((always_inline)) __u64 stack_id_add(__u64 id, __u64 object,
								__u64 position)
{
	return id_mix(id + object, position);
}

static inline __attribute__((always_inline)) __u64 stack_id_end(__u64 id, __u32 status)
{
	return id_mix(id + 1, status);
}

/* How a walk ended, or that it goes on. */
enum walk_status {
	WALK_MORE,
	WALK_WHOLE,
	WALK_NO_TABLE,	  /* first sight: userspace is to finish it */
	CUT_DEPTH,	  /* more than MAX_USER_FRAMES */
	CUT_NO_ROW,	  /* code with neither unwind data nor frame pointers */
	CUT_RULE,	  /* unwind data that the rows cannot express */
	CUT_REGISTER,	  /* a rule needs a register whose value is gone */
	CUT_READ,	  /* the stack could not be read */
	CUT_ADDRESS,	  /* a return address outside any code */
	CUT_FRAME,	  /* a frame that does not lie above its callee's */
	CUT_32_BIT,	  /* only the leaf is taken */
	CUT_SIGHT_BUDGET, /* first sight, past the rate limit */
	CUT_SIGHT_COPY,	  /* first sight, past the end of the stack's copy */
	CUT_NO_FILE,	  /* a mapped file could not be opened or parsed */
	CUT_WOKE,	  /* a wait that ended while userspace read its stack */
	CUT_UNPICKED,	  /* a long wait among ones too frequent to walk */
	WALK_STATUSES,
};

/* ---- Unwind tables ---- */

#define CHUNK_SHIFT 18 /* a chunk covers 256 KiB of a file */
#define RULE_INDEX_BITS (32 - CHUNK_SHIFT)
#define MAX_CHUNK_RULES (1U << RULE_INDEX_BITS)
#define POOL_PAGE_SHIFT 10
#define POOL_PAGE_WORDS (1U << POOL_PAGE_SHIFT)

enum rule_kind {
	RULE_NONE,	    /* no unwind data, and no sign of frame pointers */
	RULE_UNSUPPORTED,   /* unwind data that no other kind expresses */
	RULE_ENTRY,	    /* a thread starts here */
	RULE_CFA,	    /* CFA = cfa_reg + cfa_offset */
	RULE_CFA_LOADED,    /* CFA = *(cfa_reg + cfa_offset) + operand */
	RULE_PLT,	    /* as RULE_CFA, and 8 more from byte `operand` of each 16 */
	RULE_SIGNAL,	    /* a ucontext lies at the stack pointer */
	RULE_FRAME_POINTER, /* no unwind data, but the code seems to keep frame pointers */
	RULE_GENERATED,	    /* JIT code: the same, with the record at the top of its frame */
	RULE_GO_SYSTEM,	    /* runtime.systemstack before Go 1.21 */
	RULE_GO_CGO,	    /* runtime.asmcgocall before Go 1.21 */
};

#define RULE_RETURN_IN_REG (1 << 0) /* the return address is in register `operand` */
#define RULE_RETURN_EXACT (1 << 1)  /* the caller was interrupted, and made no call */

/* How to get from a frame to its caller's. */
struct rule {
	__s32 cfa_offset;
	__u8 kind, cfa_reg, operand, flags;
	struct saved_regs saved;
};

#define RULE_WORDS 4

/* What each CPU's cache knows a rule by. `version` is hashed again when a file is forgotten. */
static inline __attribute__((always_inline)) __u64 rule_tag(__u64 file, __u64 version, __u64 offset)
{
	return id_mix(id_mix(version, file), offset);
}

struct chunk_key {
	__u64 file, index;
};

enum chunk_kind {
	CHUNK_ROWS,
	CHUNK_JIT,     /* the file is no ELF: its code is known by address */
	CHUNK_NO_FILE, /* userspace could not read the file */
};

/*
 * A run of words in the pool: its rules, then its rows. A row is an offset in the chunk above the
 * index of a rule. Rows are sorted, and the first is at offset 0.
 */
struct chunk {
	__u32 kind;
	__u32 rules; /* the first word; a multiple of RULE_WORDS */
	__u32 rows;
	__u32 row_count;
};

struct unwind_state {
	__u64 pc;
	__u64 regs[REGS];
	__u64 first_sp;	   /* the process's stack pointer at exec */
	__u32 known;	   /* bit r: regs[r] is of use... */
	__u32 spilled;	   /* ...and holds not the value but its address */
	__u32 after_call;  /* pc is just past a call or a system call */
	__u32 interrupted; /* the frame stopped at pc, perhaps in a prologue */
};

/* ---- Interpreters ---- */

enum interpreter_kind {
	INTERPRETER_NONE,
	INTERPRETER_PYTHON,
	INTERPRETER_UNKNOWN_PYTHON,
	INTERPRETER_HOTSPOT, /* its frames are not walked: only its settings are read */
};

/* How to tell the frames that one call of the evaluator runs. */
enum python_entries {
	ENTRIES_EACH,	    /* each call runs one */
	ENTRIES_FLAGGED,    /* the first is flagged, and the call has a C frame */
	ENTRIES_OWN_FRAMES, /* the call puts a frame of its own, on its stack, before them */
};

/* Offsets in CPython's structures. */
struct python_layout {
	__s32 code_type; /* where PyCode_Type is, from _PyRuntime */
	__u16 interpreters, interpreter_next, threads;
	__u16 thread_next, thread_id, thread_frame;
	__u16 code_instructions; /* 0 where a frame's position counts position_units */
	__u8 position_unit;
	__u8 has_c_frames, c_frame_current, c_frame_previous;
	__u8 entries;
	__u8 frame_size, frame_previous, frame_code, frame_position, frame_mark;
	__u8 code_size, code_name, code_file, code_lines, code_first_line;
	__u8 object_type, type_name;
	__u8 string_length, string_state, kind_shift, ascii_size, compact_size;
	__u8 bytes_length, bytes_data;
};

#define MAX_CODE_SEGMENTS 4

struct code_segment {
	__u64 start, end; /* in the file */
	__u64 to_globals; /* from where the file's start would be if all of it were mapped as this
			     is */
};

/* What a file's bytes say of the runtime in it. */
struct interpreter {
	__u32 kind, version;
	struct code_segment segments[MAX_CODE_SEGMENTS];
	union {
		struct python_layout python;
		struct {
			__u64 types; /* from the table of structs, which is its globals */
		} hotspot;
	};
};

enum step_result {
	STEP_FRAME,
	STEP_MARK,
	STEP_SKIP,
	STEP_END, /* from here on, the walk is over */
	STEP_BROKEN,
	STEP_UNSENT,
};

struct remote_text {
	__u64 address, size;
	__u64 width; /* of a character */
};

struct interpreted_walk {
	struct interpreter interpreter;
	__u64 interpreter_file, globals, process, thread_pointer;
	__u64 next_interpreter, thread_state;
	__u64 frame, c_frame, anchor, code_type;
	struct frame next; /* what the last step gave, and its code: */
	struct remote_text name, file, lines;
	__u32 first_line;
	__u64 tail[8];
	__u8 block[256 + 8];
};

/* ---- Files ---- */

struct inode_key {
	__u64 ino;
	__u32 dev, generation;
};

/* What the probe_file program says of a file that ctrprof has open and mapped. */
struct file_probe {
	__u64 file; /* the id that samples in it get; 0 if the mapping was not found */
	struct inode_key mapped, opened; /* these differ on overlayfs */
	__u64 time;
};

/* What the name_address program writes to. */
#define KERNEL_NAME_SIZE 512

/* ---- Counts ---- */

#define COMM_SIZE 16

/* What a count is of. */
enum measure {
	MEASURE_TIMER,	 /* ticks */
	MEASURE_EVENTS,	 /* software events, each of which runs the sampler */
	MEASURE_COUNTER, /* hardware events, a period of which runs it */
	MEASURE_WAITS,	 /* microseconds off the CPU */
};

enum wait_reason {
	WAIT_NONE,
	WAIT_SLEEP,
	WAIT_IO,
	WAIT_RUNQUEUE,
	WAIT_THROTTLED,
	WAIT_REASONS,
};

struct count_key {
	__u64 identity, stack;
	char process[COMM_SIZE], thread[COMM_SIZE];
	__u32 pid;  /* in ctrprof's PID namespace; 0 outside it */
	__u32 wait; /* an enum wait_reason */
};

enum loss {
	LOSS_COUNTS_FULL,
	LOSS_RING_FULL,
	LOSSES,
};

/* For each identity, taken = counted + sent unfinished + lost. */
struct tally {
	__u64 taken;
	__u64 lost[LOSSES];
	__u64 queued; /* the ticks that found a task waiting for the CPU */
	struct identity identity;
};

/* One word, so that a program sees all parts change together. */
union phase {
	struct {
		__u32 generation; /* its low bit picks the counts in use */
		__u32 epoch : 31; /* a stack is sent once in each */
		__u32 page : 1;	  /* picks the tallies: the low bit of the interval's number */
	};
	__u64 word;
};

struct cpu_state {
	__u64 sequence;	 /* odd while the sampler runs on this CPU */
	__u64 untallied; /* samples lost with the tallies full */
	__u64 unused[6]; /* a cache line each */
};

/* ---- Waits ---- */

/* How often something happened in this second and the last. */
struct pace {
	__u32 second, seen, last;
};

#define WAIT_PACES 8

/* A thread's current or last wait, by the address of its task. Times are in microseconds. */
struct wait {
	__u64 began;
	__u64 since;		       /* the time before this is counted; 0 while it runs */
	__u64 woken;		       /* 0 while it is blocked */
	__u64 claimed;		       /* equal to `began` once a sweep has found it old */
	__u64 stack;		       /* 0 if it was not walked */
	__u64 queue;		       /* the cfs_rq that it was woken on... */
	__u64 clock_offset, throttled; /* ...that queue's clock less ours, and its time throttled */
	__u32 odds;
	__u32 reason; /* for being blocked */
	struct pace paces[WAIT_PACES];
};

struct waiter_id {
	__u64 task, began;
};

/* ---- Records in the ring buffer ---- */

enum record_type {
	RECORD_STACK,
	RECORD_PAGE,
	RECORD_UNFINISHED,
	RECORD_EXEC,
	RECORD_MKDIR,
	RECORD_RMDIR,
	RECORD_CODE,
	RECORD_JIT,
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

/* Part of the next RECORD_UNFINISHED from the same CPU. */
struct page_record {
	__u32 type;
	__u32 cpu;
	__u64 time;
	__u64 address;
	__u8 bytes[COPIED_PAGE_SIZE];
};

/* An executable mapping. */
struct vma {
	__u64 start, end;
	__u64 offset; /* of `start` in the file */
	__u64 file;   /* 0 if anonymous */
	__u64 is_interpreter;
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
struct unfinished_record {
	__u32 type;
	__u32 cpu;
	__u64 time;
	__u64 process; /* the object of its JIT frames */
	__u64 code;    /* the bytes at state.pc, or 0 */
	__u64 thread_pointer;
	struct birth birth;
	__u64 weight;
	struct waiter_id waiter; /* zero unless it is a wait */
	__u32 generation;
	__u32 tid;
	struct vma vma;
	struct file_header headers[2]; /* of that file, and of the program */
	struct count_key key;
	struct identity identity;
	struct unwind_state state;
	struct stack_record stack; /* its status is WALK_NO_TABLE, or why only a leaf is wanted */
};

struct exec_record {
	__u32 type;
	__u32 pid;
	struct identity identity;
};

#define MAX_CODE_NAME 1024
#define MAX_CODE_LINES 16384

/* An interpreted function. It is cut after its name, its file's and its table of lines. */
struct code_record {
	__u32 type;
	__u32 pid;
	__u64 id, place;
	__u64 interpreter; /* its file */
	__u32 first_line;
	__u16 name_size, file_size, lines_size;
	__u8 name_width, file_width, kind, version;
	__u8 bytes[2 * MAX_CODE_NAME + MAX_CODE_LINES];
};

/* A process was seen in generated code. */
struct jit_record {
	__u32 type;
	__u32 pid;
	__u64 process, identity;
	struct birth birth;
};

/* Cut after the path's NUL. */
struct cgroup_record {
	__u32 type;
	__u32 slot;
	__u64 id;
	char path[MAX_CGROUP_PATH];
};

/* ---- Fixed when the programs load ---- */

struct config {
	__u32 pid_ns; /* the inode number of ctrprof's own; 0 for the initial one */
	__u32 hierarchy_ids[HIERARCHY_SLOTS]; /* for the v1 slots; 0 where there is none */
	__u32 ring_size;
	__u32 sight_pages; /* for each CPU and second */
	__u32 page_shift;
	__u32 measure;
	__u32 pace; /* how many of a thread's waits, or of a CPU's events, are walked in a second */
	bool has_v2, by_cgroup, by_pid, by_ns, threads, idle, queues, lines;
};
