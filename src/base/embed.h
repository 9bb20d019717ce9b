#pragma once

/* Defines `symbol` as a file's bytes, up to `symbol`_end. A NUL follows them. */
#define EMBED(symbol, path)                                                                        \
	extern const char symbol[], symbol##_end[];                                                \
	__asm__(".pushsection .rodata\n.balign 8\n" #symbol ": .incbin \"" path "\"\n" #symbol     \
		"_end: .byte 0\n.popsection")
