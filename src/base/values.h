/* Durations, sizes and times, as people type them. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* 2, 1.5s, 100us, 500ms, 5m, 1h, 7d or 2m30s, up to a year. */
bool value_parse_duration(const char *text, uint64_t *duration);

/* 4096, 500K, 64M or 2G, also with "B" or "iB" after the letter. All are powers of 1024. */
bool value_parse_size(const char *text, uint64_t *size);

/* 10m (ago), 14:05 (the last one, in the local zone) or RFC 3339, as time since the epoch. */
bool value_parse_time(const char *text, uint64_t now, uint64_t *time);
