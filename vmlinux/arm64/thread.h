/* Part of vmlinux.h. */
#pragma once

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};
