/* Part of vmlinux.h. */
#pragma once

struct thread_struct {
	unsigned long fsbase;
};
