#include "base/log.h"
#include "cli/stored.h"
#include "net/token.h"
#include "server/server.h"

static int check_access(const struct options *options, const struct listener *listener,
			struct error *err)
{
	if (options->token_file && options->no_auth)
		return error_set(err, "give --token-file or --no-auth, not both");
	if (listener->is_unix || listener->is_loopback || options->token_file || options->no_auth)
		return 0;
	error_format(err, 0, "others can reach %s, and profiles show what every container runs",
		     listener->name);
	error_hint(err, "give --token-file FILE, or --no-auth if the network keeps them out");
	return -1;
}

static int feed(struct options *options, const struct server_link *link, const char *name,
		struct error *err)
{
	scoped_stored stored = { .drain_turn = -1 };
	scoped_session session = {};
	struct profile_source source;

	if (options->attach) {
		if (stored_open(&stored, options, NULL, err) ||
		    (session.signals = session_catch_signals(err)) < 0)
			return -1;
		source = stored_source(&stored);
	} else {
		if (session_start(&session, options, FOR_SERVICE, NULL, err))
			return -1;
		source = capture_source(session.capture);
	}
	log_note("listening on %s", name);
	return server_feed(link, &source, options->attach ? &stored.archive : NULL, session.signals,
			   err);
}

static int run(struct options *options, struct error *err)
{
	scoped_listener listener;
	scoped_buffer token = {};
	scoped_free char *subject = selection_describe(options);
	scoped_free char *source = selection_source_options(options);
	scoped_server_link link = {};

	if (listener_parse(&listener, options->listen ?: DEFAULT_LISTEN, err) ||
	    check_access(options, &listener, err))
		return -EXIT_USAGE;
	if ((options->token_file && token_read(options->token_file, &token, err)) ||
	    listener_open(&listener, err) ||
	    server_start(&link,
			 &(struct server_options){ &listener, token.items, subject, options->style,
						   options->choice, source },
			 err))
		return -1;
	return feed(options, &link, listener.name, err);
}

const struct command serve_command = {
	.name = "serve",
	.summary = "answer HTTP requests for pprof profiles, flame graphs and Prometheus metrics",
	.examples =
		"  sudo ctrprof serve\n"
		"  go tool pprof 'http://127.0.0.1:6464/debug/pprof/profile?seconds=10&pod=shop/web-*'\n"
		"  sudo ctrprof serve --listen :6464 --token-file /etc/ctrprof/token -F 19\n",
	.option_sets = OPTIONS_GENERAL | OPTIONS_SELECTION | OPTIONS_SAMPLING | OPTIONS_NAMES |
		       OPTIONS_STYLE | OPTIONS_FULL_NAMES | OPTIONS_ATTACH | OPTIONS_DIRECTORY |
		       OPTIONS_SERVER | OPTIONS_MIX,
	.run = run,
};
