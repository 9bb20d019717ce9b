/* Percent-encoding of the values in a URL's query. The caller frees the results. */
#pragma once

char *url_encode(const char *text);

/* Also turns + into a space. NULL if the result would contain a NUL, which would truncate it. */
char *url_decode(const char *text);
