/* HotSpot's frames on arm64. Part of hotspot/callers.h. */
#pragma once

#define SLOT_BYTECODE(version) ((version) == 8 ? -56 : -72)
#define INTERPRETED_FRAME_SIZE(version) (8ULL - SLOT_BYTECODE(version))
#define REG_METHOD 12
#define REG_BYTECODE 22
#define REG_CALLER_SP(version) ((version) < 20 ? 13 : 19)

#define CODE_BL 0x94000000
#define CODE_BL_MASK 0xfc000000
#define CODE_SUB_SP 0xd10003ff /* sub sp, sp, #N */
#define CODE_ADD_SP 0x910003ff
#define CODE_IMMEDIATE_MASK 0xff8003ff
#define CODE_STORE_RECORD 0xa9007bfd /* stp x29, x30, [sp, #N] */
#define CODE_LOAD_RECORD 0xa9407bfd
#define CODE_POP_RECORD 0xa8c07bfd /* ldp x29, x30, [sp], #N */
#define MAX_EPILOGUE 6
#define MAX_PROLOGUE 16

shared_function __u64 call_target(__u64 pc)
{
	__u32 code = memory_word(pc - 4);

	return (code & CODE_BL_MASK) == CODE_BL ? pc - 4 + ((__s64)((__u64)code << 38) >> 36) : 0;
}

/* What an instruction does to a frame. */
enum frame_move {
	MOVES_NOTHING,
	MOVES_SUBTRACTS,
	MOVES_STORES,
	MOVES_PUSHES,
	MOVES_LOADS,
	MOVES_ADDS,
	MOVES_POPS,
	MOVES_RETURNS,
};

shared_function int move_at(__u64 address)
{
	__u32 code = memory_word(address), pair = code & CODE_PUSH_RECORD_MASK;

	if ((code & CODE_IMMEDIATE_MASK) == CODE_SUB_SP)
		return MOVES_SUBTRACTS;
	if ((code & CODE_IMMEDIATE_MASK) == CODE_ADD_SP)
		return MOVES_ADDS;
	return code == CODE_RET		   ? MOVES_RETURNS
	       : pair == CODE_STORE_RECORD ? MOVES_STORES
	       : pair == CODE_PUSH_RECORD  ? MOVES_PUSHES
	       : pair == CODE_LOAD_RECORD  ? MOVES_LOADS
	       : pair == CODE_POP_RECORD   ? MOVES_POPS
					   : MOVES_NOTHING;
}

/* The last of so many instructions before `pc` that does anything, or else MOVES_NOTHING. */
shared_function int last_move(__u64 pc, __u32 count)
{
	int move = MOVES_NOTHING;

#pragma GCC unroll 1
	for (__u32 i = 1; i <= MAX_PROLOGUE; i++) {
		if (i > count || move)
			break;
		move = move_at(pc - 4ULL * i);
		/* Other code adds to sp too. */
		if (move == MOVES_ADDS && move_at(pc - 4ULL * i - 4) != MOVES_LOADS)
			move = move_at(pc) == MOVES_POPS ? MOVES_PUSHES : MOVES_RETURNS;
	}
	return move;
}

/*
 * A small frame is made by sub and stp, and removed by ldp and add. A large one, and a native
 * method's, by a push and sub, and removed by add and a pop.
 */
shared_function int guess_in_method(__u32 n)
{
	ENTER_HOTSPOT;

	__u64 sp = w->at.sp, fp = w->at.fp, top = sp + vm->blob.frame_size;

	if (!w->is_interrupted)
		return caller_above(vm, top + 16ULL * n, FIT_MAY);

	int last = last_move(w->at.pc, vm->is_in_prologue ? MAX_PROLOGUE : MAX_EPILOGUE);
	int next = move_at(w->at.pc);
	bool is_absent = !vm->blob.frame_size || last == MOVES_ADDS || last == MOVES_POPS ||
			 next == MOVES_RETURNS ||
			 (vm->is_in_prologue && (!last || last == MOVES_RETURNS));

	if (!n && is_absent)
		return caller_at(vm, register_value(REG_RETURN), sp, fp, FIT_MAY);
	if (!n && last == MOVES_SUBTRACTS && next == MOVES_STORES)
		return caller_at(vm, register_value(REG_RETURN), top, fp, FIT_MAY);
	if (!n && (last == MOVES_PUSHES || next == MOVES_POPS))
		return caller_above(vm, sp + 16, FIT_MAY);
	return caller_above(vm, top + 16ULL * (n ? n - 1 : 0), n > 3 ? FIT_SURE : FIT_MAY);
}

/* A stub that has made no frame has left both fp and the return address alone. */
shared_function int guess_in_stub(__u32 n)
{
	ENTER_HOTSPOT;

	__u64 sp = w->at.sp, fp = w->at.fp;
	__u64 link = w->is_interrupted ? register_value(REG_RETURN) : 0;
	__u64 caller_sp = register_value(REG_CALLER_SP(w->runtime.version));
	bool has_record = is_just_above(fp, sp);

	switch (n) {
	case 0:
		return vm->blob.frame_size && !w->is_interrupted
			       ? caller_above(vm, sp + vm->blob.frame_size, FIT_MAY)
			       : FIT_NOT;
	case 1:
		if (!has_record)
			return FIT_NOT;
		return caller_above(vm, fp + 16,
				    !link || blob_holds(&vm->blob, link) ||
						    stack_word(fp + 8) == link
					    ? FIT_MAY
					    : FIT_SURE);
	case 2:
		return link && stack_word(sp + 8) == link ? caller_above(vm, sp + 16, FIT_MAY)
							  : FIT_NOT;
	case 3:
		return blob_holds(&vm->blob, link) ? FIT_NOT : caller_at(vm, link, sp, fp, FIT_MAY);
	case 4: /* an adapter that is moving arguments, between compiled and interpreted code */
		return is_just_above(caller_sp, sp) ? caller_at(vm, link, caller_sp, fp, FIT_MAY)
						    : FIT_NOT;
	case 5:
		return vm->blob.frame_size ? caller_above(vm, sp + vm->blob.frame_size, FIT_MAY)
					   : FIT_NOT;
	default:
		return FIT_END;
	}
}

/* A method's entry has its caller's sp in a register, until it has stored most of the frame. */
shared_inline bool is_entering_method(const struct stack_walk *w)
{
	return is_just_above(register_value(REG_CALLER_SP(w->runtime.version)), w->at.sp);
}

/* Between two methods, the return address is in its register. An exit has sp in x9 or x20. */
shared_function int guess_in_interpreter(__u32 n)
{
	ENTER_HOTSPOT;

	__u64 sp = w->at.sp, fp = w->at.fp, link = register_value(REG_RETURN);
	__u64 caller_sp = n == 0   ? register_value(REG_CALLER_SP(w->runtime.version))
			  : n == 1 ? sp
			  : n == 2 ? register_value(9)
				   : register_value(20);

	if (n > 3)
		return FIT_END;
	if (!is_just_above(caller_sp, sp))
		return FIT_NOT;
	/* The entry sets fp before the frame is whole. */
	if (!n && is_just_above(fp, sp) && fp < caller_sp && stack_word(fp + 8) == link)
		fp = stack_word(fp);
	return caller_at(vm, link, caller_sp, fp, FIT_MAY);
}
