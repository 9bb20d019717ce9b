# An assembly with one method, which is compiled both ahead of time and by the JIT; and its PDB.
	.set	BASE, 0x100000
	.macro	pointer label, page, less=0
	.quad	BASE + \page * 4096 + \label - image - \less
	.endm

	.data
image:	.ascii	"MZ"
	.org	0x3c
	.long	pe - image
pe:	.ascii	"PE\0\0"
	.short	0x8664, 1
	.long	1, 0, 0
	.short	section - optional, 0
optional:
	.short	0x20b
	.org	optional + 112 + 8 * 6
	.long	debug - image, 28
	.org	optional + 112 + 8 * 14
	.long	cli - image, 72
section:
	.ascii	".text\0\0\0"
	.long	0x10000, 0, 0x10000, 0
debug:	.long	0, 0, 0, 2, 20, codeview - image, 0
codeview:
	.ascii	"RSDS", "the id of a PDB."
cli:	.long	72, 0, 4096 + metadata - image
	.org	cli + 64
	.long	2 * 4096 + ready_to_run - image, 0

metadata:
	.ascii	"BSJB"
	.long	0, 0, 0
	.short	0, 2
	.long	tables - metadata, 0
	.ascii	"#~\0\0"
	.long	strings - metadata, 0
	.ascii	"#Strings\0\0\0\0"
tables:	.quad	0, 1 << 0x02 | 1 << 0x06 | 1 << 0x29, 0
	.long	2, 1, 1
	.short	0, 0, outer - strings, outer - strings, 0, 1, 1	# two types
	.short	0, 0, inner - strings, 0, 0, 1, 1
	.short	0, 0, 0, 0, method - strings, 0, 1
	.short	2, 1						# the second is nested in the first
strings:
	.byte	0
outer:	.asciz	"Shop"
inner:	.asciz	"<Run>d__7"
method:	.asciz	"MoveNext"

ready_to_run:
	.ascii	"RTR\0"
	.long	0, 0, 3
	.long	102, functions - image, 12
	.long	103, 3 * 4096 + methods - image, generics - methods
	.long	109, 4 * 4096 + generics - image, generics_end - generics
functions:
	.long	code - image, pdb - image, 0
methods:
	.byte	8, 1, 0, 0
generics:
	.byte	0, 2, 4, 0, 2					# one bucket with one entry
	.byte	0x44, 0x15, 0x12, 8, 1, 0x0e, 1			# its owner and its row
	.byte	1, 0x14, 8, 1, 0, 0, 0				# its argument and its function
generics_end:

	.balign	8
header:	pointer	bounds, 5
	.quad	0, 0
	pointer	description, 6
	.long	1, code - image, pdb - image, pdb - image
chunk:	pointer	type, 7
	.quad	0, 0
description:
	.quad	1
type:	.quad	0, 0, 0
	pointer	module, 8, 272
	.quad	0, 0
module:	pointer	assembly, 9, 8
assembly:
	pointer	file, 10, 120
file:	pointer	layout, 11, 8
layout:	.quad	BASE
bounds:	.byte	0, 0x01, 0x02, 0x04, 0x57, 0

	.org	0x600 - 8
	pointer	header, 12
code:	.org	0x640

pdb:	.ascii	"BSJB"
	.long	0, 0, 0
	.short	0, 3
	.long	id - pdb, 0
	.ascii	"#Pdb\0\0\0\0"
	.long	pdb_tables - pdb, 0
	.ascii	"#~\0\0"
	.long	blobs - pdb, 0
	.ascii	"#Blob\0\0\0"
id:	.ascii	"the id of a PDB."
pdb_tables:
	.quad	0, 1 << 0x30 | 1 << 0x31, 0
	.long	1, 1
	.short	path - blobs, 0, 0, 0
	.short	1, points - blobs
blobs:	.byte	0
path:	.byte	3, '/', 0, part - blobs
part:	.ascii	"\4a.cs"
points:	.byte	11, 0, 0, 1, 1, 10, 1, 1, 1, 1, 2, 0
	.byte	0						# the process does not end
