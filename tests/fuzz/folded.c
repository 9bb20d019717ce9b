#include "profile/input.h"
#include "views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	scoped_fd fd = as_file(data, size);
	struct error err;
	scoped_profile profile = size ? input_read(fd, "input", &err) : NULL;

	exercise(profile);
	return 0;
}
