#include "jit_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_growing(perf_map_read, data, size);
	return 0;
}
