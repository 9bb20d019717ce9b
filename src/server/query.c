#include "server/query.h"

#include <event2/http.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/values.h"
#include "container/cgroup_option.h"
#include "profile/filter.h"

static string_vec *list_for(struct selector *selector, const char *key)
{
	for (int option = 0; option < NAME_OPTIONS; option++)
		if (!strcmp(key, selector_option_name(option)))
			return &selector->names[option];
	return !strcmp(key, "cgroup")	 ? &selector->cgroups
	       : !strcmp(key, "exclude") ? &selector->excludes
					 : NULL;
}

static bool *flag_for(struct query *query, const char *key)
{
	return !strcmp(key, "lines")	    ? &query->style.lines
	       : !strcmp(key, "threads")    ? &query->style.threads
	       : !strcmp(key, "full-names") ? &query->style.full_names
	       : !strcmp(key, "wait")	    ? &query->wait
	       : !strcmp(key, "wakers")	    ? &query->choice.wakers
	       : !strcmp(key, EVENT_MEMORY) ? &query->choice.memory
	       : !strcmp(key, "keep")	    ? &query->keep
	       : !strcmp(key, "json")	    ? &query->json
					    : NULL;
}

static bool is_true(const char *value)
{
	return strcmp(value, "0") != 0 && strcmp(value, "false") != 0;
}

/* These return what was expected of the value, or NULL if it was taken. */
static const char *apply_to_samples(struct query *query, const char *key, const char *value)
{
	struct time_bound *bound = !strcmp(key, "since")   ? &query->range.since
				   : !strcmp(key, "until") ? &query->range.until
							   : NULL;
	uint64_t time;

	if (bound) {
		text_add_option(&query->range_options, key, value);
		return time_bound_parse(bound, value) ? NULL : TIME_BOUND_CHOICES;
	}
	if (!strcmp(key, "event")) {
		query->choice.event = value;
	} else if (!strcmp(key, EVENT_WALL) || !strcmp(key, EVENT_OFF_CPU)) {
		query->choice.event = is_true(value) ? key : NULL;
	} else if (!strcmp(key, "min-wait")) {
		if (!value_parse_duration(value, &time))
			return "a time such as 20ms";
		query->choice.min_wait = time / MICROSECOND;
	} else if (strcmp(key, "debug") != 0 &&
		   strcmp(key, "gc") != 0) { /* Go's, which scrapers may send */
		return "seconds, cgroup, container, pod, namespace, ns, pid, exclude, by, since, until, lines, threads, full-names, wall, off-cpu, memory, event, wakers, min-wait, json, keep or wait";
	}
	return NULL;
}

__attribute__((nonnull)) static const char *apply(struct query *query, const char *key,
						  const char *value)
{
	string_vec *list = list_for(&query->selector, key);
	bool *flag = flag_for(query, key);
	struct ns_selector ns;
	uint64_t pid;

	if (list && *value)
		vec_push(list, value);
	else if (flag)
		*flag = is_true(value);
	else if (!strcmp(key, "ns") && ns_selector_parse(&ns, value))
		vec_push(&query->selector.namespaces, ns);
	else if (!strcmp(key, "pid") && text_to_u64(value, &pid) && pid)
		vec_push(&query->selector.pids, pid);
	else if (!strcmp(key, "by"))
		return grouping_parse(&query->style.grouping, value) ? NULL : GROUPING_CHOICES;
	else if (!strcmp(key, "seconds"))
		return text_to_u64(value, &query->seconds) && query->seconds &&
				       query->seconds <= MAX_SECONDS
			       ? NULL
			       : "a whole number from 1 to " STRINGIFY(MAX_SECONDS);
	else if (list || !strcmp(key, "ns") || !strcmp(key, "pid"))
		return "a value as on the command line";
	else
		return apply_to_samples(query, key, value);
	return NULL;
}

/* Returns NULL if the decoded text contains a NUL, which would truncate it. */
static const char *decode(struct query *query, const char *text)
{
	size_t size;
	scoped_free char *decoded = evhttp_uridecode(text, true, &size);

	return decoded && strlen(decoded) == size ? intern_string(&query->strings, decoded) : NULL;
}

/* An unknown key is refused: a mistyped selector would otherwise select everything. */
int query_parse(struct query *query, const char *text, struct error *err)
{
	scoped_free char *copy = mem_strdup(text);

	for (char *rest = copy, *pair; (pair = strsep(&rest, "&"));) {
		const char *key = decode(query, strsep(&pair, "=")),
			   *value = decode(query, pair ?: "");
		const char *expected = !key || !value ? "no NUL"
				       : *key	      ? apply(query, key, value)
						      : NULL;

		if (expected)
			return error_set(err, "%.100s=%.100s: expected %s", key ?: "", value ?: "",
					 expected);
	}
	query->selector.grouping = query->style.grouping;
	query->style.wakers = query->choice.wakers;
	return time_range_check_order(&query->range, err);
}

void query_deinit(struct query *query)
{
	selector_deinit(&query->selector);
	interner_deinit(&query->strings);
	vec_free(&query->range_options);
}

int query_apply(const struct query *query, struct profile *profile, struct error *err)
{
	struct selector selector = query->selector;
	scoped_vec string_vec cgroups = {};
	scoped_interner paths = {};

	cgroup_options_among(profile, &query->selector.cgroups, &paths, &cgroups);
	selector.cgroups = cgroups;
	filter_by_all(profile, &selector);
	if (profile_check_choice(profile, &query->choice, "this server", err))
		return -1;
	profile_choose(profile, &query->choice);
	if (!query->choice.keeps_all)
		profile_split_tasks(profile, &query->style.grouping);
	return 0;
}
