/* HotSpot's frames on x86-64. Part of hotspot/callers.h. */
#pragma once

#define SLOT_BYTECODE(version) ((version) == 8 ? -56 : -64)
#define INTERPRETED_FRAME_SIZE(version) (8ULL - SLOT_BYTECODE(version))
#define REG_METHOD REG_BX
#define REG_BYTECODE REG_13

#define CODE_POP_BP 0x5d
#define CODE_ADD_SP_SHORT 0xc48348
#define CODE_ADD_SP 0xc48148
#define CODE_SUB_SP_SHORT 0xec8348
#define CODE_SUB_SP 0xec8148
#define CODE_JUMP_IF_ABOVE 0x870f
#define CODE_POLL_AND_RET 0xc3028541 /* test %eax,(%r10); ret */
#define CODE_LOAD_R10 0xba49
#define CODE_CALL_R10 0xd2ff41
#define MAX_PROLOGUE 48

/* Far code is called through r10. */
shared_function __u64 call_target(__u64 pc)
{
	__u64 before = memory_word(pc - 8);

	if (before >> 40 == CODE_CALL_R10 && (__u16)memory_word(pc - 13) == CODE_LOAD_R10)
		return memory_word(pc - 11);
	return (__u8)(before >> 24) == CODE_CALL ? pc + (__s32)(before >> 32) : 0;
}

/* How much of a compiled method's frame is there. */
enum frame_part {
	FRAME_ABSENT, /* only the return address */
	FRAME_BEGUN,  /* and the caller's bp */
	FRAME_WHOLE,
};

shared_function int subtracts_at(__u64 address, __u32 size)
{
	__u64 code = memory_word(address);

	if ((code & 0xffffff) == CODE_SUB_SP_SHORT)
		return size - (__u8)(code >> 24) <= 16;
	return (code & 0xffffff) == CODE_SUB_SP && size - (__u32)(code >> 24) <= 16;
}

/* add $N,%rsp and pop %rbp; then a poll for a safepoint, and ret. */
shared_inline bool has_left_frame(__u64 before, __u64 code)
{
	if (before >> 56 == CODE_POP_BP &&
	    ((before >> 24 & 0xffffff) == CODE_ADD_SP_SHORT || (before & 0xffffff) == CODE_ADD_SP))
		return true;
	return (__u8)code == CODE_RET || (__u32)code == CODE_POLL_AND_RET ||
	       ((__u16)code == CODE_JUMP_IF_ABOVE && (__u8)(code >> 48) == CODE_RET);
}

/* A prologue touches the stack, pushes bp and subtracts from sp; or subtracts, and stores bp. */
shared_function int part_of_frame(void)
{
	ENTER_HOTSPOT;

	__u64 pc = w->at.pc, before = memory_word(pc - 8), code = memory_word(pc);

	if ((__u8)code == CODE_PUSH_BP || (code & 0xffffff) == CODE_STACK_BANG ||
	    has_left_frame(before, code))
		return (code & 0xffffff) == CODE_STACK_BANG && (__s32)(code >> 24) >= 0
			       ? FRAME_WHOLE
			       : FRAME_ABSENT;
	if ((__u8)code == CODE_POP_BP || (code & 0xffffff) == CODE_MOV_SP_BP_2)
		return FRAME_BEGUN;
	if (subtracts_at(pc, vm->blob.frame_size) &&
	    (before >> 56 == CODE_PUSH_BP || before >> 40 == CODE_MOV_SP_BP_2))
		return FRAME_BEGUN;
	if (!vm->is_in_prologue)
		return FRAME_WHOLE;
#pragma GCC unroll 1
	for (__u32 back = 4; back <= MAX_PROLOGUE; back++)
		if (subtracts_at(pc - back, vm->blob.frame_size))
			return FRAME_WHOLE;
	return FRAME_ABSENT;
}

#define CODE_STORE_BP_SHORT 0x246c8948
#define CODE_STORE_BP 0x24ac8948
#define MAX_SPILLED_WORDS 3

/* Barriers of the collectors push many registers around their calls. Other code spills a few. */
shared_function int guess_in_method(__u32 n)
{
	ENTER_HOTSPOT;

	__u64 sp = w->at.sp, top = sp + vm->blob.frame_size + 8ULL * n;
	int part = !w->is_interrupted	 ? FRAME_WHOLE
		   : vm->blob.frame_size ? part_of_frame()
					 : FRAME_ABSENT;

	if (part == FRAME_ABSENT)
		return n ? FIT_END : caller_at(vm, stack_word(sp), sp + 8, w->at.fp, FIT_MAY);
	if (part == FRAME_BEGUN)
		return n ? FIT_END : caller_above(vm, sp + 16, FIT_MAY);
	if (!w->is_interrupted)
		return caller_above(vm, top, FIT_MAY);

	__u32 code = memory_word(w->at.pc);

	if (!n && (code == CODE_STORE_BP_SHORT || code == CODE_STORE_BP) && vm->is_in_prologue)
		return caller_at(vm, stack_word(top - 8), top, w->at.fp, FIT_MAY);
	return caller_above(vm, top, n > MAX_SPILLED_WORDS ? FIT_SURE : FIT_MAY);
}

/* Code with no frame leaves bp alone, so a frame that bp leads to may be a far caller's. */
shared_function int guess_in_stub(__u32 n)
{
	ENTER_HOTSPOT;

	__u64 sp = w->at.sp, fp = w->at.fp, r13 = register_value(REG_13);
	bool has_record = is_just_above(fp, sp), has_r13 = is_just_above(r13, sp);

	switch (n) {
	case 0:
		return vm->blob.frame_size && !w->is_interrupted
			       ? caller_above(vm, sp + vm->blob.frame_size, FIT_MAY)
			       : FIT_NOT;
	case 1:
		return has_record
			       ? caller_above(vm, fp + 16, w->is_interrupted ? FIT_SURE : FIT_MAY)
			       : FIT_NOT;
	case 2:
		return caller_at(vm, stack_word(sp), sp + 8, fp, FIT_MAY);
	case 3:
		return stack_word(sp) == fp ? caller_above(vm, sp + 16, FIT_MAY) : FIT_NOT;
	case 4: /* Adapters between compiled and interpreted code keep their first sp in r13. */
		return has_r13 ? caller_at(vm, register_value(REG_AX), r13, fp, FIT_MAY) : FIT_NOT;
	case 5:
		if (!has_r13)
			return FIT_NOT;
		return is_in_code_cache(stack_word(sp))
			       ? caller_at(vm, stack_word(sp), r13, fp, FIT_MAY)
			       : caller_at(vm, stack_word(r13), r13 + 8, fp, FIT_MAY);
	case 6: /* called from native code, or through a register */
		if (!has_record || (is_in_code_cache(stack_word(fp + 8)) && fp - sp > 256))
			return FIT_NOT;
		return is_in_code_cache(stack_word(fp + 8)) && call_target(stack_word(fp + 8))
			       ? FIT_NOT
			       : caller_above(vm, fp + 16, FIT_MAY);
	case 7:
		return vm->blob.frame_size ? caller_above(vm, sp + vm->blob.frame_size, FIT_MAY)
					   : FIT_NOT;
	default:
		sp += 8ULL * (n - 7);
		return caller_at(vm, stack_word(sp), sp + 8, fp, FIT_SURE);
	}
}

/* A method's entry has its caller's sp in r13, until it has pushed most of the frame. */
shared_inline bool is_entering_method(const struct stack_walk *w)
{
	return is_just_above(register_value(REG_13), w->at.sp) ||
	       w->at.fp - w->at.sp < INTERPRETED_FRAME_SIZE(w->runtime.version);
}

/* Between two methods, the return address moves among the stack, ax and r13. */
shared_function int guess_in_interpreter(__u32 n)
{
	ENTER_HOTSPOT;

	__u64 sp = w->at.sp, fp = w->at.fp, r13 = register_value(REG_13),
	      bx = register_value(REG_BX);
	__u64 caller_sp = is_just_above(r13, sp) ? r13 : is_just_above(bx, sp) ? bx : sp;
	__u64 call_sp = is_just_above(fp, sp) ? stack_word(fp + SLOT_CALL_SP) : 0;

	if (fp - sp < INTERPRETED_FRAME_SIZE(w->runtime.version) && !n)
		return caller_at(vm, stack_word(fp + 8),
				 fp == sp ? r13 : stack_word(fp + SLOT_CALLER_SP), stack_word(fp),
				 FIT_MAY);
	switch (n) {
	case 0: /* No frame has room below the one at bp. From JDK 22 the slot counts words. */
		call_sp = (__s64)call_sp < 0 ? fp + 8 * call_sp : call_sp;
		return call_sp - sp <= 32 ? caller_at(vm, w->at.pc, sp, fp, FIT_MAY) : FIT_NOT;
	case 1:
		return caller_at(vm, r13, caller_sp, fp, FIT_MAY);
	case 2:
		return caller_at(vm, stack_word(sp), caller_sp, fp, FIT_MAY);
	case 3:
		return caller_at(vm, register_value(REG_AX), caller_sp, fp, FIT_MAY);
	case 4:
		return stack_word(sp) == fp
			       ? caller_at(vm, stack_word(sp + 8), caller_sp, fp, FIT_MAY)
			       : FIT_NOT;
	default:
		return FIT_END;
	}
}
