/* Node names its code in a perf map too, if it is started with a flag. */
#include "base/text.h"
#include "runtimes/node/node.h"

/* Cuts ":NUMBER" off. */
static bool cut_number(char *text, uint32_t *number)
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
bool node_split_name(const char *symbol, struct jit_name *name)
{
	static const char *const kinds[] = { "JS:",	"LazyCompile:", "Function:",
					     "Script:", "Eval:",	"InterpretedFunction:" };
	const char *rest = NULL;

	for (size_t i = 0; !rest && i < ARRAY_SIZE(kinds); i++)
		rest = text_after(symbol, kinds[i]);
	if (!rest)
		return false;
	name->function_at = rest + strspn(rest, "~^+*'") - symbol;

	scoped_free char *text = mem_printf("%s", symbol + name->function_at);
	char *space = strstr(text, " /") ?: strstr(text, " file:") ?: strrchr(text, ' ');

	if (space && cut_number(space, &name->line)) {
		cut_number(space, &name->line);
		name->file_at = name->function_at + (space + 1 - text);
		name->file_length = strlen(space + 1);
		*space = '\0';
	}
	name->function_length = strlen(text);
	return true;
}
