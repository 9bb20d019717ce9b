/* From an address in a .NET process to its method, and with the assembly's PDB, to its line. */
#include "bpf/abi/id.h"
#include "runtimes/dotnet/dotnet.h"
#include "runtimes/dotnet/jitted.h"
#include "runtimes/dotnet/pdb.h"
#include "runtimes/dotnet/ready_to_run.h"

#define MAX_EMITTED_NAME 256
#define MAX_SECTIONS 16
#define SECTION_STEP (64 * KIB) /* how much further than in the file each section may lie */

/* What is kept of an assembly. */
struct assembly {
	bool has_read_code, has_sought_pdb;
	struct ready_to_run code;
	struct pdb pdb;
};

static void destroy_assembly(void *value)
{
	struct assembly *assembly = value;

	free(assembly->code.methods.items);
	pdb_deinit(&assembly->pdb);
	free(assembly);
}

void dotnet_forget(void *assemblies)
{
	map_deinit_with(assemblies, destroy_assembly);
	free(assemblies);
}

/* One that is unloaded may leave its address to another. */
static struct assembly *assembly_of(struct code_query *query, const struct image *image)
{
	uint64_t key = id_mix(image->base, image->stamp);

	query->kept = query->kept ?: mem_new(struct map);
	if (!map_get(query->kept, key))
		map_set(query->kept, key, mem_new(struct assembly));
	return map_get(query->kept, key);
}

static bool add_name(const struct image *image, uint32_t row, struct code_answer *answer)
{
	struct metadata metadata;

	return metadata_open(&metadata, image->memory, image->metadata) &&
	       metadata_add_method_name(&metadata, row, &answer->name);
}

static bool look_up_compiled(struct code_query *query, struct code_answer *answer)
{
	struct image image;

	/* A section's first page may repeat the headers. */
	for (size_t i = 0;
	     !image_open(&image, query->memory, query->file_start - i * SECTION_STEP) ||
	     image.is_flat;
	     i++)
		if (i == MAX_SECTIONS)
			return false;

	struct assembly *assembly = assembly_of(query, &image);

	if (!assembly->has_read_code)
		ready_to_run_read(&assembly->code, &image);
	assembly->has_read_code = true;
	return add_name(&image,
			ready_to_run_find(&assembly->code, &image, query->address, &answer->start,
					  &answer->end),
			answer);
}

static void add_line(struct code_query *query, const struct image *image,
		     struct jitted_method *method, struct code_answer *answer)
{
	struct assembly *assembly = assembly_of(query, image);
	uint32_t il_offset;

	if (!assembly->has_sought_pdb && query->companion_of == image->base) {
		assembly->has_sought_pdb = true;
		pdb_read(&assembly->pdb, query->companion, image);
	}
	if (!assembly->has_sought_pdb)
		answer->wants_companion_of = image->base;
	else if (assembly->pdb.metadata.pdb &&
		 jitted_find_il(query->memory, query->version, query->address, method, &il_offset))
		answer->parts.line =
			pdb_find_line(&assembly->pdb, method->row, il_offset, &answer->file);
}

static bool look_up_jitted(struct code_query *query, struct code_answer *answer)
{
	struct jitted_method method;
	struct image image;

	if (!jitted_find(query->memory, query->version, query->address, &method))
		return false;
	if (method.name)
		memory_add_string(query->memory, method.name, MAX_EMITTED_NAME, &answer->name);
	else if (!image_open(&image, query->memory, method.image) ||
		 !add_name(&image, method.row, answer))
		return false;
	else if (query->with_lines)
		add_line(query, &image, &method, answer);
	answer->start = method.start;
	answer->end = method.end;
	answer->parts.is_temporary = method.name;
	answer->parts.replaces_caller = method.is_replacement;
	return answer->name.count;
}

/* A process that ends meanwhile may leave part of a name. Pages that were read before still serve.
 */
bool dotnet_look_up(struct code_query *query, struct code_answer *answer)
{
	query->memory->has_ended = false;
	return (query->file_start ? look_up_compiled : look_up_jitted)(query, answer) &&
	       !query->memory->has_ended;
}
