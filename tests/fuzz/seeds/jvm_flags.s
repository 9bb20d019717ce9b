# A JVM's tables of structs and of types, which lead to one flag.
	.set	BASE, 0x100000
	.macro	pointers labels:vararg
	.irp	label, \labels
	.quad	BASE + \label - start
	.endr
	.endm

	.data
start:	pointers structs, types
structs:
	pointers flag, flags, int
	.quad	1, 0
	pointers list
	pointers flag, count, int
	.quad	1, 0
	pointers one
	pointers flag, address, int
	.quad	0, 8, 0
	.quad	0
types:	pointers flag
	.quad	0, 0, 0, 16
	.quad	0
list:	pointers entry
entry:	pointers name, one
one:	.quad	1
flag:	.asciz	"JVMFlag"
flags:	.asciz	"flags"
count:	.asciz	"numFlags"
address:
	.asciz	"_addr"
int:	.asciz	"uint16_t"
name:	.asciz	"DisableAttachMechanism"
	.byte	0x80		# RAW_INPUT
