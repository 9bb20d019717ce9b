#include "jit_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	read_growing(jitdump_read, data, size);
	return 0;
}
