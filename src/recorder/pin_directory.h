/* Where in bpffs a recorder's pins are, and whose they are. */
#pragma once

#include "base/error.h"

enum pin_state {
	PINS_NONE, /* or only some, from a start that was cut short */
	PINS_OURS,
	PINS_OF_ANOTHER_BUILD,
};

/* To be freed. */
char *pin_directory_path(const char *name);
enum pin_state pin_directory_state(const char *name);

/* Empty, and for root alone. Mounts bpffs if need be. */
int pin_directory_create(const char *name, struct error *err);

/* Unpinning the links is what ends the sampling. */
int pin_directory_remove(const char *name, struct error *err);
