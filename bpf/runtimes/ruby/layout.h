/* What is read of CRuby. */
#pragma once

#include "bpf/unwind/list_read.h"

/* Where a class keeps its name, and a singleton class its object. */
enum ruby_classes {
	CLASSES_WITH_TABLE,  /* in its table of variables */
	CLASSES_WITH_ARRAY,  /* as the first of its variables */
	CLASSES_WITH_FIELDS, /* in fields of their own */
};

enum ruby_joint {
	OF_INSTANCE,
	OF_SINGLETON,
};

struct ruby_layout {
	__s32 symbols; /* where ruby_global_symbols is, from the globals; 0 if it was not found */
	__u16 last_operator; /* the highest ID that is its own serial number */
	__u16 singleton_flag;
	__u8 tls_words, frame_size;
	__u8 has_small_strings; /* an embedded string's length is in its flags */
	__u8 publishes_early;	/* its JIT makes a frame the current one, and then fills it */
	__u8 body_instructions; /* insns_info */
	__u8 classes, class_path, class_attached;
} __attribute__((may_alias));

struct ruby_state {
	__u64 frame, first, end;
	__u64 ends_call;
	__u64 method, label, path; /* of the last frame. One in C has no label */
} __attribute__((may_alias));

#define ruby_layout_of(runtime_file) ((struct ruby_layout *)(runtime_file)->layout)
#define ruby_state_of(walk) ((struct ruby_state *)(walk)->state)

/* The offsets that do not vary. */
enum {
	CONTEXT_STACK = 0,
	CONTEXT_STACK_WORDS = 8,
	CONTEXT_FRAME = 16,
	FRAME_PC = 0,
	FRAME_ISEQ = 16,
	FRAME_ENVIRONMENT = 32,
	/* From two words below an environment: */
	ENVIRONMENT_METHOD = 0,
	ENVIRONMENT_OUTER = 8,
	ENVIRONMENT_FLAGS = 16,
	SVAR_METHOD = 8,
	METHOD_DEFINITION = 16,
	METHOD_CALLED_ID = 24,
	METHOD_OWNER = 32,
	DEFINITION_ISEQ = 8,
	DEFINITION_ID = 32,
	ISEQ_BODY = 16,
	BODY_WORDS = 4,
	BODY_CODE = 8,
	BODY_PATH = 64,
	BODY_LABEL = 80,
	/* From insns_info: */
	INSTRUCTIONS_COUNT = 16,
	INSTRUCTIONS_INDEX = 24,
	INSTRUCTION_SIZE = 12,
	SYMBOLS_BY_SERIAL = 16,
	/* Only in those with CLASSES_WITH_ARRAY, and with CLASSES_WITH_TABLE: */
	CLASS_VARIABLES = 32,
	CLASS_EXTENSION = 24,
	EXTENSION_TABLE = 8,
	TABLE_ENTRIES = 48,
	TABLE_COUNT = 40,
	TABLE_ENTRY_SIZE = 24,
};

enum {
	TYPE_MASK = 0x1f,
	TYPE_CLASS = 2,
	TYPE_MODULE = 3,
	TYPE_STRING = 5,
	TYPE_ARRAY = 7,
	INTERNAL_MASK = 0xf01f,
	INTERNAL_SVAR = 0x201a,
	INTERNAL_METHOD = 0x601a,
	FLAG_FROZEN = 1 << 11,
	FLAG_STORAGE = 1 << 13, /* an array is embedded, or a string is not */
};

enum {
	MAGIC_MASK = 0x7fff0001,
	MAGIC_METHOD = 0x11110001,
	MAGIC_TOP = 0x44440001,
	MAGIC_C_FUNCTION = 0x55550001,
	MAGIC_DUMMY = 0x79990001,
	FRAME_IS_LOCAL = 0x2,
	FRAME_FINISHES = 0x20, /* rb_vm_exec() returns when it does */
	FRAME_IS_OF_C = 0x80,
};

#define SMALLEST_OBJECT 40
#define MAX_STACK_WORDS (1 << 28)
#define MAX_NESTED_BLOCKS 12
#define MAX_CLASS_VARIABLES 4
#define ID_SCOPE_BITS 4
#define ID_SCOPE_MASK 0xe
#define IDS_IN_ROW 512
