/* A .NET process: an assembly, its compiled code and the JIT's structures; and a portable PDB. */
#include "runtimes/dotnet/dotnet.h"
#include "process.h"

/* As in seeds/dotnet.s. */
#define CODE (BASE + 0x604)
#define PDB_AT 0x640UL

/* A method is asked for again with its PDB, and then as code in the assembly. */
static void look_up(unsigned int version, int pdb)
{
	scoped_memory memory = { .fd = process_fd };
	struct code_query query = { &memory, version, true, CODE, .companion = pdb };

	for (size_t i = 0; i < 3; i++) {
		struct code_answer answer = {};

		query.file_start = i == 2 ? BASE : 0;
		if (dotnet_look_up(&query, &answer))
			assert(answer.name.count && answer.start <= CODE && CODE < answer.end);
		query.companion_of = answer.wants_companion_of;
		free(answer.name.items);
		free(answer.file.items);
	}
	if (query.kept)
		dotnet_forget(query.kept);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd pdb = as_file(data + MIN(size, PDB_AT), size - MIN(size, PDB_AT));

	process_load(data, size);
	for (unsigned int version = 8; version <= 10; version++) {
		process_start(data, size);
		look_up(version, pdb);
	}
	return 0;
}
