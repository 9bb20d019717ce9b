/* Names in SVG and HTML. */
#pragma once

#include <stdio.h>

/* A page may use its own style and script, and nothing else. */
#define PAGE_POLICY "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"

/* The most bytes that markup_write() makes of it. */
size_t markup_length(const char *text);

/* As an element's text or an attribute's value, cut after `limit` bytes. `text` is printable. */
void markup_write_start(const char *text, size_t limit, FILE *out);

/* For any bytes. */
void markup_write(const char *text, FILE *out);
