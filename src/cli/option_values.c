#include "cli/option_values.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "cli/options.h"

#define MAX_FREQUENCY 100000 /* the kernel's timer goes no faster */

int option_parse_flag(void *field, const char *text, struct error *err)
{
	*(bool *)field = true;
	return 0;
}

int option_parse_string(void *field, const char *text, struct error *err)
{
	*(const char **)field = text;
	return 0;
}

int option_parse_strings(void *field, const char *text, struct error *err)
{
	vec_push((string_vec *)field, text);
	return 0;
}

int option_parse_duration(void *field, const char *text, struct error *err)
{
	struct options *options = field;

	options->has_duration = true;
	return value_parse_duration(text, &options->duration)
		       ? 0
		       : error_set(
				 err,
				 "expected a time such as 2, 1.5s, 500ms or 5m, of at most a year");
}

int option_parse_span(void *field, const char *text, struct error *err)
{
	return value_parse_duration(text, field) && *(uint64_t *)field
		       ? 0
		       : error_set(err, "expected a time such as 30m, 6h or 7d, of at most a year");
}

int option_parse_size(void *field, const char *text, struct error *err)
{
	return value_parse_size(text, field) && *(uint64_t *)field
		       ? 0
		       : error_set(err, "expected a size such as 500K, 64M or 2G");
}

int option_parse_time(void *field, const char *text, struct error *err)
{
	return time_bound_parse(field, text) ? 0 : error_set(err, "expected " TIME_BOUND_CHOICES);
}

int option_parse_range(void *field, const char *text, struct error *err)
{
	if (!time_range_parse(field, text))
		return error_set(err, "expected FROM..TO, each " TIME_BOUND_CHOICES);
	return time_range_check_order(field, err)
		       ? error_set(err, "it must start before it ends: 10m is earlier than 5m")
		       : 0;
}

int option_parse_requests(void *field, const char *text, struct error *err)
{
	scoped_free char *before = mem_strndup(text, strcspn(text, ","));
	const char *after = text_after(text + strlen(before), ",");
	uint64_t counts[SIDES];

	if (!after || !text_to_u64(before, &counts[BEFORE]) ||
	    !text_to_u64(after, &counts[AFTER]) || !counts[BEFORE] || !counts[AFTER])
		return error_set(err,
				 "expected how many each side served in all, such as 91000,64000");
	for (int side = 0; side < SIDES; side++)
		((double *)field)[side] = (double)counts[side];
	return 0;
}

int option_parse_min_wait(void *field, const char *text, struct error *err)
{
	uint64_t time;

	if (!value_parse_duration(text, &time))
		return error_set(err, "expected a time such as 500us, 20ms or 1s");
	*(uint64_t *)field = time / MICROSECOND;
	return 0;
}

static int parse_count(uint64_t *value, const char *text, uint64_t most, struct error *err)
{
	if (text_to_u64(text, value) && *value && *value <= most)
		return 0;
	return error_set(err, "expected a whole number from 1 to %lu", most);
}

int option_parse_frequency(void *field, const char *text, struct error *err)
{
	return parse_count(field, text, MAX_FREQUENCY, err);
}

int option_parse_rows(void *field, const char *text, struct error *err)
{
	return parse_count(field, text, INT32_MAX, err);
}

int option_parse_pid(void *field, const char *text, struct error *err)
{
	uint64_t pid;

	if (parse_count(&pid, text, INT32_MAX, err))
		return -1;
	vec_push((u64_vec *)field, pid);
	return 0;
}

int option_parse_ns(void *field, const char *text, struct error *err)
{
	struct selector *selector = field;
	struct ns_selector ns;

	if (!ns_selector_parse(&ns, text))
		return error_set(
			err,
			"expected TYPE:INODE or TYPE:DEV:INODE, where TYPE is " NAMESPACE_TYPE_LIST);
	vec_push(&selector->namespaces, ns);
	return 0;
}

int option_parse_by(void *field, const char *text, struct error *err)
{
	return grouping_parse(field, text) ? 0 : error_set(err, "expected " GROUPING_CHOICES);
}

int option_parse_sort(void *field, const char *text, struct error *err)
{
	return table_order_parse(field, text)
		       ? 0
		       : error_set(err, "expected cpu, name, throttled, wait or memory");
}

int option_parse_directory(void *field, const char *text, struct error *err)
{
	scoped_free char *path = realpath(text, NULL);
	struct stat st;

	if (!path || stat(path, &st))
		return error_errno(err, "open it");
	if (!S_ISDIR(st.st_mode))
		return error_set(err, "it is not a directory");
	vec_push((string_vec *)field, take_ptr(path));
	return 0;
}

int option_parse_host_root(void *field, const char *text, struct error *err)
{
	scoped_vec string_vec paths = {};

	if (option_parse_directory(&paths, text, err))
		return -1;
	free(*(char **)field);
	*(const char **)field = paths.items[0];
	return 0;
}

int option_parse_tune(void *field, const char *text, struct error *err)
{
	return tuning_parse(field, text, err);
}

static int choose_event(const struct event **field, const struct event *event, struct error *err)
{
	if (event && *field && *field != event)
		return error_set(
			err,
			"only one of --wall, --off-cpu and the events can be sampled at a time");
	*field = event;
	return event ? 0 : -1;
}

int option_parse_event(void *field, const char *text, struct error *err)
{
	return choose_event(field, event_find(text, err), err);
}

int option_parse_off_cpu(void *field, const char *text, struct error *err)
{
	return choose_event(field, &event_off_cpu, err);
}

int option_parse_wall(void *field, const char *text, struct error *err)
{
	return choose_event(field, &event_wall, err);
}
