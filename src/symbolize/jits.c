#include "symbolize/jits.h"

#include <poll.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/fs.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

#define IDLE_TIME (60 * SECOND)
#define IN_USE_TIME (12 * SECOND)
#define LONGEST_LOOK_INTERVAL (30 * SECOND)
/* A JVM is asked this soon if a name is missing, and this late anyhow: it reuses addresses. */
#define SOONEST_ASKING (1 * SECOND)
#define LATEST_ASKING (10 * SECOND)
#define ASKING_SHARE 20 /* and it spends at most one part in this of its time answering */
#define MAX_REFUSALS 20
#define LONGEST_CATCHING_UP (10 * SECOND)
#define MAX_MEMORY (128 * MIB) /* for all processes' names; past it, each loses its older half */
#define MAX_ADVICE 20

static char *map_name(const struct jit *jit)
{
	return mem_printf("perf-%u.map", jit->announced.birth.own_pid);
}

static void let_go(struct jit *jit)
{
	fd_close(&jit->pidfd);
	fd_close(&jit->root);
	fd_close(&jit->map.fd);
	fd_close(&jit->dump.fd);
}

/*
 * Keeps its place if the path still leads to the same file. One from before the process began is
 * another's, which had its pid. A JVM writes its whole map afresh each time.
 */
static void reopen(const struct jit *jit, struct jit_file *file, const char *directory,
		   const char *name)
{
	scoped_fd fd = fs_open_in_root(jit->root, "%s/%s", directory, name);
	uint64_t began =
		clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME) + jit->announced.birth.time;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) || (uint64_t)st.st_mtime + 1 < began / SECOND)
		return;
	if (file->fd >= 0 && st.st_ino == file->stamp.st_ino &&
	    (jit->kind != JIT_HOTSPOT ||
	     !memcmp(&st.st_mtim, &file->stamp.st_mtim, sizeof(st.st_mtim))))
		return;
	fd_close(&file->fd);
	*file = (struct jit_file){ take_fd(&fd), 0, st };
}

static void read_files(struct jit *jit)
{
	scoped_free char *name = map_name(jit);

	reopen(jit, &jit->map, "/tmp", name);
	jit->is_behind =
		jit->map.fd >= 0 && perf_map_read(jit->map.fd, &jit->map.position, &jit->symbols);
	jit->is_behind |=
		jit->dump.fd >= 0 && jitdump_read(jit->dump.fd, &jit->dump.position, &jit->symbols);
	jit->has_names |= jit->map.fd >= 0 || jit->dump.fd >= 0;
}

/* Returns whether the JVM is done with its file. A file that only ctrprof wanted is removed. */
static bool collect_dump(struct jit *jit, int flags)
{
	scoped_free char *name = map_name(jit);
	uint64_t now = clock_now();
	int status = 0;

	if (!jit->jvm.asker)
		return true;
	if (!waitpid(jit->jvm.asker, &status, flags))
		return false;
	jit->jvm.asker = 0;
	jit->jvm.result = WIFEXITED(status) ? WEXITSTATUS(status) : DUMP_NOT_YET;
	jit->jvm.refusals = jit->jvm.result == DUMP_DONE      ? 0
			    : jit->jvm.result == DUMP_NOT_YET ? jit->jvm.refusals + 1
							      : MAX_REFUSALS;
	if (jit->jvm.result != DUMP_DONE)
		return true;
	jit->jvm.dumped_at = jit->jvm.asked_at;
	read_files(jit);
	jit->jvm.next_asking = MAX(jit->jvm.next_asking, now + ASKING_SHARE * (clock_now() - now));

	scoped_fd tmp = jit->jvm.map_is_ours ? fs_find_in_root(jit->root, "/tmp") : -1;

	if (tmp >= 0)
		unlinkat(tmp, name, 0);
	return true;
}

static void destroy_jit(void *value)
{
	struct jit *jit = value;

	collect_dump(jit, 0);
	let_go(jit);
	jit_symbols_deinit(&jit->symbols);
	free(jit);
}

void jits_deinit(struct jits *jits)
{
	map_deinit_with(&jits->by_process, destroy_jit);
	map_deinit_with(&jits->advice, free);
}

void jits_announce(struct jits *jits, const struct jit_record *record)
{
	const struct resident *resident = residents_find(jits->residents, record->identity);
	struct jit *jit = map_get(&jits->by_process, record->process);

	if (jit)
		jit->last_used = clock_now();
	if (jit || !record->pid || (resident && resident->is_rejected))
		return;
	jit = mem_new(struct jit);
	*jit = (struct jit){
		.announced = *record,
		.pidfd = (int)syscall(SYS_pidfd_open, record->pid, 0),
		.root = finder_open_held_root(jits->library->finder, resident ? resident->place : 0,
					      (pid_t)record->pid),
		.map.fd = -1,
		.dump.fd = -1,
	};
	jit->first_seen = jit->last_used = clock_now();
	map_set(&jits->by_process, record->process, jit);
}

static bool is_alive(const struct jit *jit)
{
	return jit->pidfd >= 0 && !poll(&(struct pollfd){ jit->pidfd, POLLIN, 0 }, 1, 0);
}

static void read_jvm(struct jits *jits, struct jit *jit, const struct resident *resident,
		     const struct mapping *mapping)
{
	struct file_query query = {
		{ jit->announced.pid, jit->announced.pid, 0 }, resident, *mapping, NULL
	};
	const struct file *file = library_resolve(jits->library, &query);
	const struct interpreter *vm = file ? file_interpreter(file) : NULL;

	if (!vm || vm->kind != INTERPRETER_HOTSPOT)
		return;

	uint64_t structs = mapping->start - mapping->offset + vm->segments[0].to_globals;

	/* The pid was this process's throughout only if it still lives. */
	if (hotspot_read_flags((pid_t)jit->announced.pid, structs, structs + vm->hotspot.types,
			       &jit->jvm.flags) &&
	    is_alive(jit))
		jit->kind = JIT_HOTSPOT;
}

/* Its mappings say what it is. One that writes a jitdump maps that, for perf to find. */
static void look_at(struct jits *jits, struct jit *jit, const struct resident *resident)
{
	uint64_t now = clock_now();
	scoped_buffer maps = {};
	struct mapping mapping;

	jit->next_look = now + MIN(now - jit->first_seen, LONGEST_LOOK_INTERVAL);
	jit->kind = jit->kind ?: JIT_OTHER;
	if (fs_read(&maps, "/proc/%u/maps", jit->announced.pid))
		return;
	for (char *rest = maps.items, *line; (line = strsep(&rest, "\n"));) {
		const char *name =
			mapping_parse_line(line, &mapping) ? text_basename(mapping.path) : "";

		if (text_after(name, "jit-") && text_ends_with(name, ".dump") && jit->dump.fd < 0)
			reopen(jit, &jit->dump, "", mapping.path);
		else if (text_after(name, "libjvm.so") && jit->kind != JIT_HOTSPOT)
			read_jvm(jits, jit, resident, &mapping);
		else if (!strcmp(name, "node") || text_after(name, "libnode.so"))
			jit->kind = JIT_NODE;
	}
}

static bool can_ask(const struct jit *jit)
{
	return jit->kind == JIT_HOTSPOT && jit->jvm.flags.allows_attach && jit->pidfd >= 0 &&
	       jit->jvm.refusals < MAX_REFUSALS;
}

static bool is_due(const struct jits *jits, const struct jit *jit, uint64_t now)
{
	if (jits->hurry_since)
		return jit->is_missing && jit->jvm.asked_at < jits->hurry_since;
	return now >= jit->jvm.next_asking &&
	       (jit->is_missing || now - jit->jvm.dumped_at >= LATEST_ASKING);
}

static void ask_jvm(struct jit *jit)
{
	if (!jit->jvm.asked_at)
		jit->jvm.map_is_ours = jit->map.fd < 0;
	jit->jvm.asked_at = clock_now();
	jit->jvm.next_asking = jit->jvm.asked_at + SOONEST_ASKING;
	jit->jvm.asker = MAX(hotspot_start_dump(jit->pidfd, (pid_t)jit->announced.pid,
						(pid_t)jit->announced.birth.own_pid),
			     0);
}

static const char *lack_of_names(const struct jits *jits, const struct jit *jit)
{
	if (jit->kind == JIT_NODE)
		return "start Node with --perf-basic-prof --interpreted-frames-native-stack to name its functions";
	if (jit->kind != JIT_HOTSPOT)
		return NULL;
	if (!jit->jvm.flags.allows_attach)
		return "its JVM cannot be asked for names: it runs with -XX:+DisableAttachMechanism";
	if (!jits->may_attach)
		return "pass --jvm-attach to ask its JVM for the names of its methods";
	if (jit->jvm.result == DUMP_TOO_OLD)
		return "its JVM cannot write a perf map: that takes JDK 17 or later";
	if (jit->jvm.result == DUMP_NO_TMP)
		return "its JVM cannot be asked for names without a writable /tmp";
	return can_ask(jit) || !jit->jvm.asked_at
		       ? NULL
		       : "its JVM did not give its names; for another user's, ctrprof needs CAP_SETUID and CAP_SETGID";
}

static void advise(struct jits *jits, const struct resident *resident, const char *advice)
{
	scoped_buffer name = {};

	if (!advice || jits->advice.count >= MAX_ADVICE)
		return;
	resident_name(jits->residents, resident, &name);

	char *text = mem_printf("%s: %s", name.items, advice);

	free(map_set(&jits->advice, hash_string(text), text));
}

static void refresh(struct jits *jits, struct jit *jit)
{
	const struct resident *resident = residents_find(jits->residents, jit->announced.identity);
	bool was_alive = is_alive(jit); /* so that all it wrote is read before it is let go */
	bool is_in_use =
		resident && !resident->is_rejected && jit->last_used + IN_USE_TIME > clock_now();
	uint64_t now = clock_now();

	if (is_in_use && was_alive && (!jit->kind || (jit->is_missing && now >= jit->next_look)))
		look_at(jits, jit, resident);
	if (!collect_dump(jit, WNOHANG))
		return;
	read_files(jit);
	if (!jits->may_attach)
		jit->jvm.refusals = MAX_REFUSALS;
	if (is_in_use && was_alive && resident->is_accepted && can_ask(jit) &&
	    is_due(jits, jit, now))
		ask_jvm(jit);
	if (is_in_use && jit->kind == JIT_HOTSPOT && !jit->jvm.flags.keeps_frame_pointers)
		advise(jits, resident,
		       "start its JVM with -XX:+PreserveFramePointer for whole stacks");
	if (is_in_use && !jit->has_names)
		advise(jits, resident, lack_of_names(jits, jit));
	jit->is_missing = false;
	if (!was_alive && !jit->is_behind && (resident || now - jit->first_seen > SECOND))
		let_go(jit);
}

static bool drop_if_idle(void *value, void *unused)
{
	const struct jit *jit = value;

	if (jit->jvm.asker ||
	    clock_now() - jit->last_used < (jit->root < 0 ? IN_USE_TIME : IDLE_TIME))
		return false;
	destroy_jit(value);
	return true;
}

void jits_refresh(struct jits *jits)
{
	scoped_vec VEC(struct jit *) all = {};
	size_t memory = 0;
	struct jit *jit;

	map_remove_if(&jits->by_process, drop_if_idle, NULL);
	/* More are announced during any wait. */
	map_for_each(jit, &jits->by_process)
		vec_push(&all, jit);
	vec_for_each(entry, &all) {
		if ((*entry)->root >= 0 || (*entry)->jvm.asker)
			refresh(jits, *entry);
		memory += (*entry)->symbols.memory;
	}
	vec_for_each(entry, &all)
		if (memory > MAX_MEMORY)
			jit_symbols_trim(&(*entry)->symbols, (*entry)->symbols.memory / 2);
}

bool jit_awaits(struct jit *jit, uint64_t address, uint64_t time)
{
	jit->last_used = clock_now();
	if (jit->is_behind || jit_symbols_find(&jit->symbols, address))
		return jit->is_behind;
	if (jit->kind == JIT_HOTSPOT && jit->jvm.dumped_at > time)
		return false;
	jit->is_missing = true;
	return jit->root >= 0 && (!jit->kind || can_ask(jit) || jit->dump.fd >= 0);
}

bool jits_hurry(struct jits *jits, uint64_t time)
{
	bool is_asking = false;
	struct jit *jit;

	jits->hurry_since = time;
	jits_refresh(jits);
	map_for_each(jit, &jits->by_process)
		is_asking |= jit->jvm.asker ||
			     (jit->is_behind && clock_now() - time < LONGEST_CATCHING_UP);
	return is_asking;
}

void jits_print_advice(const struct jits *jits)
{
	const char *text;

	map_for_each(text, &jits->advice)
		log_note("%s", text);
}
