/* The routines of unusual.c, as unusual-x86.S describes them. */
#define FUNCTION(name) .globl name; .type name, @function; .p2align 4; name
#define LABEL(name) .globl name; .p2align 4; name

	.text
FUNCTION(keeps_frame):
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	ldp x29, x30, [sp], #16
	ret

FUNCTION(frameless):
	subs x0, x0, #1
	b.ne frameless
	ret

FUNCTION(misleading):
	stp x29, x30, [sp, #-16]!
	mov x29, x1
	blr x0
	ldp x29, x30, [sp], #16
	ret

/* Tables are not read on arm64, so its case follows it directly. */
FUNCTION(by_table):
	stp x29, x30, [sp, #-48]!
	adr x2, its_case
	cbz x0, 1f
	br x2
1:	ldp x29, x30, [sp], #48
	ret
	.type its_case, @function
its_case:
	blr x0
	adr x2, 1b
	br x2

FUNCTION(opaque):
	stp x29, x30, [sp, #-32]!
	str x19, [sp, #16]
	mov x29, x1
	mov x19, sp
	mvn x19, x19
	mvn x2, x19
	and sp, x2, #-64
	blr x0
	mvn x19, x19
	mov sp, x19
	ldr x19, [sp, #16]
	ldp x29, x30, [sp], #32
	ret

FUNCTION(jumped_into):
	str x30, [sp, #-16]!
	ldr x30, [x1, #8]
	add x30, x30, #3
	adr x2, inner
	br x2
FUNCTION(inner):
	str x30, [sp, #-16]!
	blr x0
	adr x2, 1f
	str x2, [sp]
	ldr x30, [sp], #16
	ret
1:	ldr x30, [sp], #16
	ret

FUNCTION(switches_stack):
	.cfi_startproc
	.cfi_signal_frame
	stp x29, x30, [sp, #-16]!
	.cfi_def_cfa_offset 16
	.cfi_offset x29, -16
	.cfi_offset x30, -8
	mov x2, sp
	sub x3, x1, #8
	stp x3, x2, [x1, #-16]!
	mov sp, x1
	/* CFA = **sp + 16 */
	.cfi_escape 0x0f, 8, 0x8f, 0, 0x06, 0x23, 0, 0x06, 0x23, 16
	blr x0
	ldr x2, [sp, #8]
	mov sp, x2
	.cfi_def_cfa sp, 16
	ldp x29, x30, [sp], #16
	.cfi_def_cfa_offset 0
	.cfi_restore x29
	.cfi_restore x30
	ret
	.cfi_endproc

FUNCTION(null_ended):
	mov sp, x1
	mov x30, #0
	br x0

	.section .rodata
LABEL(three_methods):
	stp x29, x30, [sp, #-16]!
	mov x29, sp
	bl 1f
	ldp x29, x30, [sp], #16
	ret
1:	str x30, [sp, #-16]!
	bl 2f
	ldr x30, [sp], #16
	ret
2:	stp x29, x30, [sp, #-48]!
	mov x29, sp
	blr x0
	ldp x29, x30, [sp], #48
	ret
LABEL(three_methods_end):

LABEL(endless):
	stp x29, x30, [sp, #-32]!
	mov x29, sp
	mov x19, x0
1:	blr x19
	b 1b
LABEL(endless_end):

LABEL(small_frame):
	str x30, [sp, #-16]!
	blr x0
	ldr x30, [sp], #16
	ret
LABEL(large_frame):
	str x30, [sp, #-80]!
	blr x0
	ldr x30, [sp], #80
	ret
LABEL(frames_end):

	.section .note.GNU-stack, "", @progbits
