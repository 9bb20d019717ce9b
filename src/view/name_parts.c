#include "view/name_parts.h"

#include <ctype.h>

#include "base/text.h"

/* A dot also starts a version, a file's type, or a compiler's suffix such as ".isra.0". */
static bool is_dot_before_name(const char *at)
{
	static const char *const suffixes[] = { ".constprop", ".isra", ".part",	      ".lto_priv",
						".cold",      ".llvm", ".localalias", ".so" };

	for (size_t i = 0; i < ARRAY_SIZE(suffixes); i++) {
		const char *rest = text_after(at, suffixes[i]);

		if (rest && (!*rest || *rest == '.'))
			return false;
	}
	return *at == '.' && at[1] && !isdigit((unsigned char)at[1]) && at[1] != '.';
}

struct name_parts name_parts_of(const struct folded_frame *frame)
{
	struct name_parts parts = {};
	const char *name = frame->name;
	bool may_be_path = false; /* a space has ended the name, and a file's may follow */
	int depth = 0;

	if (frame->role < ROLE_NATIVE || strstr(name, "+0x") || text_ends_with(name, "+?"))
		return parts;
	/* An operator's brackets need not be in pairs. */
	for (const char *at = name; *at && (depth || !text_after(name + parts.own, "operator"));
	     at++) {
		size_t separator = text_after(at, "::") ? 2
				   : strchr("\\#", *at) || (!may_be_path && is_dot_before_name(at))
					   ? 1
					   : 0;

		may_be_path |= *at == ' ' && !depth;
		if (strchr("<([{", *at))
			depth++;
		else if (strchr(">)]}", *at))
			depth -= depth > 0;
		else if (separator && !depth && at > name && at[separator])
			parts = (struct name_parts){ parts.own, (at += separator - 1) + 1 - name };
	}
	return parts;
}

void name_parts_add_fields(struct buffer *text, const struct folded_frame *frame)
{
	struct name_parts parts = name_parts_of(frame);

	buffer_printf(text, "%s\t%s\t%.*s\t%.*s\t%s", frame->library ?: "", folded_suffix(frame),
		      (int)parts.class, frame->name, (int)(parts.own - parts.class),
		      frame->name + parts.class, frame->name + parts.own);
}
