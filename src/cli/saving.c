#include "cli/saving.h"

#include <time.h>

#include "cli/output.h"
#include "view/flame.h"

char *saving_unused_name(void)
{
	time_t now = time(NULL);
	struct tm local;
	char stamp[32];

	strftime(stamp, sizeof(stamp), "%Y%m%d-%H%M%S", localtime_r(&now, &local));

	char *name = mem_printf("ctrprof-%s.svg", stamp);

	for (int number = 2; !access(name, F_OK); number++) {
		free(name);
		name = mem_printf("ctrprof-%s-%d.svg", stamp, number);
	}
	return name;
}

char *saving_write_flame(const struct profile *profile, const struct fold_style *style,
			 const char *subject, struct error *err)
{
	scoped_free char *name = saving_unused_name();
	scoped_output output = {};

	if (output_open(&output, name, err))
		return NULL;
	flame_write(profile, style, subject, output.stream);
	return output_commit(&output, err) ? NULL : take_ptr(name);
}
