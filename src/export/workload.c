/*
 * A node does not know which controller owns a pod: only the API server does. But each controller
 * names its pods in its own way, so the workload's name can be read from the pod's.
 */
#include "export/workload.h"

#include "base/text.h"
#include "profile/group.h"

#define DIGITS "0123456789"
/* What Kubernetes makes suffixes and hashes from. It has no vowels, so that they spell no words. */
#define RANDOM_LETTERS "bcdfghjklmnpqrstvwxz2456789"
#define SUFFIX_LENGTH 5
#define MAX_GENERATED_NAME 63

/* Cuts off a hyphen and what follows it, if that is made of these letters and is that long. */
static bool cut_part(char *name, const char *letters, size_t least, size_t most)
{
	char *hyphen = strrchr(name, '-');
	size_t length = hyphen && hyphen != name ? strlen(hyphen + 1) : SIZE_MAX;

	if (length < least || length > most || strspn(hyphen + 1, letters) != length)
		return false;
	*hyphen = '\0';
	return true;
}

/* A name that would be too long is cut before its suffix is added, and so may lose the hyphen. */
static bool cut_suffix_of_long_name(char *name)
{
	const size_t kept = MAX_GENERATED_NAME - SUFFIX_LENGTH;

	if (strlen(name) != MAX_GENERATED_NAME ||
	    strspn(name + kept, RANDOM_LETTERS) != SUFFIX_LENGTH)
		return false;
	name[kept] = '\0';
	cut_part(name, RANDOM_LETTERS, 0, 10);
	return true;
}

static void cut_pod_name(char *name, const char *host)
{
	scoped_free char *of_static_pod = mem_printf("-%s", host ?: "");

	if (host && text_cut_suffix(name, of_static_pod))
		return;
	if (cut_part(name, RANDOM_LETTERS, SUFFIX_LENGTH, SUFFIX_LENGTH)) {
		/* A Deployment adds its template's hash, and a CronJob the minute of its run. */
		if (!cut_part(name, RANDOM_LETTERS, 6, 10))
			cut_part(name, DIGITS, 8, 10);
	} else if (!cut_suffix_of_long_name(name)) {
		cut_part(name, DIGITS, 1, 4); /* a StatefulSet's ordinal */
	}
}

static size_t length_before_tag(const char *image)
{
	scoped_free char *tagged = mem_strndup(image, strcspn(image, "@"));
	const char *last = text_basename(tagged);

	return last - tagged + strcspn(last, ":");
}

char *image_name(const char *image)
{
	return mem_strndup(image, length_before_tag(image));
}

char *image_tag(const char *image)
{
	const char *tag = text_after(image + length_before_tag(image), ":");

	return tag ? mem_strndup(tag, strcspn(tag, "@")) : NULL;
}

void workload_name(const struct profile_context *context, struct buffer *name)
{
	scoped_free char *pod = mem_strdup(context->pod);
	const char *unit = context->id || context->name ? "" : text_basename(context->cgroup ?: "");

	if (pod)
		cut_pod_name(pod, context->host);
	group_name(&(struct grouping){ .by = BY_SERVICE }, context, name);
	if (pod || *unit) {
		buffer_clear(name);
		buffer_add_string(name, pod ?: unit);
	}
}
