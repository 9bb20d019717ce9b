/* What the targets that read a process share with their seeds. */
#pragma once

#include <stdint.h>

#include "bpf/abi/records.h"

#define BASE 0x100000 /* above the size of any search backwards */
#define SIZE 0x10000
#define PAGE 4096UL

/* In the last byte of an input of `runtimes`: its words are to be taken as they are. */
#define RAW_INPUT 0x80

/* How such an input begins. The runtime's layout follows. Addresses count from BASE. */
struct turn_start {
	uint16_t pc, regs[REGS], thread_pointer;
	uint8_t version;
	uint8_t is_interrupted : 1, is_late : 1, is_in_file : 1;
} __attribute__((aligned(8)));
