/* The sampler's maps and links in bpffs, where they outlive ctrprof and go on counting. */
#pragma once

#include <bpf/libbpf.h>

#include "base/error.h"

#define PIN_BUILD_PREFIX "build-"

/* Returns a descriptor of what is pinned there, or -1. */
int pins_open(const char *path);

int pins_save_maps(struct bpf_object *object, const char *directory, struct error *err);

int pins_save_link(struct bpf_link *link, const char *directory, size_t number, struct error *err);

/* The program on perf events. A later daemon needs it for CPUs that come online. */
int pins_save_program(int program, const char *directory, struct error *err);
int pins_open_program(const char *directory, struct error *err);

/* Before loading: makes the object use the pinned maps, and load only what userspace runs. */
int pins_reuse(struct bpf_object *object, const char *directory, struct error *err);

/* After the load: libbpf from 1.5 on leaves the skeleton a private copy of adopted globals. */
int pins_map_globals(const struct bpf_map *map, void *globals, int protection, struct error *err);
