/* The sampler: one BPF object with the programs of every event. */
#include "bpf/events/cpu.h"
#include "bpf/events/lifecycle.h"
#include "bpf/events/off_cpu.h"
#include "bpf/events/pages.h"
#include "bpf/events/probes.h"
#include "bpf/events/shortage.h"
#include "bpf/events/sweep.h"
