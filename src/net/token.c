#include "net/token.h"

#include <ctype.h>

#include "base/fs.h"
#include "base/text.h"

int token_read_file(const char *path, struct buffer *text, struct error *err)
{
	scoped_fd fd = fs_open(O_RDONLY, "%s", path);
	scoped_buffer raw = {};

	if (fd < 0 || fs_read_fd(fd, MAX_TOKEN, &raw))
		return error_errno(err, "read %s", path);
	if (strlen(raw.items) != raw.count)
		return error_set(err, "%s is not plain text: save it as UTF-8", path);
	while (raw.count && isspace((unsigned char)raw.items[raw.count - 1]))
		raw.items[--raw.count] = '\0';
	buffer_clear(text);
	buffer_add_string(text, text_after(raw.items, "\xef\xbb\xbf") ?: raw.items);
	return 0;
}

int token_read(const char *path, struct buffer *token, struct error *err)
{
	if (token_read_file(path, token, err))
		return -1;
	if (!token->count || strcspn(token->items, " \t\r\n") != token->count)
		return error_set(err, "%s must hold the token as one word", path);
	return 0;
}
