#pragma once

#include "runtimes/runtime.h"

bool dotnet_look_up(struct code_query *query, struct code_answer *answer);
void dotnet_forget(void *kept);
