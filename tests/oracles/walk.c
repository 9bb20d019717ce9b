/*
 * walk PID: unwinds each thread of a stopped process with the sampler's step code, and prints its
 * addresses as eu-stack does. Fails unless every stack is complete.
 */
#include <sys/auxv.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/hash.h"
#include "base/map.h"
#include "oracle.h"
#include "process/sideband_record.h"

static bool unwind_read(const void *pid, __u64 address, __u64 *word)
{
	struct iovec ours = { word, sizeof(*word) }, theirs = { (void *)address, sizeof(*word) };

	return process_vm_readv(*(const pid_t *)pid, &ours, 1, &theirs, 1, 0) == sizeof(*word);
}

#include "bpf/unwind/step.h"

static struct map readers; /* by path */

static struct rule_reader *reader_for(const struct mapping *mapping, pid_t pid)
{
	struct rule_reader *reader = map_get(&readers, hash_string(mapping->path));
	scoped_free char *path =
		mem_printf("/proc/%d/map_files/%lx-%lx", pid, mapping->start, mapping->end);

	if (!mapping->inode.ino) { /* the vDSO, which is the same as ours */
		int copy = memfd_create("vdso", 0);

		fs_write_all(copy, (void *)getauxval(AT_SYSINFO_EHDR),
			     mapping->end - mapping->start);
		free(path);
		path = mem_printf("/proc/self/fd/%d", copy);
	}
	if (!reader) {
		reader = mem_new(struct rule_reader);
		reader->object = open_object(path, NULL);
		map_set(&readers, hash_string(mapping->path), reader);
	}
	return reader;
}

/* Field 28 of /proc/PID/stat. */
static uint64_t first_sp_of(pid_t pid)
{
	scoped_buffer stat = {};

	fs_read(&stat, "/proc/%d/stat", pid);

	const char *field = strrchr(stat.items, ')');

	for (int i = 2; i < 28; i++)
		field = strchr(field, ' ') + 1;
	return strtoull(field, NULL, 10);
}

/* Its path points into `maps`. */
static bool find_mapping(pid_t pid, uint64_t address, struct buffer *maps, struct mapping *mapping)
{
	fs_read(maps, "/proc/%d/maps", pid);
	for (char *rest = maps->items, *line; (line = strsep(&rest, "\n"));)
		if (mapping_parse_line(line, mapping) && address >= mapping->start &&
		    address < mapping->end)
			return true;
	return false;
}

static bool walk(pid_t pid, pid_t tid)
{
	struct user_regs_struct r;

	if (ptrace(PTRACE_SEIZE, tid, 0, 0) || ptrace(PTRACE_INTERRUPT, tid, 0, 0) ||
	    waitpid(tid, NULL, __WALL) < 0 || ptrace(PTRACE_GETREGS, tid, 0, &r))
		return false;

	struct unwind_state state = {
		.pc = r.rip,
		.regs = { r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8, r.r9, r.r10,
			  r.r11, r.r12, r.r13, r.r14, r.r15 },
		.first_sp = first_sp_of(pid),
		.known = ALL_REGS,
		.after_call = (int64_t)r.orig_rax >= 0,
		.interrupted = 1,
	};
	enum walk_status status = WALK_MORE;

	printf("TID %d:\n", tid);
	for (int depth = 0; status == WALK_MORE && depth < MAX_USER_FRAMES; depth++) {
		uint64_t address = unwind_position(&state);
		scoped_buffer maps = {};
		struct mapping mapping;

		if (!find_mapping(tid, address, &maps, &mapping))
			return false;
		printf("#%-2d 0x%016llx\n", depth, state.pc);

		struct rule rule = rule_at(reader_for(&mapping, pid),
					   address - mapping.start + mapping.offset);

		status = unwind_step(&state, &pid, &rule);
	}
	return status == WALK_COMPLETE;
}

int main(int argc, char **argv)
{
	scoped_free char *path = mem_printf("/proc/%s/task", argv[1]);
	scoped_dir tasks = opendir(path);
	bool complete = tasks;

	for (struct dirent *entry; tasks && (entry = readdir(tasks));)
		if (entry->d_name[0] != '.')
			complete &= walk((pid_t)strtol(argv[1], NULL, 10),
					 (pid_t)strtol(entry->d_name, NULL, 10));
	return !complete;
}
