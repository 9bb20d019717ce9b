/* Include it before a skeleton that bpftool made. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <stdlib.h>

#ifdef __clang_analyzer__
/* It takes libbpf's headers for the system's, whose functions it assumes never free anything. */
static inline void destroy_skeleton(struct bpf_object_skeleton *skeleton)
{
	if (!skeleton)
		return;
	free(skeleton->maps);
	free(skeleton->progs);
	free(skeleton);
}
#define bpf_object__destroy_skeleton destroy_skeleton
#endif

/* How many instructions the verifier went through for the object's largest program. */
static inline unsigned int verified_instructions(const struct bpf_object *object)
{
	struct bpf_program *program;
	unsigned int most = 0;

	bpf_object__for_each_program(program, object) {
		struct bpf_prog_info info = {};
		__u32 size = sizeof(info);

		if (!bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size) &&
		    info.verified_insns > most)
			most = info.verified_insns;
	}
	return most;
}
