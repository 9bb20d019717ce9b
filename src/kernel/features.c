#include "kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "base/cleanup.h"
#include "base/mem.h"

#define INSN(...) ((struct bpf_insn){ .code = __VA_ARGS__ })
#define CALL(helper) INSN(BPF_JMP | BPF_CALL, .imm = BPF_FUNC_##helper)
#define SET(reg, number) INSN(BPF_ALU64 | BPF_MOV | BPF_K, reg, .imm = (number))
#define COPY(reg, source) INSN(BPF_ALU64 | BPF_MOV | BPF_X, reg, source)
#define RETURN_0 SET(BPF_REG_0, 0), INSN(BPF_JMP | BPF_EXIT)

#define LOADS(...)                                                                                 \
	loads((struct bpf_insn[]){ __VA_ARGS__ }, ARRAY_SIZE(((struct bpf_insn[]){ __VA_ARGS__ })))

static bool loads(const struct bpf_insn *code, size_t count)
{
	scoped_fd fd = bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL, "GPL", code, count, NULL);

	return fd >= 0;
}

static bool has_typed_task(void)
{
	return LOADS(CALL(get_current_task_btf), RETURN_0);
}

static bool has_atomics(void)
{
	return LOADS(SET(BPF_REG_0, 0), INSN(BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, .off = -8),
		     INSN(BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, .off = -8, .imm = BPF_XCHG),
		     RETURN_0);
}

static bool has_snprintf(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_RAW_TRACEPOINT, BPF_FUNC_snprintf, NULL) > 0;
}

static bool has_task_regs(void)
{
	return LOADS(CALL(get_current_task_btf), COPY(BPF_REG_1, BPF_REG_0), CALL(task_pt_regs),
		     RETURN_0);
}

static const struct {
	enum feature feature;
	const char *name;
	bool (*probe)(void);
} probes[] = {
	{ FEATURE_TYPED_TASK, "typed-task", has_typed_task },
	{ FEATURE_ATOMICS, "atomics", has_atomics },
	{ FEATURE_SNPRINTF, "snprintf", has_snprintf },
	{ FEATURE_TASK_REGS, "task-regs", has_task_regs },
};

static uint32_t feature_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		if (!strcmp(probes[i].name, name))
			return probes[i].feature;
	return 0;
}

int features_probe(struct error *err)
{
	scoped_free char *unwanted = mem_strdup(getenv("CTRPROF_WITHOUT") ?: "");
	uint32_t features = 0;

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		features |= probes[i].probe() ? probes[i].feature : 0;
	for (char *rest = unwanted, *name; (name = strsep(&rest, ","));) {
		if (*name && !feature_named(name))
			return error_set(err, "CTRPROF_WITHOUT: there is no feature named %s",
					 name);
		features &= ~feature_named(name);
	}
	/* That helper takes a typed task. */
	return (int)(features & FEATURE_TYPED_TASK ? features : features & ~FEATURE_TASK_REGS);
}

void features_list_missing(uint32_t features, struct buffer *names)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++)
		if (!(features & probes[i].feature))
			buffer_printf(names, "%s%s", names->count ? ", " : "", probes[i].name);
}

/* Each exchange and compare-and-swap becomes an addition, which every kernel knows. */
static void remove_atomics(struct bpf_program *program)
{
	size_t count = bpf_program__insn_cnt(program);
	scoped_free struct bpf_insn *code =
		mem_dup(bpf_program__insns(program), count * sizeof(*code));

	for (size_t i = 0; i < count; i++)
		if (code[i].code == (BPF_STX | BPF_ATOMIC | BPF_DW))
			code[i].imm = BPF_ADD;
	bpf_program__set_insns(program, code, count);
}

void features_edit_programs(uint32_t features, struct bpf_object *object)
{
	struct bpf_program *program;

	if (!(features & FEATURE_ATOMICS))
		bpf_object__for_each_program(program, object)
			remove_atomics(program);
}

/* This flag came in 5.10, as did the last things that the sampler has no substitute for. */
bool features_kernel_is_too_old(void)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_PRESERVE_ELEMS);
	int fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, NULL, 4, 4, 1, &options);

	if (fd >= 0)
		close(fd);
	return fd == -EINVAL;
}

/* securityfs would say so too, but containers do not have it. */
bool features_kernel_is_locked_down(void)
{
	return LOADS(CALL(get_current_task), RETURN_0) &&
	       !LOADS(COPY(BPF_REG_1, BPF_REG_10), INSN(BPF_ALU64 | BPF_ADD, BPF_REG_1, .imm = -8),
		      SET(BPF_REG_2, 8), SET(BPF_REG_3, 0), CALL(probe_read_kernel), RETURN_0);
}

/* From 5.11 they are charged to the cgroup instead. This helper came with that change. */
bool features_maps_are_locked_memory(void)
{
	const struct bpf_insn code[] = { CALL(ktime_get_coarse_ns), RETURN_0 };
	scoped_fd fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, NULL, "GPL", code,
				     ARRAY_SIZE(code), NULL);

	return fd < 0;
}
