/* What a container is an instance of: the name that a fleet's profiles are looked up by. */
#pragma once

#include "profile/profile.h"

/* Replaces `name`. It is the same for all pods of a Deployment, and across their restarts. */
void workload_name(const struct profile_context *context, struct buffer *name);

/* An image's reference, as in "registry:5000/web:1.2@sha256:...". The caller frees both. */
char *image_name(const char *image);
char *image_tag(const char *image); /* NULL if it has none */
