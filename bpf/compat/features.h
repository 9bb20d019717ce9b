/* The verifier knows this constant, so it never looks at the branch that a kernel cannot take. */
#pragma once

#include "bpf/abi/features.h"
#include "bpf/compat/kernel.h"

const volatile __u32 kernel_features;

#define kernel_has(feature) (kernel_features & (feature))
