#include "process/commands.h"

#include <signal.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "bpf/abi/counts.h"

struct command_line {
	struct job job;
	struct commands *commands;
	pid_t pid;
	char name[COMM_SIZE + 1];
	char *text;
	uint64_t last_wanted;
};

static uint64_t key_of(pid_t pid, const char *name)
{
	return hash_bytes(pid, name, strnlen(name, COMM_SIZE));
}

static void prepare(struct job *job, struct message *request)
{
	struct command_line *line = container_of(job, struct command_line, job);

	message_add(request, line->pid);
	message_add_string(request, line->name);
}

/* The name is read last, so that an exec in between is noticed. */
static void run(struct job_call *call)
{
	pid_t pid = (pid_t)cursor_u32(&call->request);
	scoped_free char *expected = mem_printf("%s\n", cursor_string(&call->request));
	scoped_fd fd = fs_open(O_RDONLY, "/proc/%d/cmdline", pid);
	scoped_buffer name = {};
	char words[MAX_COMMAND];
	ssize_t size = read(fd, words, sizeof(words));

	if (size > 0 && !fs_read(&name, "/proc/%d/comm", pid) && !strcmp(name.items, expected))
		buffer_add(&call->answer.bytes, words, size);
}

static void complete(struct job *job, struct job_outcome *outcome)
{
	struct command_line *line = container_of(job, struct command_line, job);
	size_t size = outcome->result == JOB_DONE ? cursor_left(&outcome->answer) : 0;
	char words[MAX_COMMAND];

	line->commands->pending--;
	cursor_copy(&outcome->answer, words, size = MIN(size, sizeof(words)));
	for (size_t i = 0; i < size; i++)
		if (!words[i])
			words[i] = ' ';
	while (size && words[size - 1] == ' ')
		size--;
	line->text = size ? mem_strndup(words, size) : NULL;
}

static const struct job_type command_job = { HELPER_OPENER, prepare, run, NULL, complete };

void commands_request(struct commands *commands, pid_t pid, const char *name, uint64_t owner)
{
	uint64_t key = key_of(pid, name);
	struct command_line *line = map_get(&commands->known, key);

	if (!line) {
		/* Most of a build's processes are gone by the time that they are counted. */
		if (!pid || (kill(pid, 0) && errno == ESRCH))
			return;
		line = mem_new(struct command_line);
		*line = (struct command_line){
			.job = { .type = &command_job, .priority = JOB_NORMAL, .subject = key },
			.commands = commands,
			.pid = pid,
		};
		memcpy(line->name, name, strnlen(name, COMM_SIZE));
		map_set(&commands->known, key, line);
		commands->pending++;
		sandbox_submit(commands->sandbox, &line->job, owner);
	}
	line->last_wanted = clock_now();
}

const char *commands_find(const struct commands *commands, pid_t pid, const char *name)
{
	const struct command_line *line = map_get(&commands->known, key_of(pid, name));

	return line ? line->text : NULL;
}

static bool drop_if_older(void *value, void *time)
{
	struct command_line *line = value;

	if (line->last_wanted >= *(uint64_t *)time)
		return false;
	line->commands->pending -= job_is_pending(&line->job);
	sandbox_cancel(line->commands->sandbox, &line->job);
	free(line->text);
	free(line);
	return true;
}

void commands_sweep(struct commands *commands, uint64_t time)
{
	map_remove_if(&commands->known, drop_if_older, &time);
}

void commands_deinit(struct commands *commands)
{
	commands_sweep(commands, UINT64_MAX);
	map_deinit(&commands->known);
}
