/* Puts findings into words. */
#include <stdarg.h>

#include "analysis/rules.h"
#include "base/clock.h"
#include "base/text.h"

static const char *keep(struct why *why, const char *text)
{
	scoped_buffer printable = {};

	text_add_printable(&printable, text);
	return intern_string(&why->activity.memory, printable.items ?: "");
}

printf_like(2, 0) static const
	char *keep_formatted(struct why *why, const char *format, va_list args)
{
	scoped_free char *text = NULL;

	if (vasprintf(&text, format, args) < 0)
		text = NULL;
	return keep(why, text ?: "");
}

printf_like(2, 3) static const char *words(struct why *why, const char *format, ...)
{
	va_list args;

	va_start(args, format);

	const char *text = keep_formatted(why, format, args);

	va_end(args);
	return text;
}

const char *why_duration(struct why *why, uint64_t microseconds)
{
	char text[CLOCK_TEXT_SIZE];

	return keep(why, clock_format_duration(microseconds * MICROSECOND, text));
}

static const char *local_time(struct why *why, const char *format, uint64_t since_epoch, int digits)
{
	time_t seconds = (time_t)(since_epoch / SECOND);
	char text[CLOCK_TEXT_SIZE], fraction[CLOCK_TEXT_SIZE];
	struct tm local;

	strftime(text, sizeof(text), format, localtime_r(&seconds, &local));
	snprintf(fraction, sizeof(fraction), "%09lu", since_epoch % SECOND);
	return words(why, "%s.%.*s", text, digits, fraction);
}

const char *why_time_of_day(struct why *why, uint64_t since_epoch)
{
	return local_time(why, "%T", since_epoch, 2);
}

const char *why_task(struct why *why, uint64_t pid, uint64_t tid)
{
	return words(why, "%s %lu", tid && tid != pid ? "thread" : "pid", tid ?: pid);
}

const char *why_group_of(struct why *why, const struct profile_other *other)
{
	scoped_buffer name = {};

	return keep(why, group_printable_name(&why->activity.grouping, other->context, &name));
}

struct finding *finding_add(struct why *why, struct group *group, enum why_cause cause,
			    uint64_t time)
{
	uint64_t working = MAX(working_time(group->times), MAX(time, 1UL));

	vec_push(&why->findings, (struct finding){ .cause = cause,
						   .group = group,
						   .time = time,
						   .severity = (double)time / (double)working });
	return &vec_last(&why->findings);
}

bool group_has_finding(const struct why *why, const struct group *group, enum why_cause cause)
{
	for (size_t i = why->findings.count; i-- && why->findings.items[i].group == group;)
		if (why->findings.items[i].cause == cause)
			return true;
	return false;
}

void finding_say(struct why *why, struct finding *finding, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	finding->text =
		words(why, "%s %s", finding->group->name, keep_formatted(why, format, args));
	va_end(args);
}

void finding_say_excess(struct why *why, struct finding *finding, const char *what,
			const struct excess *excess)
{
	finding_say(why, finding, "%s for %lu%% of its %s%s", what,
		    share_of_amount(100, excess->time, MAX(excess->working, excess->time)),
		    why->activity.has_cpu ? "working time" : "waits at work",
		    excess->longest
			    ? words(why, " (longest %s)", why_duration(why, excess->longest))
			    : "");
	finding_add_when(why, finding, excess->when);
}

void finding_add_when(struct why *why, struct finding *finding, struct range when)
{
	if (when.end)
		finding_add_detail(why, finding, "when", "between %s and %s",
				   why_time_of_day(why, when.start),
				   why_time_of_day(why, when.end));
}

void finding_add_detail(struct why *why, struct finding *finding, const char *label,
			const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vec_push(&finding->details, (struct detail){ label, keep_formatted(why, format, args) });
	va_end(args);
}

void finding_add_stack(struct why *why, struct finding *finding, const char *label,
		       struct trace trace)
{
	scoped_buffer text = {};

	finding->stack = trace;
	trace_describe(trace, &text);
	if (trace.depth)
		finding_add_detail(why, finding, label, "%s", text.items);
}

static void add_selector(struct buffer *command, const struct grouping *grouping,
			 const struct profile_context *context)
{
	bool is_of_pods = grouping->by == BY_POD || grouping->by == BY_KUBE_NAMESPACE;
	scoped_buffer name = {};

	group_name(is_of_pods ? grouping : &(struct grouping){}, context, &name);
	if (grouping_is_by_task(grouping) && context->pid)
		buffer_printf(command, " --pid %lu", context->pid);
	else if (is_of_pods && context->pod && context->kube_namespace)
		text_add_option(command, grouping_name(grouping), name.items);
	else if ((context->id || context->name) && grouping->by != BY_CGROUP)
		text_add_option(command, "container", name.items);
	else if (context->cgroup)
		text_add_option(command, "cgroup", context->cgroup);
}

/* The plugin takes a pod, or a node with selectors. */
static void add_target(struct buffer *command, const struct grouping *grouping,
		       const struct profile_context *context)
{
	scoped_free char *node = mem_printf("node/%s", context->host ?: "");
	bool is_pod = context->pod && context->kube_namespace;

	if (is_pod)
		text_add_option(command, "namespace", context->kube_namespace);
	buffer_add_string(command, " ");
	text_add_quoted(command, is_pod ? context->pod : node);
	if (!is_pod || grouping_is_by_task(grouping))
		add_selector(command, grouping, context);
	else if (grouping->by == BY_CONTAINER && context->name)
		text_add_option(command, "container", context->name);
}

void finding_suggest(struct why *why, struct finding *finding, const char *command,
		     struct range range)
{
	scoped_buffer text = {};

	buffer_printf(&text, "%sctrprof %s", why->options.cluster ? "kubectl " : "", command);
	(why->options.cluster ? add_target : add_selector)(&text, &why->activity.grouping,
							   finding->group->context);
	buffer_add_string(&text, why->options.cluster ?: "");
	buffer_add_string(&text, why->options.source ?: "");
	if (why->options.source && range.end)
		buffer_printf(&text, " --since %s --until %s",
			      local_time(why, "%FT%T", range.start, 3),
			      local_time(why, "%FT%T", range.end, 3));
	else
		buffer_add_string(&text, why->options.range ?: "");
	finding->next = keep(why, text.items);
	finding->shown_in = range;
}
