/*
 * Rules for generated code, which userspace works out from its instructions.
 *
 * Such code is replaced at any time, so a rule is known by its process, its address and the bytes
 * around that address. The table is a cache: a rule that is missing defers the sample.
 */
#pragma once

#include "bpf/abi/table.h"

#define GENERATED_SETS 16384
#define GENERATED_WAYS 2

/* The eight bytes before an address, and the eight from it on. Either is 0 if it was unreadable. */
struct code_words {
	__u64 before, after;
};

/* Userspace writes these while they are read. The check covers the rule, so a torn one is missed.
 */
struct generated_set {
	struct generated_rule {
		__u64 check;
		union {
			struct rule rule;
			__u64 words[2];
		};
	} ways[GENERATED_WAYS];
};

/*
 * For the rule of a whole process, which it gets once userspace has looked for its runtime:
 * RULE_FRAME_POINTER if all its generated code keeps them; its interpreter's own; else RULE_GAP.
 */
shared_inline __u64 generated_process_key(__u64 process)
{
	return id_mix(process, 0);
}

shared_inline __u64 generated_key(__u64 process, __u64 address, const struct code_words *code)
{
	return id_mix(id_mix(id_mix(process, address), code->before), code->after);
}

shared_inline __u64 generated_check(__u64 key, const struct generated_rule *way)
{
	return id_mix(id_mix(key, way->words[0]), way->words[1]);
}

/* `set` is the one at key % GENERATED_SETS. */
shared_inline bool generated_find(const struct generated_set *set, __u64 key, struct rule *rule)
{
#pragma GCC unroll 2
	for (unsigned int i = 0; i < GENERATED_WAYS; i++) {
		struct generated_rule way = set->ways[i];

		if (way.check == generated_check(key, &way)) {
			*rule = way.rule;
			return true;
		}
	}
	return false;
}
