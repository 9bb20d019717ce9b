#include "server/request.h"

#include "base/text.h"

#define MAX_BODY_SIZE 16384

size_t request_head_size(const char *bytes, size_t size)
{
	for (size_t i = 1; i < size; i++)
		if (bytes[i] == '\n' &&
		    (bytes[i - 1] == '\n' || (i > 1 && !memcmp(bytes + i - 2, "\n\r", 2))))
			return i + 1;
	return 0;
}

/* Splits off the next line, without its line ending or trailing blanks. */
static char *next_line(char **rest)
{
	char *line = strsep(rest, "\n");

	for (size_t end = line ? strlen(line) : 0; end && strchr(" \t\r", line[end - 1]);)
		line[--end] = '\0';
	return line;
}

/* /PATH?QUERY, or the same after http://HOST, as a client sends it to a proxy. */
static void parse_target(struct request *request, char *target)
{
	char *query = strsep(&target, "#");
	const char *path = strsep(&query, "?");
	const char *authority = text_after(path, "http://") ?: text_after(path, "https://");

	request->path = mem_strdup(authority ? strchr(authority, '/') ?: "/" : path);
	request->query = mem_strdup(query);
}

static bool parse_request_line(struct request *request, char *line)
{
	const char *method = strsep(&line, " ");
	char *version = line ? strrchr(line, ' ') : NULL;

	if (!version || (strcmp(version, " HTTP/1.0") != 0 && strcmp(version, " HTTP/1.1") != 0))
		return false;
	request->method = !strcmp(method, "GET")    ? METHOD_GET
			  : !strcmp(method, "HEAD") ? METHOD_HEAD
						    : METHOD_OTHER;
	request->keep_alive = !strcmp(version, " HTTP/1.1");
	*version = '\0';
	parse_target(request, line);
	return true;
}

static enum http_status refuse(enum http_status status, const char *why, struct error *err)
{
	error_format(err, 0, "%s", why);
	return status;
}

static enum http_status parse_header(struct request *request, char *line, struct error *err)
{
	const char *name = strsep(&line, ":");
	const char *value = line ? line + strspn(line, " \t") : NULL;
	uint64_t length;

	if (!value || !*name || strpbrk(name, " \t\r"))
		return refuse(STATUS_BAD_REQUEST, "expected a header such as NAME: VALUE", err);
	if (!strcasecmp(name, "Host")) {
		if (request->host)
			return refuse(STATUS_BAD_REQUEST, "expected one Host header", err);
		request->host = mem_strdup(value);
	} else if (!strcasecmp(name, "Authorization") && !request->authorization) {
		request->authorization = mem_strdup(value);
	} else if (!strcasecmp(name, "Content-Length")) {
		if (!text_to_u64(value, &length))
			return refuse(STATUS_BAD_REQUEST, "expected a number as Content-Length",
				      err);
		if (length > MAX_BODY_SIZE)
			return refuse(STATUS_TOO_LARGE, "no route takes a body", err);
		request->keep_alive &= !length;
	} else if (!strcasecmp(name, "Transfer-Encoding") ||
		   (!strcasecmp(name, "Connection") && strcasestr(value, "close"))) {
		request->keep_alive = false;
	}
	return STATUS_OK;
}

enum http_status request_parse(struct request *request, const char *head, size_t size,
			       struct error *err)
{
	scoped_free char *text = mem_strndup(head, size);
	enum http_status status = STATUS_OK;
	char *rest = text;

	*request = (struct request){};
	if (strlen(text) != size || !parse_request_line(request, next_line(&rest)))
		return refuse(STATUS_BAD_REQUEST, "expected a request such as GET / HTTP/1.1", err);
	for (char *line; status == STATUS_OK && (line = next_line(&rest)) && *line;)
		status = parse_header(request, line, err);
	return status;
}

void request_deinit(struct request *request)
{
	free(request->path);
	free(request->query);
	free(request->host);
	free(request->authorization);
	*request = (struct request){};
}
