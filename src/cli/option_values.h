/* The parsers of options' values. */
#pragma once

#include "base/error.h"

/* `text` is NULL for an option that takes no value. The error does not name the option. */
typedef int option_parser(void *field, const char *text, struct error *err);

/* Beside each is the type of its field. */
option_parser option_parse_flag;      /* bool */
option_parser option_parse_string;    /* const char * */
option_parser option_parse_strings;   /* string_vec */
option_parser option_parse_duration;  /* the whole struct options */
option_parser option_parse_span;      /* uint64_t, in nanoseconds */
option_parser option_parse_size;      /* uint64_t, in bytes */
option_parser option_parse_time;      /* struct time_bound */
option_parser option_parse_range;     /* struct time_range */
option_parser option_parse_requests;  /* double[SIDES] */
option_parser option_parse_min_wait;  /* uint64_t, in microseconds */
option_parser option_parse_frequency; /* uint64_t */
option_parser option_parse_rows;      /* uint64_t */
option_parser option_parse_pid;	      /* u64_vec */
option_parser option_parse_ns;	      /* struct selector */
option_parser option_parse_by;	      /* struct grouping */
option_parser option_parse_sort;      /* enum table_order */
option_parser option_parse_directory; /* string_vec, which owns its paths */
option_parser option_parse_host_root; /* char *, which is owned */
option_parser option_parse_tune;      /* struct tuning */
option_parser option_parse_event;     /* const struct event * */
option_parser option_parse_off_cpu;   /* const struct event * */
option_parser option_parse_wall;      /* const struct event * */
