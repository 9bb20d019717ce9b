#include "binary/download_check.h"

#include <signal.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "elf/elf_file.h"
#include "sandbox/confine.h"

/* The child's exit status. */
enum verdict {
	VERDICT_GOOD,
	VERDICT_CRASHED, /* as when memory runs out */
	VERDICT_UNCONFINED,
	VERDICT_NOT_ELF,
	VERDICT_OTHER_ID,
	VERDICTS,
};

static const char *const complaints[VERDICTS] = {
	[VERDICT_CRASHED] = "could not be parsed",
	[VERDICT_UNCONFINED] = "was not checked, since the parser could not be confined",
	[VERDICT_NOT_ELF] = "is not a complete ELF file",
	[VERDICT_OTHER_ID] = "has another build id",
};

static enum verdict judge(int fd, const struct build_id *wanted)
{
	scoped_elf_file file = {};
	struct build_id id;
	struct error err;

	/* It keeps neither the connections nor the way to ctrprof. */
	if (dup2(fd, STDIN_FILENO) < 0)
		return VERDICT_UNCONFINED;
	closefrom(STDIN_FILENO + 1);
	if (confine_parser(&err))
		return VERDICT_UNCONFINED;
	/* The section headers come last, so a truncated file has none. */
	if (!elf_file_open(&file, STDIN_FILENO) || !file.sections.count || file.is_assembled)
		return VERDICT_NOT_ELF;
	elf_file_build_id(&file, &id);
	return build_id_equal(&id, wanted) ? VERDICT_GOOD : VERDICT_OTHER_ID;
}

int download_check(const char *path, const struct build_id *wanted, struct error *err)
{
	signal(SIGCHLD, SIG_DFL); /* if it came ignored, no child could be waited for */

	scoped_fd fd = fs_open(O_RDONLY, "%s", path);
	pid_t child = fd < 0 ? -1 : fork();
	int status;

	if (!child)
		_exit(judge(fd, wanted));
	if (child < 0 || waitpid(child, &status, 0) < 0)
		return error_errno(err, "check the download");

	int verdict = WIFEXITED(status) && WEXITSTATUS(status) < VERDICTS ? WEXITSTATUS(status)
									  : VERDICT_CRASHED;

	return verdict ? error_set(err, "the file that it sent %s", complaints[verdict]) : 0;
}
