#include "runtimes/advice.h"

#include "base/text.h"

enum part advice_part_of(const struct advice_ops *advice, enum profile_code code, const char *file,
			 const char *function)
{
	if (advice && code == CODE_NATIVE && advice->native_part)
		return advice->native_part(file, function);
	if (advice && code == CODE_JIT && advice->generated_part)
		return advice->generated_part(function);
	return PART_NONE;
}

static bool is_version(const char *text)
{
	const char *numbers = "0123456789.-", *rest = text + strspn(text, numbers);

	if (rest != text && text_after(rest, "so"))
		rest += 2 + strspn(rest + 2, numbers);
	return !*rest;
}

bool advice_file_is(const char *file, const char *const *stems)
{
	for (; *stems; stems++)
		if (text_after(file, *stems) && is_version(text_after(file, *stems)))
			return true;
	return false;
}

bool advice_function_is(const char *function, const char *const *prefixes)
{
	for (; *prefixes; prefixes++)
		if (text_after(function, *prefixes))
			return true;
	return false;
}

bool advice_function_is_one_of(const char *function, const char *const *names)
{
	for (; function && *names; names++) {
		const char *rest = text_after(function, *names);

		if (rest && (!*rest || *rest == '.'))
			return true;
	}
	return false;
}
