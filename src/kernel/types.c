#include "kernel/types.h"

#include <bpf/btf.h>

#include "base/cleanup.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/mem.h"

struct extract {
	struct btf *kernel, *kept;
	uint32_t *kept_ids; /* by the kernel's id; 0 for a type that is not kept yet */
	bool failed;
};

/* 0 for a type at which no relocation can begin. "inode___6_1" stands for "inode". */
static uint64_t name_key(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off ||
	    !(btf_is_composite(type) || btf_is_any_enum(type) || btf_is_typedef(type)))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off), *flavour = strstr(name, "___");

	return hash_bytes(0, name, flavour ? (size_t)(flavour - name) : strlen(name));
}

/* The field that holds the id of a type's Nth part; NULL past the last. */
static uint32_t *part_of(const struct btf *btf, uint32_t id, uint32_t n)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return n < btf_vlen(type) ? &btf_members(type)[n].type : NULL;
	if (btf_is_array(type))
		return n == 0	? &btf_array(type)->type
		       : n == 1 ? &btf_array(type)->index_type
				: NULL;
	return !n && (btf_is_mod(type) || btf_is_typedef(type) || btf_is_ptr(type)) ? &type->type
										    : NULL;
}

/* Returns its new id. Its parts still have the kernel's ids. */
static uint32_t keep(struct extract *extract, uint32_t id)
{
	if (id && !extract->kept_ids[id]) {
		int added = btf__add_type(extract->kept, extract->kernel,
					  btf__type_by_id(extract->kernel, id));

		extract->failed |= added < 0;
		extract->kept_ids[id] = MAX(added, 0);
	}
	return extract->kept_ids[id];
}

static void keep_namesakes(struct extract *extract, const struct btf *ours)
{
	scoped_map names = {};
	uint64_t key;

	for (uint32_t id = 1; id < btf__type_cnt(ours); id++)
		if ((key = name_key(ours, id)))
			map_set(&names, key, &names);
	for (uint32_t id = 1; id < btf__type_cnt(extract->kernel); id++)
		if ((key = name_key(extract->kernel, id)) && map_get(&names, key))
			keep(extract, id);
}

/* No relocation goes through a pointer, so each points to void. Keeping a type moves the others. */
static void keep_parts(struct extract *extract)
{
	const struct btf *kept = extract->kept;

	for (uint32_t id = 1; id < btf__type_cnt(kept); id++) {
		bool is_pointer = btf_is_ptr(btf__type_by_id(kept, id));

		for (uint32_t n = 0; part_of(kept, id, n); n++) {
			uint32_t part = is_pointer ? 0 : keep(extract, *part_of(kept, id, n));

			*part_of(kept, id, n) = part;
		}
	}
}

static void extract_deinit(struct extract *extract)
{
	btf__free(extract->kernel);
	btf__free(extract->kept);
	free(extract->kept_ids);
}

int kernel_types_write(int fd, const struct btf *ours, struct error *err)
{
	scoped(extract_deinit) struct extract extract = { .kept = btf__new_empty() };
	uint32_t size;

	if (!extract.kept || !(extract.kernel = btf__load_vmlinux_btf()))
		return error_errno(err, "read the kernel's BTF");
	extract.kept_ids = mem_zalloc(btf__type_cnt(extract.kernel) * sizeof(*extract.kept_ids));
	keep_namesakes(&extract, ours);
	keep_parts(&extract);

	const void *bytes = extract.failed ? NULL : btf__raw_data(extract.kept, &size);

	if (!bytes || fs_write_all(fd, bytes, size))
		return error_errno(err, "copy the kernel's BTF");
	return 0;
}
