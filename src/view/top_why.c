#include "view/top_why.h"

#include <signal.h>
#include <sys/wait.h>

#include "profile/merge.h"
#include "view/why_text.h"

void top_why_end(struct top_why *why)
{
	if (!why->sampler)
		return;
	kill(why->sampler, SIGKILL);
	waitpid(why->sampler, NULL, 0);
	fd_close(&why->fd);
	why->sampler = 0;
}

void top_why_deinit(struct top_why *why)
{
	top_why_end(why);
	window_deinit(&why->with_waits);
	vec_free(&why->text);
}

void top_why_note(struct top_why *why, const struct profile *profile)
{
	if (profile->has_waits)
		window_add(&why->with_waits, profile_copy(profile));
}

static void start_sampler(struct top_why *why, const struct window *window,
			  const struct top_options *options, const struct fold_style *style,
			  const char *group)
{
	scoped_profile selected =
		window_select(window, &style->grouping, (struct scope){ .group = group });
	struct error err;
	pid_t pid =
		options->explain(options->explain_data, selected, &style->grouping, &why->fd, &err);

	if (pid < 0)
		buffer_add_string(&why->text, err.text);
	else
		why->sampler = pid;
}

/* There may be nothing left to sample of a container that was killed. */
static bool has_kill(const struct window *window, const struct grouping *grouping,
		     const char *group)
{
	scoped_profile selected = window_select(window, grouping, (struct scope){ .group = group });

	vec_for_each(reading, &selected->readings)
		if (reading->victim)
			return true;
	return false;
}

/* All groups are looked at, since the cause may lie in another. */
void top_why_begin(struct top_why *why, const struct window *window,
		   const struct top_options *options, const struct fold_style *style,
		   const char *group)
{
	const struct profile *newest = window_newest(&why->with_waits);

	top_why_end(why);
	buffer_clear(&why->text);
	if (options->explain && !(newest && newest->has_wakers) &&
	    !has_kill(window, &style->grouping, group)) {
		start_sampler(why, window, options, style, group);
		return;
	}

	scoped_profile all = window_select(newest ? &why->with_waits : window, &style->grouping,
					   (struct scope){});
	struct error err;

	if (why_check_profile(all, &err)) {
		buffer_add_string(&why->text, err.text);
		return;
	}

	scoped_why findings = {};

	why_init(&findings, all,
		 &(struct why_options){
			 .style = *style, .source = options->source, .group = group });
	why_format(&findings, &why->text);
}

void top_why_read(struct top_why *why)
{
	char bytes[4096];
	ssize_t size = read(why->fd, bytes, sizeof(bytes));

	if (size > 0)
		buffer_add(&why->text, bytes, size);
	else if (!size || errno != EINTR)
		top_why_end(why);
}
