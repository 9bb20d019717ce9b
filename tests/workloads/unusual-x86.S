/* The routines of unusual.c. Only those that say so have unwind data. */
#define FUNCTION(name) .globl name; .type name, @function; .p2align 4; name
#define LABEL(name) .globl name; .p2align 4; name

	.text
FUNCTION(keeps_frame):
	push %rbp
	mov %rsp, %rbp
	and $-32, %rsp
	leave
	ret

FUNCTION(frameless):
	dec %rdi
	jnz frameless
	ret

/* bp points at a frame that never was. */
FUNCTION(misleading):
	push %rbp
	mov %rsi, %rbp
	call *%rdi
	pop %rbp
	ret

/* The only way to its case is through the table, and the only way on is through another jump. */
FUNCTION(by_table):
	sub $40, %rsp
	mov $1, %eax
	cmp $1, %eax
	ja 1f
	lea 3f(%rip), %rdx
	movslq (%rdx, %rax, 4), %rax
	add %rdx, %rax
	jmp *%rax
1:	add $40, %rsp
	ret
FUNCTION(between):
	ret
FUNCTION(its_case):
2:	call *%rdi
	lea 1b(%rip), %rax
	jmp *%rax
	.p2align 2
3:	.long 1b - 3b, 2b - 3b

/* It keeps its stack pointer where no analysis would look. */
FUNCTION(opaque):
	push %rbx
	push %rbp
	mov %rsi, %rbp
	mov %rsp, %rbx
	not %rbx
	and $-64, %rsp
	call *%rdi
	not %rbx
	mov %rbx, %rsp
	pop %rbp
	pop %rbx
	ret

/* What looks like the inner routine's return address is inside another function, after no call. */
FUNCTION(jumped_into):
	push %rax
	push 8(%rsi)
	lea inner(%rip), %rax
	jmp *%rax
FUNCTION(inner):
	push %rax
	call *%rdi
	lea 1f(%rip), %rax
	mov %rax, 8(%rsp)
	pop %rax
	ret
1:	pop %rax
	ret

/* As in OpenSSL's AES-GCM: its frame hangs from a register that only its own helper leaves alone. */
FUNCTION(from_scratch):
	.cfi_startproc
	push %rbx
	.cfi_def_cfa_offset 16
	.cfi_offset %rbx, -16
	mov %rsp, %r11
	.cfi_def_cfa_register %r11
	and $-64, %rsp
	call helper
	mov %r11, %rsp
	.cfi_def_cfa_register %rsp
	pop %rbx
	.cfi_def_cfa_offset 8
	ret
	.cfi_endproc
FUNCTION(helper):
	.cfi_startproc
	mov $500000, %ecx
1:	dec %ecx
	jnz 1b
	ret
	.cfi_endproc

/* As OCaml's runtime does it, with unwind data that claims to be a signal frame's. */
FUNCTION(switches_stack):
	.cfi_startproc
	.cfi_signal_frame
	mov %rsp, -8(%rsi)
	lea -8(%rsi), %rax
	mov %rax, -16(%rsi)
	lea -16(%rsi), %rsp
	/* CFA = **rsp + 8 */
	.cfi_escape 0x0f, 8, 0x77, 0, 0x06, 0x23, 0, 0x06, 0x23, 8
	call *%rdi
	mov 8(%rsp), %rsp
	.cfi_def_cfa %rsp, 8
	ret
	.cfi_endproc

FUNCTION(null_ended):
	mov %rsi, %rsp
	push $0
	jmp *%rdi

	.section .rodata
/* As .NET makes them: the method in the middle keeps no frame. */
LABEL(three_methods):
	push %rbp
	mov %rsp, %rbp
	call 1f
	pop %rbp
	ret
1:	push %rax
	call 2f
	add $8, %rsp
	ret
2:	push %rbp
	mov %rsp, %rbp
	call *%rdi
	pop %rbp
	ret
LABEL(three_methods_end):

LABEL(endless):
	push %rbp
	push %rbx
	push %rax
	lea 16(%rsp), %rbp
	mov %rdi, %rbx
1:	call *%rbx
	jmp 1b
LABEL(endless_end):

LABEL(small_frame):
	sub $8, %rsp
	call *%rdi
	add $8, %rsp
	ret
LABEL(large_frame):
	sub $72, %rsp
	call *%rdi
	add $72, %rsp
	ret
LABEL(frames_end):

	.section .note.GNU-stack, "", @progbits
