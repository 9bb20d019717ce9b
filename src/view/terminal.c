#include "view/terminal.h"

#include <signal.h>
#include <termios.h>

#include "base/fs.h"
#include "base/log.h"
#include "terminfo.h"

/* Last, since they define macros with names such as `lines`. */
#include <curses.h>
#include <term.h>

/* The signals that end a process and that nothing else here catches. */
static const int fatal_signals[] = { SIGQUIT, SIGILL,  SIGABRT, SIGBUS,	 SIGFPE, SIGSEGV,
				     SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ };

static SCREEN *screen;
static struct termios first_modes;
static struct buffer farewell; /* what undoes curses' set-up, for where endwin() is not safe */

bool terminal_is_usable(void)
{
	int status;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return false;
	/* A node rarely has the terminfo entry of its visitor's terminal, and may have none. */
	if (setupterm(NULL, STDOUT_FILENO, &status) != OK) {
		setenv("TERM", "xterm", 1);
		setenv("TERMINFO", XTERM_TERMINFO, 1);
		if (setupterm(NULL, STDOUT_FILENO, &status) != OK)
			return false;
	}

	bool can_move = cursor_address;

	del_curterm(cur_term);
	return can_move;
}

static void restore_and_die(int number)
{
	fs_write_all(STDOUT_FILENO, farewell.items, farewell.count);
	tcsetattr(STDOUT_FILENO, TCSANOW, &first_modes);
	raise(number);
}

static int add_to_farewell(int byte)
{
	buffer_add(&farewell, &(char){ (char)byte }, 1);
	return byte;
}

static void handle_fatal_signals(void (*handler)(int))
{
	struct sigaction action = { .sa_handler = handler, .sa_flags = SA_RESETHAND | SA_NODEFER };

	for (size_t i = 0; i < ARRAY_SIZE(fatal_signals); i++)
		sigaction(fatal_signals[i], &action, NULL);
}

int terminal_enter(struct error *err)
{
	tcgetattr(STDOUT_FILENO, &first_modes);
	if (!(screen = newterm(NULL, stdout, stdin)))
		return error_set(err, "cannot use this terminal; try --once");

	const char *const undo[] = { exit_attribute_mode, keypad_local, cursor_normal,
				     exit_ca_mode };

	for (size_t i = 0; i < ARRAY_SIZE(undo); i++)
		if (undo[i])
			tputs(undo[i], 1, add_to_farewell);
	handle_fatal_signals(restore_and_die);
	atexit(terminal_leave); /* for want of memory */
	log_hold();
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(25);
	if (terminal_has_colours()) {
		start_color();
		use_default_colors();
	}
	return 0;
}

void terminal_leave(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(take_ptr(screen));
	handle_fatal_signals(SIG_DFL);
	vec_free(&farewell);
	log_release();
}

bool terminal_has_colours(void)
{
	return has_colors() && !*(getenv("NO_COLOR") ?: "");
}
