/* Unwind tables: rules, rows and chunks. */
#pragma once

#include "bpf/abi/id.h"
#include "bpf/abi/regs.h"

#define CHUNK_SHIFT 18 /* a chunk covers 256 KiB of a file */
#define RULE_INDEX_BITS (32 - CHUNK_SHIFT)
#define MAX_CHUNK_RULES (1U << RULE_INDEX_BITS)
#define POOL_PAGE_SHIFT 10
#define POOL_PAGE_WORDS (1U << POOL_PAGE_SHIFT)

/* Rows that are inferred from instructions have chunks of their own, made only when sampled. */
#define OFFSET_IN_GAP (1ULL << 60)

enum rule_kind {
	RULE_NONE,	       /* no unwind data, and the instructions did not give a rule */
	RULE_UNSUPPORTED,      /* unwind data that no other kind expresses */
	RULE_ENTRY,	       /* a thread starts here */
	RULE_CFA,	       /* CFA = cfa_reg + cfa_offset */
	RULE_CFA_LOADED,       /* CFA = *(cfa_reg + cfa_offset) + operand */
	RULE_CFA_LOADED_TWICE, /* CFA = **(cfa_reg + cfa_offset) + operand */
	RULE_CFA_INDEXED,      /* CFA = *(cfa_reg + cfa_offset + 8 * register `operand`) + 8 */
	RULE_PLT,	       /* as RULE_CFA, and a word more from byte `operand` of each 16 */
	RULE_SIGNAL,	    /* a signal frame; in a 32-bit one, cfa_offset leads to the saved sp */
	RULE_FRAME_POINTER, /* the code of a runtime that is known to keep frame pointers */
	RULE_GAP,	    /* no unwind data: look the offset up again with OFFSET_IN_GAP */
	RULE_GO_SYSTEM,	    /* runtime.systemstack before Go 1.21 */
	RULE_GO_CGO,	    /* runtime.asmcgocall before Go 1.21 */
	/* These two are only for all of a process's generated code. See unwind/short_cuts.h. */
	RULE_PUSHES,  /* its frames hold nothing but pushed registers */
	RULE_ALIGNED, /* it aligns its frames as C does, and has stubs that keep none */
};

#define RULE_RETURN_IN_REG (1 << 0) /* the return address is in register `operand` */
#define RULE_RETURN_EXACT (1 << 1)  /* the caller was interrupted, and made no call */
#define RULE_INFERRED (1 << 2) /* from the instructions: its step must land just after a call */
#define RULE_AT_CALL (1 << 3)  /* inferred, and the instruction is a call */
#define RULE_CLONES (1 << 4)   /* a new thread runs here too, with 0 from its system call */
#define RULE_OF_INTERPRETER                                                                        \
	(1 << 5) /* for code that one generates: its step must land in that one */

/* How to get from a frame to its caller's. */
struct rule {
	__s32 cfa_offset;
	__u8 kind, cfa_reg, operand, flags;
	struct saved_regs saved;
};

#define RULE_WORDS 4

/* What each CPU's cache knows a rule by. `version` is hashed again when a file is forgotten. */
shared_inline __u64 rule_tag(__u64 file, __u64 version, __u64 offset)
{
	return id_mix(id_mix(version, file), offset);
}

struct chunk_key {
	__u64 file, index;
};

/* The index of no real chunk. Its `rules` and `rows` are the offset and size of the file's code. */
#define CHUNK_OF_TEXT (~0ULL)

enum chunk_kind {
	CHUNK_ROWS,
	CHUNK_JIT,     /* the file is no ELF: its code is known by address */
	CHUNK_NO_FILE, /* userspace could not read the file */
	CHUNK_ABSENT,  /* not in the map: the sample must be deferred */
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
