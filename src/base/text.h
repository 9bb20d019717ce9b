/* Strings, and making foreign ones safe to show. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Appends `text` with `?` for each control character and each byte that is not valid UTF-8. */
void text_add_printable(struct buffer *out, const char *text);

/* Appends a frame or group name: printable, and with `:` for `;`. */
void text_add_name(struct buffer *out, const char *text);

/* Appends it as one word of a shell's command, in quotes if it needs them. */
void text_add_quoted(struct buffer *out, const char *text);

/* Appends " --NAME VALUE" to a shell's command, or nothing if `value` is NULL. */
void text_add_option(struct buffer *out, const char *name, const char *value);

/* Appends a Unicode character in UTF-8, or `?` if it is none or is NUL. */
void text_add_character(struct buffer *out, uint32_t character);

/* What follows `prefix` in `text`, or NULL if it does not start with it. */
const char *text_after(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);

/* Cuts `suffix` off in place, if there is more to the text than that. */
bool text_cut_suffix(char *text, const char *suffix);

/* What follows the last slash. */
const char *text_basename(const char *path);

/* Parses a whole string of decimal digits. */
bool text_to_u64(const char *text, uint64_t *value);

/* `out` takes 2 * size + 1 bytes. */
void text_hex(char *out, const void *bytes, size_t size);

/* The edit distance between the first 255 bytes of each. */
unsigned int text_distance(const char *a, const char *b);
