#include "runtimes/advice.h"

#include "base/text.h"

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
