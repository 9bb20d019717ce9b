# A script of V8's, whose source is a slice of a flat string.
	.set	BASE, 0x100000
	.macro	tagged label
	.quad	BASE + \label - script + 1
	.endm

	.data
script:	.quad	0
	tagged	slice
	.org	64
	.quad	1 << 32
slice:	tagged	slice_map
	.long	0, 6
	tagged	flat
	.quad	1 << 32
flat:	tagged	flat_map
	.long	0, 8
	.ascii	"a\nb\r\nc\rd"
slice_map:
	.long	0, 0, 0, 8 | 3
flat_map:
	.long	0, 0, 0, 8
	.byte	0x80		# RAW_INPUT
