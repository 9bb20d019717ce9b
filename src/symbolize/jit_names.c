#include "symbolize/jit_names.h"

#include "base/text.h"

/* Cuts ":NUMBER" off. */
static bool cut_number(char *text, uint64_t *number)
{
	char *colon = strrchr(text, ':');
	uint64_t value;

	if (!colon || !text_to_u64(colon + 1, &value))
		return false;
	*number = value;
	*colon = '\0';
	return true;
}

/* KIND:[TIER]NAME FILE:LINE:COLUMN, where the name may be empty or have spaces. */
static bool parse_v8(struct jit_name *name, const char *symbol)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < ARRAY_SIZE(kinds); i++)
		rest = text_after(symbol, kinds[i]);
	if (!rest)
		return false;

	scoped_free char *text = mem_printf("%s", rest + strspn(rest, "~^+*'"));
	char *space = strstr(text, " /") ?: strstr(text, " file:") ?: strrchr(text, ' ');

	if (space && cut_number(space, &name->line)) {
		cut_number(space, &name->line);
		buffer_add_string(&name->file, space + 1);
		*space = '\0';
	}
	buffer_add_string(&name->function, *text ? text : "(anonymous)");
	return true;
}

/* RESULT CLASS.METHOD(PARAMETERS) */
static bool parse_hotspot(struct jit_name *name, const char *symbol)
{
	const char *method = symbol + strcspn(symbol, " (");
	size_t length = *method == ' ' ? strcspn(++method, " (") : 0;

	if (method[length] != '(' || !memchr(method, '.', length) || !text_ends_with(method, ")"))
		return false;
	buffer_add(&name->function, method, length);
	return true;
}

void jit_name_parse(struct jit_name *name, const char *symbol)
{
	buffer_clear(&name->function);
	buffer_clear(&name->file);
	name->line = 0;
	if (!parse_v8(name, symbol) && !parse_hotspot(name, symbol))
		buffer_add_string(&name->function, symbol);
}

void jit_name_deinit(struct jit_name *name)
{
	vec_free(&name->function);
	vec_free(&name->file);
}
