/* The registers of the processor that is profiled. */
#pragma once

#if defined(TARGET_arm64) || defined(__aarch64__)
#define TARGET_IS_ARM64 1
#include "bpf/abi/arm64/regs.h"
#else
#define TARGET_IS_ARM64 0
#include "bpf/abi/x86/regs.h"
#endif
