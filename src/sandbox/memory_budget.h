#pragma once

#include <stdint.h>

/* How much memory this process and its children can have: their cgroup's limit, or the machine's.
 */
uint64_t memory_available(void);
