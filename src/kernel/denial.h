/* Finds out why the kernel refused ctrprof, and adds the fix to the error. */
#pragma once

#include "base/error.h"

void denial_explain_bpf(struct error *err);
void denial_explain_perf(struct error *err);
