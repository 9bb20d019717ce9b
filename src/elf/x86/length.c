#include "elf/x86/length.h"

#include "base/macros.h"

#define VEX_2 0xc5
#define VEX_3 0xc4
#define EVEX 0x62
#define ESCAPE 0x0f

/* Which table of opcodes an instruction is in: 0F, 0F 38, 0F 3A, and those of half precision. */
enum opcode_map {
	MAP_NONE,
	MAP_0F,
	MAP_38,
	MAP_3A,
	MAP_LAST = 6,
};

static bool is_prefix(uint8_t byte)
{
	return byte == 0x66 || byte == 0x67 || byte == 0xf2 || byte == 0xf3 || byte >> 4 == 4;
}

static enum opcode_map read_opcode(struct cursor *code, uint8_t *opcode)
{
	uint8_t first, second;
	enum opcode_map map = MAP_0F;

	while (is_prefix(first = cursor_u8(code)))
		;
	second = cursor_u8(code);
	if (first == VEX_3 || first == EVEX) {
		map = second & (first == EVEX ? 7 : 31);
		cursor_bytes(code, first == EVEX ? 2 : 1);
	} else if (first == ESCAPE && (second == 0x38 || second == 0x3a)) {
		map = second == 0x38 ? MAP_38 : MAP_3A;
	} else if (first == ESCAPE) {
		/* The groups that have room for more: protection keys, shadow stacks, waits. */
		*opcode = second;
		return second == 0x01 || second == 0x1e || second == 0xae || second == 0xc7
			       ? MAP_0F
			       : MAP_NONE;
	} else if (first != VEX_2) {
		return MAP_NONE;
	}
	*opcode = cursor_u8(code);
	return map <= MAP_LAST ? map : MAP_NONE;
}

static void skip_operands(struct cursor *code)
{
	uint8_t modrm = cursor_u8(code), mode = modrm >> 6, base = modrm & 7;

	if (mode == 3)
		return;
	if (base == 4)
		base = cursor_u8(code) & 7;
	cursor_bytes(code, mode == 1 ? 1 : mode == 2 || base == 5 ? 4 : 0);
}

static bool has_immediate(enum opcode_map map, uint8_t opcode)
{
	return map == MAP_3A ||
	       (map == MAP_0F && ((opcode >= 0x70 && opcode <= 0x73) || opcode == 0xc2 ||
				  (opcode >= 0xc4 && opcode <= 0xc6)));
}

size_t x86_extension_length(struct cursor code)
{
	size_t start = code.at;
	uint8_t opcode = 0;

	code.size = MIN(code.size, start + X86_MAX_LENGTH);

	enum opcode_map map = read_opcode(&code, &opcode);

	skip_operands(&code);
	cursor_bytes(&code, has_immediate(map, opcode));
	return map == MAP_NONE || code.failed ? 0 : code.at - start;
}
