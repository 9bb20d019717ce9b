#include "views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct error err;
	scoped_profile profile = pprof_read(data, size, "input", &err);

	exercise(profile);
	return 0;
}
