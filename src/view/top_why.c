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
	window_deinit(&why->with_kills);
	vec_free(&why->text);
}

static bool has_kill(const struct profile *profile)
{
	vec_for_each(reading, &profile->readings)
		if (reading->victim)
			return true;
	return false;
}

void top_why_note(struct top_why *why, const struct profile *profile)
{
	if (has_kill(profile))
		window_add(&why->with_kills, profile_copy(profile));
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

static void explain(struct top_why *why, const struct profile *profile,
		    const struct top_options *options, const struct fold_style *style,
		    const char *group)
{
	scoped_why findings = {};
	struct error err;

	if (why_check_profile(profile, &err)) {
		buffer_add_string(&why->text, err.text);
		return;
	}
	why_init(&findings, profile,
		 &(struct why_options){ .style = *style,
					.source = options->source,
					.cluster = options->cluster,
					.group = group });
	why_format(&findings, &why->text);
}

/* All groups are looked at, since the cause may lie in another. */
void top_why_begin(struct top_why *why, const struct window *window,
		   const struct top_options *options, const struct fold_style *style,
		   const char *group)
{
	const struct profile *newest = window_newest(&why->with_waits);
	scoped_profile killed =
		window_select(&why->with_kills, &style->grouping, (struct scope){ .group = group });

	top_why_end(why);
	buffer_clear(&why->text);
	if (has_kill(killed)) {
		explain(why, killed, options, style, group);
	} else if (options->explain && !(newest && newest->has_wakers)) {
		start_sampler(why, window, options, style, group);
	} else {
		scoped_profile all = window_select(newest ? &why->with_waits : window,
						   &style->grouping, (struct scope){});

		explain(why, all, options, style, group);
	}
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
