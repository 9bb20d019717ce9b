#include <fcntl.h>
#include <grp.h>
#include <sys/wait.h>

#include "base/fs.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/push_child.h"
#include "cli/session.h"
#include "kernel/privilege.h"
#include "recorder/daemon.h"
#include "recorder/intervals.h"
#include "recorder/pin_directory.h"
#include "recorder/recorder.h"

#define RECORDER_FREQUENCY 19
#define DEFAULT_KEEP (3600 * SECOND)
#define DEFAULT_MAX_SIZE (256 * MIB)
#define REPORT_FD 3

struct startup {
	struct archive archive;
	int name_lock;
	bool is_new, adopts;
	bool has_pins; /* made by this start */
	struct buffer stored_settings;
	string_vec stored_words;
	struct buffer push_words; /* those in force */
	struct options stored_options;
	struct options *options; /* those in force */
};

/* Undoes a start that failed, but leaves an earlier recorder's files and pins alone. */
static void abandon(struct startup *startup, const char *name)
{
	struct error ignored;

	if (startup->has_pins)
		pin_directory_clear(name, &ignored);
	if (startup->is_new)
		archive_remove(&startup->archive, &ignored);
	if (startup->name_lock >= 0)
		pin_directory_remove_if_empty(name);
}

static void startup_deinit(struct startup *startup)
{
	options_deinit(&startup->stored_options);
	vec_free(&startup->stored_words);
	vec_free(&startup->push_words);
	vec_free(&startup->stored_settings);
	archive_close(&startup->archive);
	fd_close(&startup->name_lock);
}

/* Opens the store that this start continues, if there is one. The name is locked. */
static int find_archive(struct startup *startup, const char *name, struct error *err)
{
	const char *parent = startup->options->directory;
	scoped_recorder current = {};

	if (recorder_find(&current, name, NULL, err) && !parent && err->code != ENOENT)
		return -1;
	/*
	 * A daemon of version 0.1.0, or one whose pins were removed, does not hold the name's lock.
	 * If its store is present, archive_lock() will notice it.
	 */
	if (current.daemon > 0 && current.state != STORE_PRESENT)
		return recorder_error_running(&current, err);
	if (!parent && current.archive.path)
		return archive_open_path(&startup->archive, name, current.archive.path, err);
	if (archive_open(&startup->archive, name, parent, err) && err->code != ENOENT)
		return -1;
	/* There is one set of pins for each name, wherever the store is. */
	if (current.archive.path &&
	    strcmp(current.archive.path, startup->archive.path ?: "") != 0) {
		error_format(err, 0, "there is already a recorder named %s, in %s", name,
			     current.archive.path);
		error_hint(err, "choose another name, or leave out --dir");
		return -1;
	}
	return 0;
}

static int claim_archive(struct startup *startup, const char *name, struct error *err)
{
	const char *parent = startup->options->directory;

	if (find_archive(startup, name, err))
		return -1;
	if (!startup->archive.path) {
		if (archive_create(&startup->archive, name, parent, err))
			return -1;
		startup->is_new = true;
	}
	if (!archive_lock(&startup->archive, err))
		return 0;
	startup->is_new = false;
	return -1;
}

static int refuse(const char *name, const char *why, struct error *err)
{
	error_format(err, 0, "recorder %s %s", name, why);
	error_hint(
		err,
		"to replace it, save its samples with `ctrprof record --attach %s -o FILE`, and run `ctrprof stop %s`",
		name, name);
	return -1;
}

/* With no options, an existing recorder goes on as it was started. */
static int settle_settings(struct startup *startup, const char *name, struct error *err)
{
	const struct buffer *given = &startup->options->settings;
	struct buffer *stored = &startup->stored_settings;
	bool has_stored = !archive_read(&startup->archive, ARCHIVE_SETTINGS, stored);
	enum pin_state pins = pin_directory_state(name);

	if (pins == PINS_OF_ANOTHER_BUILD)
		return refuse(
			name,
			"has pins from another build of ctrprof, which this one cannot take over",
			err);
	startup->adopts =
		pins == PINS_OURS && has_stored && pin_directory_matches_store(&startup->archive);
	if (!has_stored)
		return 0;
	if (given->count) {
		bool same = given->count == stored->count &&
			    !memcmp(given->items, stored->items, given->count);

		/* Refuse even if no pins are left: a shorter --keep would drop intervals. */
		return same ? 0
			    : refuse(name, "was started with other options: give the same, or none",
				     err);
	}

	vec_push(&startup->stored_words, "start");
	vec_push(&startup->stored_words, name);
	options_split_words(stored, &startup->stored_words);
	startup->options = &startup->stored_options;
	return options_parse(startup->options, &start_command, (int)startup->stored_words.count - 1,
			     (char **)startup->stored_words.items, err);
}

/*
 * With no options at all, it goes on pushing as it did. Options that may hold a secret are never
 * stored: the file is then empty.
 */
static int settle_pushing(struct startup *startup, const struct options *given, struct error *err)
{
	const struct archive *archive = &startup->archive;
	struct buffer *words = &startup->push_words;

	if (given->push_words.count) {
		buffer_add(words, given->push_words.items, given->push_words.count);
		if (archive_write(archive, ARCHIVE_PUSH_SETTINGS, words->items,
				  push_options_hold_secret(&given->push) ? 0 : words->count))
			return error_errno(err, "write to %s", archive->path);
	} else if (given->settings.count || given->no_push) {
		if (!unlinkat(archive->fd, ARCHIVE_PUSH_SETTINGS, 0) && !given->no_push)
			log_warning(
				"recorder %s no longer pushes, since these options do not say where to",
				archive->name);
	} else if (!archive_read(archive, ARCHIVE_PUSH_SETTINGS, words) && !words->count) {
		log_warning(
			"recorder %s does not push: the options for that held a secret, and were not stored",
			archive->name);
	}
	return 0;
}

static const struct group *find_group(const char *name)
{
#ifdef STATIC
	/* getgrnam() would load the node's own libraries, which may be of another C library. */
	scoped_file groups = fopen("/etc/group", "re");
	const struct group *entry;

	while ((entry = groups ? fgetgrent(groups) : NULL) && strcmp(entry->gr_name, name) != 0)
		;
	return entry;
#else
	return getgrnam(name);
#endif
}

static int save_settings(struct startup *startup, struct error *err)
{
	const struct options *options = startup->options;
	const struct group *entry = options->group ? find_group(options->group) : NULL;
	uint64_t group = entry ? entry->gr_gid : NO_GROUP;

	if (options->group && !entry && (!text_to_u64(options->group, &group) || group >= NO_GROUP))
		return error_set(err, "there is no group named %s", options->group);
	if (!startup->adopts && archive_write(&startup->archive, ARCHIVE_SETTINGS,
					      options->settings.items, options->settings.count))
		return error_errno(err, "write to %s", startup->archive.path);
	return archive_publish(&startup->archive, group, err)
		       ?: pin_directory_set_store(&startup->archive, err);
}

static int begin(struct startup *startup, struct session *session, struct recorder_daemon *daemon,
		 const char *name, struct error *err)
{
	if (pin_directory_mount(err) || (startup->name_lock = recorder_lock_name(name, err)) < 0 ||
	    claim_archive(startup, name, err) || settle_settings(startup, name, err))
		return -1;

	struct options *options = startup->options;
	scoped_free char *pins = pin_directory_path(name);
	scoped_vec interval_vec stored = {};
	struct interval newest = intervals_list(&startup->archive, &stored);
	/* The settings file was written when the pins were created. */
	uint64_t counting_since = MAX(newest.end, archive_settings_time(&startup->archive));

	/* On a restart, the selected containers need not exist at the moment. */
	options->wait |= !startup->is_new;
	options->frequency = options->frequency ?: RECORDER_FREQUENCY;
	startup->has_pins = !startup->adopts;
	if ((startup->has_pins && pin_directory_clear(name, err)) ||
	    session_start(session, options, FOR_SERVICE,
			  &(struct pinning){ pins, startup->adopts, newest.number + 1 }, err) ||
	    save_settings(startup, err))
		return -1;
	*daemon = (struct recorder_daemon){
		.archive = &startup->archive,
		.capture = session->capture,
		.keep = options->keep ?: DEFAULT_KEEP,
		.max_size = options->max_size ?: DEFAULT_MAX_SIZE,
		.quit_fd = session->signals,
		.resume_from = startup->adopts ? counting_since : 0,
	};
	return daemon_begin(daemon, err);
}

/* Leaves the terminal and the caller's directory. From here on, messages go to the log. */
static void detach(const struct archive *archive)
{
	scoped_fd nothing = open("/dev/null", O_RDWR);
	scoped_fd log =
		openat(archive->fd, ARCHIVE_LOG, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND, 0640);

	dup2(nothing, STDIN_FILENO);
	dup2(nothing, STDOUT_FILENO);
	dup2(log >= 0 ? log : nothing, STDERR_FILENO);
	if (!chdir("/"))
		fs_write_all(REPORT_FD, "", 1);
	close(REPORT_FD);
}

static int run_daemon(struct options *options, struct error *err)
{
	scoped(startup_deinit) struct startup startup = { .options = options, .name_lock = -1 };
	const char *name = options->arguments.items[0];
	scoped_session session = {};
	struct recorder_daemon daemon;

	if (begin(&startup, &session, &daemon, name, err) ||
	    settle_pushing(&startup, options, err)) {
		abandon(&startup, name);
		return -1;
	}
	log_note("%s %s at %lu Hz in %s; read it with --attach %s",
		 startup.adopts ? "took over recorder" : "recording", name,
		 startup.options->frequency, startup.archive.path, name);
	if (!options->foreground)
		detach(&startup.archive);

	struct push_child pusher = { .store = &startup.archive, .words = &startup.push_words };

	daemon.tend = push_child_tend;
	daemon.data = &pusher;
	daemon_run(&daemon);
	push_child_stop(&pusher);
	return 0;
}

static int run(struct options *options, struct error *err)
{
	scoped_buffer report = {};
	int ends[2];

	if (options->foreground)
		return run_daemon(options, err);
	if (pipe2(ends, O_CLOEXEC))
		return error_errno(err, "make a pipe for the recorder daemon");

	pid_t pid = fork();

	if (!pid) {
		setsid();
		dup2(ends[1], REPORT_FD);
		fcntl(REPORT_FD, F_SETFD, FD_CLOEXEC);
		closefrom(REPORT_FD + 1);
		return run_daemon(options, err); /* the child's main() prints any error */
	}

	scoped_fd from_daemon = ends[0];
	int status = 0;

	close(ends[1]);
	if (pid < 0)
		return error_errno(err, "start the recorder daemon");
	if (!fs_read_fd(from_daemon, 1, &report) && report.count)
		return 0;
	waitpid(pid, &status, 0);
	return WIFEXITED(status) ? 1 : error_set(err, "the recorder daemon died as it started");
}

static int check_and_run(struct options *options, struct error *err)
{
	if (geteuid())
		return privilege_check(err) ?: error_set(err, "only root can start a recorder");
	return push_child_check_options(options, err) ?: run(options, err);
}

const struct command start_command = {
	.name = "start",
	.arguments = "NAME",
	.least_arguments = 1,
	.most_arguments = 1,
	.names_recorder = true,
	.summary =
		"start a recorder that keeps sampling, at 19 Hz, or take over one whose daemon died",
	.examples = "  sudo ctrprof start node --keep 6h --group adm\n"
		    "  sudo ctrprof start node --pyroscope http://pyroscope:4040\n"
		    "  sudo ctrprof flame --attach node --since 10m --pod 'shop/web-*'\n",
	.option_sets = OPTIONS_MIX | OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_SAMPLING |
		       OPTIONS_NAMES | OPTIONS_RECORDER | OPTIONS_DIRECTORY | OPTIONS_PUSH,
	.run = check_and_run,
};
