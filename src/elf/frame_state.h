/*
 * What is known of the registers and the stack before one instruction.
 *
 * A value is a symbol plus a constant. The symbols are "what a register held at the start" and
 * "what one instruction made". The start is the function's entry, so the CFA is the first stack
 * pointer plus what a call pushes. A probe starts at any instruction instead, and learns where the
 * CFA is only when it reaches a place whose shape is known.
 */
#pragma once

#include "base/vec.h"
#include "elf/arch.h"
#include "elf/instruction.h"

struct value {
	uint32_t symbol; /* 0 if nothing is known */
	int32_t offset;
};

/* The registers that rules restore; the return address is the last. */
#define TRACKED_REGS (SAVED_REGS + 1)

/* The words of the stack that are followed. The first are where each tracked register was saved. */
enum slot {
	SLOT_SP_IN_REALIGNED = TRACKED_REGS, /* the copy of sp that a realigned frame hangs from */
	SLOT_SP,			     /* any other copy of it */
	SLOTS,
};

enum frame_phase {
	PHASE_CALLED,
	PHASE_CLONING,	 /* after the system call, while both threads run the same instructions */
	PHASE_OUTERMOST, /* a thread starts here */
	PHASE_EXITED,	 /* after the system call that ends it */
};

struct frame_state {
	struct value regs[REGS + 1];
	struct stored {
		struct value address, value;
	} slots[SLOTS];
	struct value sp_at_call; /* of the last call on this path */
	int32_t limit;		 /* the last constant that was compared, which may bound a table */
	uint8_t compared;	 /* the register that sp was just compared with, or REG_NONE */
	uint8_t phase;
};

/* How to find the caller from one instruction: a rule, in a form for every machine. */
struct frame_shape {
	struct column saved[TRACKED_REGS];
	int32_t cfa_offset;
	uint8_t kind; /* RULE_NONE, RULE_ENTRY, RULE_SIGNAL, RULE_CFA or RULE_CFA_LOADED */
	uint8_t cfa_reg, operand, is_cloning;
};

/* What the symbols that instructions made stand for. Set `convention`, and zero the rest. */
struct symbols {
	const struct convention *convention;
	VEC(struct origin) origins; /* by instruction */
};

struct origin {
	struct value addresses[2]; /* that each of its first effects read from, if any did */
	uint8_t entry_size;	   /* unless 0, it read an entry of the table at that address */
};

/* At a function's entry. */
void frame_state_at_entry(struct frame_state *state, const struct convention *convention);
struct frame_shape frame_shape_at_entry(const struct convention *convention);

/* At the start of a probe. */
void frame_state_unknown(struct frame_state *state);

/* A state, in terms of the function's entry, that has this shape. */
void frame_state_from_shape(struct frame_state *state, const struct convention *convention,
			    const struct frame_shape *shape);

/* Runs one instruction. `id` is its index in symbols->origins. */
void frame_state_apply(struct frame_state *state, struct symbols *symbols,
		       const struct instruction *instruction, uint32_t id);

/* Before a system call: whether it may make a thread on another stack. */
bool frame_state_clones(const struct frame_state *state, const struct convention *convention);

/* After an instruction, for each side of a branch. */
void frame_state_branch(struct frame_state *state, const struct instruction *branch, bool is_taken);

/* Keeps only what is true of both. Returns whether `state` changed. */
bool frame_state_meet(struct frame_state *state, const struct frame_state *other);

/* Gives the stack pointer a symbol of its own, where it differs from path to path. */
void frame_state_rename_sp(struct frame_state *state, uint32_t id);

/* For a state that is in terms of the function's entry. */
struct frame_shape frame_state_shape(const struct frame_state *state,
				     const struct convention *convention);

/* The state has reached a place with the shape `there`. Gives the shape at its start. */
struct frame_shape frame_state_shape_at_start(const struct frame_state *state,
					      struct symbols *symbols,
					      const struct frame_shape *there);

/* Whether the function has made the record of its frame pointer and return address. */
bool frame_state_has_record(const struct frame_state *state, const struct convention *convention);

/* Whether it has saved any of the registers that it must preserve. */
bool frame_state_has_saved(const struct frame_state *state);

/* Whether the stack pointer has moved since the last call by an amount that no call could follow.
 */
bool frame_state_is_misaligned(const struct frame_state *state);

/* Whether that call had the ABI's alignment, given the shape that the state has reached. */
bool frame_state_fits_last_call(const struct frame_state *state, const struct frame_shape *there);

/* Whether the frame is as it was at the entry, as it is for a tail call. */
bool frame_state_is_bare(const struct frame_state *state);

struct jump_table {
	uint64_t address, base;	    /* each entry is added to the base */
	uint32_t entry_size, count; /* the count is 0 if it is not known */
};

/* After an indirect jump: whether it went through a table. */
bool frame_state_jump_table(const struct frame_state *state, const struct symbols *symbols,
			    struct jump_table *table);

struct rule frame_shape_rule(const struct frame_shape *shape, const struct convention *convention);
