/* Which files the binary cache stops keeping. Only the cache uses this. */
#pragma once

#include "base/map.h"
#include "binary/binary.h"

/* What is kept of files that are not being sampled. */
#define IDLE_TIME (300 * SECOND)
#define IDLE_TIME_MISSING (30 * SECOND)
#define MAX_IDLE_MEMORY (48 * MIB)
#define MAX_IDLE_FILES 1024

typedef VEC(struct file *) file_vec;

/* Appends those of `files` that are to be retired. One that was used since `time` is not idle. */
void eviction_choose(const struct map *files, uint64_t time, file_vec *chosen);
