#include "elf/demangle.h"

#if __has_include(<libiberty/demangle.h>)
#include <libiberty/demangle.h>
#else
#include <demangle.h> /* where Red Hat puts it */
#endif

#include "base/text.h"
#include "elf/info.h"

/* The demangler's stack grows with the symbol. */
#define MAX_MANGLED_LENGTH (16 * KIB)

static void append_piece(const char *piece, size_t length, void *opaque)
{
	struct buffer *name = opaque;

	if (name->count < MAX_NAME_LENGTH)
		buffer_add(name, piece, length);
}

/* Appends the character that starts `text`, as in "$LT$" or "$uf6$", and returns what follows. */
static const char *add_unescaped(struct buffer *out, const char *text)
{
	static const char *const escapes[][2] = {
		{ "$SP$", "@" }, { "$BP$", "*" }, { "$RF$", "&" }, { "$LT$", "<" }, { "$GT$", ">" },
		{ "$LP$", "(" }, { "$RP$", ")" }, { "$C$", "," },  { "..", "::" },
	};
	const char *hex = text_after(text, "$u");
	size_t digits = hex ? strspn(hex, "0123456789abcdef") : 0;

	if (digits && digits <= 6 && hex[digits] == '$') {
		text_add_character(out, strtoul(hex, NULL, 16));
		return hex + digits + 1;
	}
	for (size_t i = 0; i < ARRAY_SIZE(escapes); i++) {
		if (text_after(text, escapes[i][0])) {
			buffer_add_string(out, escapes[i][1]);
			return text_after(text, escapes[i][0]);
		}
	}
	buffer_add(out, text, 1);
	return text + 1;
}

/*
 * In Rust's older mangling, libiberty decodes only ASCII. From the first other character on, it
 * leaves all escapes in that part of the path as they are.
 */
static void finish_unescaping(struct buffer *name)
{
	const char *first = name->count ? strstr(name->items, "$u") : NULL;

	if (!first)
		return;

	scoped_free char *rest = mem_strdup(first);

	name->count = first - name->items;
	for (const char *at = rest; *at;)
		at = add_unescaped(name, at);
}

static bool demangle(struct buffer *name, const char *symbol, enum name_style style)
{
	int options = DMGL_ANSI | DMGL_NO_RECURSE_LIMIT | (style == NAME_FULL ? DMGL_PARAMS : 0);

	if ((!text_after(symbol, "_Z") && !text_after(symbol, "_R")) ||
	    strlen(symbol) > MAX_MANGLED_LENGTH)
		return false;
	/* Rust first: its older mangling is valid C++ too. Verbose keeps its hashes. */
	if (rust_demangle_callback(symbol, style == NAME_FULL ? DMGL_VERBOSE : 0, append_piece,
				   name)) {
		if (text_after(symbol, "_Z"))
			finish_unescaping(name);
		return true;
	}
	buffer_clear(name);
	return cplus_demangle_v3_callback(symbol, options, append_piece, name) && name->count;
}

static void drop_abi_tags(char *name)
{
	for (char *end; (name = strstr(name, "[abi:")) && (end = strchr(name, ']'));)
		memmove(name, end + 1, strlen(end));
}

void demangle_symbol(struct buffer *out, const char *symbol, enum name_style style)
{
	scoped_free char *bare = mem_strndup(symbol, strcspn(symbol, "@") ?: strlen(symbol));
	char *unique = strstr(bare, ".llvm.");
	scoped_buffer name = {};

	/* ThinLTO's suffix is a hash that changes with each build. */
	if (unique && unique != bare && style == NAME_SHORT)
		*unique = '\0';
	if (!demangle(&name, bare, style)) {
		buffer_add(out, bare, strnlen(bare, MAX_NAME_LENGTH));
		return;
	}
	if (style == NAME_SHORT)
		drop_abi_tags(name.items);
	buffer_add(out, name.items, strnlen(name.items, MAX_NAME_LENGTH));
}
