/*
 * Where a frame's caller is, when that is in doubt.
 *
 * HotSpot describes a frame only as it is at calls into Java or the VM. A sample may find it half
 * built, half gone, or with registers pushed below it. So each processor has a list of guesses for
 * each kind of frame, with the likeliest first. A guess must give a return address that fits.
 */
#pragma once

#include "bpf/runtimes/hotspot/code_cache.h"

#define MAX_GUESSES 96
#define MAX_STUB_FRAME 8192

/* How well a return address fits; and how well a guess needs it to. */
enum fit {
	FIT_NOT,  /* of a guess: it does not apply */
	FIT_MAY,  /* a call precedes it that could have led to the frame */
	FIT_SURE, /* that call goes straight to the frame's blob */
	FIT_END,  /* there are no more guesses */
};

/* A whole frame ends with the caller's frame pointer and the return address. */
shared_inline enum fit caller_above(struct hotspot_state *vm, __u64 top, enum fit needed)
{
	vm->caller = (struct frame_regs){ stack_word(top - 8), top, stack_word(top - 16) };
	return needed;
}

shared_inline enum fit caller_at(struct hotspot_state *vm, __u64 pc, __u64 sp, __u64 fp,
				 enum fit needed)
{
	vm->caller = (struct frame_regs){ pc, sp, fp };
	return needed;
}

shared_inline bool is_just_above(__u64 address, __u64 sp)
{
	return address - sp <= MAX_STUB_FRAME && !(address & 7);
}

/* The slots of an interpreted frame, from its frame pointer. */
#define SLOT_CALLER_SP (-8)
#define SLOT_CALL_SP (-16) /* 0 unless it is calling a method */
#define SLOT_METHOD (-24)

/*
 * These define the slot of the bytecode's address, the registers of that and of the method, and:
 *
 *   call_target(pc)        of the call before that address, or 0 if it is not known
 *   guess_in_method(n), guess_in_stub(n), guess_in_interpreter(n)
 *                          set vm->caller, and return an enum fit
 *   is_entering_method()   whether the interpreter has the method in its register, and no frame
 */
#if TARGET_IS_ARM64
#include "bpf/runtimes/hotspot/arm64/guess.h"
#else
#include "bpf/runtimes/hotspot/x86/guess.h"
#endif

/* Of vm->caller to vm->blob. It searches for blobs. */
shared_function int fit_of_caller(void)
{
	ENTER_HOTSPOT;

	__u64 pc = vm->caller.pc;

	/* The VM and native methods call some stubs. */
	if (!is_in_code_cache(pc))
		return vm->blob.kind == BLOB_STUB && follows_call(pc) ? FIT_MAY : FIT_NOT;

	__u64 target = call_target(pc);

	if (blob_holds(&vm->blob, target))
		return FIT_SURE;

	int kind = find_blob(pc);

	if (kind == BLOB_NONE)
		return FIT_NOT;
	/* The JVM writes return addresses of its own to the interpreter, and to deoptimise or thaw.
	 */
	if (kind != BLOB_METHOD || pc >= blob_part(PART_STUBS))
		return FIT_MAY;
	if (!follows_call(pc))
		return FIT_NOT;
	/* A call into the interpreter goes through a stub of the caller's own. */
	if (blob_holds(&vm->found, target))
		return FIT_MAY;
	/* Stacks are full of the return addresses of calls that are over. */
	return vm->blob.kind == BLOB_METHOD && find_blob(target) == BLOB_METHOD &&
			       vm->found.method != vm->blob.method
		       ? FIT_NOT
		       : FIT_MAY;
}

/* Returns FIT_MAY if that guess gives a caller, FIT_NOT if not, or FIT_END. */
shared_function int try_guess(__u32 n)
{
	ENTER_HOTSPOT;

	int needed = vm->blob.kind == BLOB_INTERPRETER ? guess_in_interpreter(n)
		     : vm->blob.kind == BLOB_STUB      ? guess_in_stub(n)
						       : guess_in_method(n);

	if (needed == FIT_NOT || needed == FIT_END)
		return needed;
	vm->caller.pc = code_address(vm->caller.pc);
	return vm->caller.sp >= w->at.sp && fit_of_caller() >= needed ? FIT_MAY : FIT_NOT;
}

/* Goes on from vm->guess. False if none is left that fits. */
shared_inline int guess_caller(void)
{
	ENTER_HOTSPOT;

	int fit = FIT_NOT;

#pragma GCC unroll 1
	for (__u32 i = 0; i < MAX_GUESSES && fit == FIT_NOT; i++)
		fit = vm->guess < MAX_GUESSES ? try_guess(vm->guess++) : FIT_END;
	return fit == FIT_MAY;
}
