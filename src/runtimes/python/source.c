/* No parser: it follows indentation, and knows enough of strings and brackets to find lines. */
#include "runtimes/python/python.h"

#include "base/text.h"

#define MAX_SCOPES 64

struct scope {
	const char *name;
	size_t length, indent;
	bool is_function;
};

struct scan {
	const char *at;
	uint64_t line;
	struct scope scopes[MAX_SCOPES];
	size_t depth;
};

static void advance(struct scan *scan)
{
	scan->line += *scan->at == '\n';
	scan->at += *scan->at != '\0';
}

static void skip_string(struct scan *scan)
{
	const char quotes[] = { *scan->at, *scan->at, *scan->at };
	size_t length = strncmp(scan->at, quotes, 3) ? 1 : 3;

	for (scan->at += length; *scan->at && strncmp(scan->at, quotes, length) != 0;
	     advance(scan)) {
		if (length == 1 && *scan->at == '\n')
			return;
		if (*scan->at == '\\')
			advance(scan);
	}
	scan->at += *scan->at ? length : 0;
}

/* To the start of the next statement's line. */
static void skip_statement(struct scan *scan)
{
	for (size_t brackets = 0; *scan->at && (*scan->at != '\n' || brackets);) {
		char c = *scan->at;

		if (c == '"' || c == '\'') {
			skip_string(scan);
		} else if (c == '#') {
			scan->at += strcspn(scan->at, "\n");
		} else {
			brackets += !!strchr("([{", c) - (brackets && strchr(")]}", c));
			if (c == '\\')
				advance(scan);
			advance(scan);
		}
	}
	advance(scan);
}

/* Its name is NULL unless the statement is a definition. */
static struct scope read_definition(const char *text, size_t indent)
{
	const char *plain = text_after(text, "async ") ?: text;
	const char *function = text_after(plain, "def ");
	const char *name = function ?: text_after(plain, "class ");

	if (name)
		name += strspn(name, " ");
	return (struct scope){ name, name ? strcspn(name, " (:\r\n") : 0, indent, function };
}

static bool write_name(const struct scan *scan, const char *name, struct buffer *qualified)
{
	buffer_clear(qualified);
	for (const struct scope *scope = scan->scopes; scope < scan->scopes + scan->depth; scope++)
		buffer_printf(qualified, "%.*s.%s", (int)MIN(scope->length, 256UL), scope->name,
			      scope->is_function ? "<locals>." : "");
	buffer_add_string(qualified, name);
	return true;
}

bool python_qualify(const char *source, const char *name, uint64_t line, struct buffer *qualified)
{
	struct scan scan = { .at = source, .line = 1 };

	while (*scan.at && strcmp(name, "<module>") != 0) {
		size_t indent = strspn(scan.at, " \t");
		const char *text = scan.at + indent;
		struct scope defined = read_definition(text, indent);

		skip_statement(&scan);
		if (strchr("#\r\n", *text))
			continue;
		while (scan.depth && scan.scopes[scan.depth - 1].indent >= indent)
			scan.depth--;

		/* A decorated function's line is its first decorator's. */
		bool has_line = scan.line + !*scan.at > line;

		if (has_line && *name == '<')
			return write_name(&scan, name, qualified);
		if (has_line && *text != '@')
			return defined.name && defined.length == strlen(name) &&
			       !memcmp(defined.name, name, defined.length) &&
			       write_name(&scan, name, qualified);
		if (defined.name && scan.depth < MAX_SCOPES)
			scan.scopes[scan.depth++] = defined;
	}
	return false;
}
