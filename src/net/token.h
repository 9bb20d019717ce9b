#pragma once

#include "base/buffer.h"
#include "base/error.h"

#define MAX_TOKEN (16 * KIB)

/* Replaces `text` with a small file of secrets, less a byte order mark and the space at its end. */
int token_read_file(const char *path, struct buffer *text, struct error *err);

/* The same for a file that must hold one word. */
int token_read(const char *path, struct buffer *token, struct error *err);
